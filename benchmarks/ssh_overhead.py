"""What a trial takes beyond its traffic, with both roles behind SSH on loopback."""

from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from tests.sshd.server import running_sshd

import pollbench
from benchmarks import Figure
from pollbench.analysis.statistics.stats import mean_interval
from pollbench.testbed.build import build_folder
from pollbench.testbed.lab import local_lab

ROUNDS = 5
TRIALS_PER_RUN = 11
WARMUP_MS, DURATION_MS = 20, 100
TARGET_MS = 300


def _overhead_ms(out: Path, lab: Path | None) -> float:
    """From one trial's start to the next. The first also starts the DUT, so it is left out."""
    result = pollbench.run(
        "sweep",
        lab=lab,
        out=out,
        rate="100kpps",
        warmup=f"{WARMUP_MS}ms",
        duration=f"{DURATION_MS}ms",
        repeats=TRIALS_PER_RUN,
    )
    starts_s = [datetime.fromisoformat(text).timestamp() for text in result.trials["started_at"]]
    return fmean(b - a for a, b in pairwise(starts_s[1:])) * 1e3 - WARMUP_MS - DURATION_MS


def _figure(name: str, samples_ms: list[float], target_ms: float | None = None) -> Figure:
    found = mean_interval(samples_ms)
    assert found
    text = f"{found.mean:.0f} ms ({found.low:.0f} to {found.high:.0f}, n={found.n})"
    if target_ms is None:
        return Figure(name, text)
    return Figure(name, text, f"under {target_ms} ms", found.below(target_ms))


def measure(folder: Path) -> Iterator[Figure]:
    folder = folder.absolute()
    build = local_lab().dut.build or build_folder(str(Path.home()))
    over_ssh, added = [], []
    with running_sshd(folder) as sshd:
        lab = sshd.write_inventory(folder / "lab.yml", pollbench_build=build)
        for n in range(ROUNDS):
            over_ssh.append(_overhead_ms(folder / f"ssh-{n}", lab))
            added.append(over_ssh[-1] - _overhead_ms(folder / f"local-{n}", None))
    yield _figure("overhead per trial over SSH, DUT staying up", over_ssh, TARGET_MS)
    yield _figure("the part of it that SSH adds", added)
