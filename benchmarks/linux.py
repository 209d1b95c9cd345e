"""The Linux router's cpu_cores against the host's own accounting, with tags and jumbo frames."""

from collections.abc import Iterator
from pathlib import Path

import pollbench
from benchmarks import Figure
from pollbench.analysis.statistics.stats import paired_ratio

_RATES = ["20kpps", "60kpps"]
_TOLERANCE = 0.15


def measure(folder: Path) -> Iterator[Figure]:
    # The host samples at its tick, which constant traffic is in step with.
    traffic = {"vlan": 5, "size": 9000, "rate": _RATES, "pattern": "poisson", "duration": "3s"}
    result = pollbench.run("sweep", out=folder, dut="linux", **traffic)  # type: ignore[arg-type]
    for rate in _RATES:
        trials = result.valid_trials[result.valid_trials["rate"] == rate]
        ratio = paired_ratio(zip(trials["cpu_cores"], trials["busy_cores"], strict=True))
        assert ratio and ratio.low and ratio.high
        yield Figure(
            f"cpu_cores over busy_cores at {rate}",
            f"{ratio.mean:.2f} ({ratio.low:.2f} to {ratio.high:.2f}) of "
            f"{trials['busy_cores'].mean():.2f} cores, n={ratio.n}",
            f"within {_TOLERANCE:.0%}",
            abs(ratio.mean - 1) <= _TOLERANCE,
        )
