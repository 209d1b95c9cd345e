"""What the benchmarks of the statistics share."""

from collections.abc import Sequence
from statistics import geometric_mean

from benchmarks import Figure


def share_figure(name: str, hits: int, total: int, least: float = 0, most: float = 1) -> Figure:
    target = f"at least {least:.0%}" if least else f"at most {most:.0%}"
    measured = f"{hits} of {total} ({hits / total:.1%})"
    return Figure(name, measured, target, least <= hits / total <= most)


def change(ratios: Sequence[float]) -> str:
    """How large a planted change really was."""
    return f"{geometric_mean(ratios) - 1:+.1%}"
