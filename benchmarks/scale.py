"""The controller's memory over a long campaign and a long trial, both in shortened time."""

import os
from collections.abc import Iterator
from pathlib import Path

from tests.faults import long_runs

from benchmarks import Figure

_MOST_GROWTH_MB = 5


def _resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def _growth(name: str, levels_mb: list[float]) -> Figure:
    early, late = levels_mb
    measured = f"{late - early:+.1f} MB, from {early:.0f} MB"
    return Figure(name, measured, f"under {_MOST_GROWTH_MB} MB", late - early < _MOST_GROWTH_MB)


def measure(folder: Path) -> Iterator[Figure]:
    yield _growth(
        "Controller's growth in a one-hour trial, sped up to 10 s",
        long_runs.hour_long_trial(folder / "hour", _resident_mb, real_s=10),
    )
    yield _growth(
        "Controller's growth from trial 1,000 to 10,000, one in 25 with real traffic",
        long_runs.campaign(folder / "campaign", _resident_mb, trials=10_000, real_every=25),
    )
