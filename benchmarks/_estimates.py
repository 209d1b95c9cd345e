"""An estimate as a benchmark prints it."""

from pollbench.analysis.statistics.stats import Estimate


def text(estimate: Estimate, scale: float = 1, unit: str = "") -> str:
    if estimate.low is None or estimate.high is None:
        return f"{estimate.mean * scale:.3f}{unit} (n={estimate.n})"
    low, high = estimate.low * scale, estimate.high * scale
    return f"{estimate.mean * scale:.3f}{unit} ({low:.3f} to {high:.3f}, n={estimate.n})"
