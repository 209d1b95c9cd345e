"""What Metronome saves at 1 Mpps with a vacation that suits a small machine."""

from collections.abc import Iterator
from pathlib import Path

import pollbench
from benchmarks import Figure
from pollbench.analysis.statistics.points import select, trial_points


def measure(folder: Path) -> Iterator[Figure]:
    result = pollbench.run(
        "sweep",
        out=folder / "run",
        link="memif",
        rate="1Mpps",
        policy=["busy", "metronome"],
        vacation="200us",
        threads=1,
        repeats=7,
    )
    (busy,), (metronome,) = (select(trial_points(result), policy=p) for p in ("busy", "metronome"))
    ratio = metronome.ratio(busy, "cpu_cores")
    assert ratio and ratio.high
    yield Figure(
        "Metronome's CPU over busy polling's: 1 Mpps, memif, 200 us vacation, one thread",
        f"{ratio.mean:.3f} ({ratio.low:.3f} to {ratio.high:.3f}, n={ratio.n})",
        "at most 0.30",
        ratio.mean <= 0.30,
    )
    worst = max(metronome.samples("loss_ratio"))
    yield Figure("Its loss in the worst trial", f"{worst:.4%}", "under 0.1 %", worst < 0.001)
