"""The cost of the tooling itself: start-up, time between trials, and memory."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from statistics import median

import pollbench
from benchmarks import Figure
from pollbench.scenarios.sweep import Sweep
from pollbench.testbed.agent import cputime
from pollbench.testbed.hosts.rig import open_rig
from pollbench.testbed.lab import local_lab
from pollbench.testbed.trials.bench import Bench

_WINDOW_S = 0.1


def _command(*words: str) -> tuple[float, float]:
    """Its wall time in seconds, and the controller's peak memory in MB."""
    started_s = time.monotonic()
    argv = [sys.executable, "-m", "pollbench", *words]
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        # The kernel's figure for a finished child includes its children, so it is sampled.
        peak_bytes = 0
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            peak_bytes = cputime.peak_memory_bytes(process.pid) or peak_bytes
            time.sleep(0.25 if words[0] == "run" else 0.005)
    if process.returncode:
        raise RuntimeError(f"pollbench {' '.join(words)} exited with {process.returncode}")
    return time.monotonic() - started_s, peak_bytes / 1e6


def _overheads_s(folder: Path, policies: list[str]) -> list[float]:
    """Start to next start, less the traffic; of trials that restart if there are two policies."""
    trials = pollbench.run(
        "sweep", out=folder, policy=policies, duration=f"{_WINDOW_S}s", warmup="0s", repeats=12
    ).records
    # The first trial starts everything.
    return [
        (
            datetime.fromisoformat(b.started_at) - datetime.fromisoformat(a.started_at)
        ).total_seconds()
        - _WINDOW_S
        for (before, a), (_, b) in pairwise(pairwise(trials))
        if (before.point != a.point) == (len(policies) > 1)
    ]


def _dataplane_mb() -> float:
    lab = local_lab()
    (point,) = Sweep().plan(lab, {"policy": "metronome", "rate": "1Mpps"}).points
    with open_rig(lab) as rig, closing(Bench(rig)) as bench:
        bench.measure(point, seed=1)
        peak_bytes = cputime.peak_memory_bytes(bench.set_up(point).dut.process.pid)
    assert peak_bytes
    return peak_bytes / 1e6


def _under(name: str, value: float, limit: float, unit: str, n: int = 1) -> Figure:
    measured = f"{value:.3g} {unit}" + (f" (median of {n})" if n > 1 else "")
    return Figure(name, measured, f"under {limit:g} {unit}", value < limit)


def measure(folder: Path) -> Iterator[Figure]:
    yield _under("`--help`", median(_command("--help")[0] for _ in range(9)), 0.4, "s", 9)
    wall_s, controller_mb = _command("run", "quickstart", "--out", str(folder / "quickstart"))
    yield _under("`quickstart`, report included", wall_s, 60, "s")
    yield _under("Controller's peak memory in it", controller_mb, 300, "MB")
    yield _under("Dataplane's peak memory", _dataplane_mb(), 512, "MB")
    for name, policies, limit_ms in (
        ("stays up", ["busy"], 100),
        ("restarts", ["busy", "metronome"], 1000),
    ):
        gaps_s = _overheads_s(folder / name.replace(" ", "-"), policies)
        title = f"Overhead per trial when the DUT {name}"
        yield _under(title, median(gaps_s) * 1e3, limit_ms, "ms", len(gaps_s))
