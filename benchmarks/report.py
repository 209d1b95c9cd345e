"""Loading and reporting a large campaign. The trials are made up, but as wide as real ones."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random
from statistics import median

from tests.analysis.made_up import grid, plausible, write_run

from benchmarks import Figure
from pollbench.analysis.store.records import Readings
from pollbench.analysis.views import Row

_SIZES = (2_500, 5_000, 10_000)
_REPEATS = 10
_ROUNDS = 3
# VmHWM starts anew at exec, whereas ru_maxrss would include the parent's peak.
_REPORT = """
import sys
from pollbench.analysis.report import write_report
from pollbench.analysis.result import Result
write_report([Result(sys.argv[1])])
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def _wide_trial(point: Row, rng: Random) -> Readings:
    readings: Readings = plausible(point, rng, watts=True)
    readings.values |= {f"dut_counter_{i}": rng.random() for i in range(100)}
    return readings


def _campaign(folder: Path, trials: int) -> Path:
    rates = [f"{10 * step}kpps" for step in range(1, 26)]
    sizes = range(64, 64 + trials // _REPEATS // len(rates) // 2)
    unused = {f"key_{i}": [None] for i in range(60)}
    write_run(folder, grid(rate=rates, size=sizes, **unused), _wide_trial, _REPEATS)
    return folder


def _report(folder: Path) -> tuple[float, float]:
    """Seconds and peak megabytes of a new process that loads and reports the folder."""
    start = time.perf_counter()
    peak_kib = subprocess.check_output([sys.executable, "-c", _REPORT, folder], text=True)
    return time.perf_counter() - start, int(peak_kib) * 1024 / 1e6


def measure(folder: Path) -> Iterator[Figure]:
    campaigns = [_campaign(folder / f"report-{trials}", trials) for trials in _SIZES]
    rounds = [[_report(campaign) for campaign in campaigns] for _ in range(_ROUNDS)]
    for index, (what, unit, limit) in enumerate((("time", "s", 30), ("memory", "MB", 1000))):
        costs = [median(costs[size][index] for costs in rounds) for size in range(len(_SIZES))]
        yield Figure(
            f"Loading and reporting {_SIZES[-1]:,} trials: {what}",
            f"{costs[-1]:.1f} {unit} (median of {_ROUNDS})",
            f"under {limit} {unit}",
            costs[-1] < limit,
        )
        yield Figure(
            f"The same for {', '.join(f'{size:,}' for size in _SIZES)} trials",
            f"{', '.join(f'{cost:.1f}' for cost in costs)} {unit}",
            "at most doubles when the trials do",
            costs[1] <= 2 * costs[0] and costs[2] <= 2 * costs[1],
        )
