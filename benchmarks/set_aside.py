"""Whether trials are set aside for disturbance, and never for how the DUT did."""

import random
import signal
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from tests.faulty_dut import build_faulty_dut

import pollbench
from benchmarks import Figure
from pollbench.analysis.findings import cautions
from pollbench.analysis.statistics.points import select, trial_points
from pollbench.analysis.store.records import Readings
from pollbench.testbed.hosts.process import Command
from pollbench.testbed.parameters.kinds import Flag
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.trials.bench import Bench

_SHORT = {"duration": "300ms", "warmup": "50ms", "drain": "100ms"}


class Hogged(pollbench.Scenario):
    """Metronome, with a program spinning on its CPU in every fifth repeat, and without."""

    defaults = {**_SHORT, "policy": "metronome", "hog": [False, True], "repeats": 20}
    parameters = (Param("hog", Flag(), False, "whether a fifth of the trials are disturbed"),)

    def measure(self, bench: Bench, point: Point, seed: int) -> Readings:
        if not point["hog"] or seed % 5:
            return bench.measure(point, seed)
        spin = ["sh", "-c", "while :; do :; done"]
        command = Command(spin, cpus=bench.set_up(point).dut.cpus, stop_signal=signal.SIGKILL)
        with bench.rig.dut.start("hog", command):
            return bench.measure(point, seed)


class Moody(pollbench.Scenario):
    """A DUT that, in a random half of its starts, stalls for longer than its ring lasts."""

    defaults = {**_SHORT, "dut": "command", "rate": "500kpps", "ring_size": 4096, "repeats": 80}

    def __init__(self) -> None:
        self.stalls: list[bool] = []
        self._coin = random.Random(1)

    def measure(self, bench: Bench, point: Point, seed: int) -> Readings:
        self.stalls.append(self._coin.random() < 0.5)
        fault = " -- --hang-after-ms=120 --hang-for-ms=150" * self.stalls[-1]
        bench.stop_dut()
        return bench.measure(point.replace(dut_command=point.text("dut_command") + fault), seed)


def _hog(folder: Path) -> Iterator[Figure]:
    result = pollbench.run(Hogged, out=folder)
    (quiet,), (hogged,) = (select(trial_points(result), hog=hog) for hog in (False, True))
    ratio = hogged.ratio(quiet, "latency_p50_us")
    assert ratio
    warned = any("disturbed" in warning for warning in cautions.warnings(result))
    yield Figure(
        "Median latency with a CPU hog in a fifth of the trials, over the quiet one",
        f"{ratio.mean:.3f}; {len(hogged.disturbed)} of 20 left out; warned: {warned}",
        "within 5 %, and a warning",
        abs(ratio.mean - 1) <= 0.05 and warned,
    )


def _loss(folder: Path) -> Iterator[Figure]:
    scenario, program = Moody(), build_faulty_dut(folder)
    result = pollbench.run(scenario, out=folder / "moody", dut_command=f"{program} {{eal}}")
    (point,) = trial_points(result)
    # The stall costs nearly half of the frames. The host's own stalls cost far fewer.
    reported = fmean(loss > 0.2 for loss in point.samples("loss_ratio"))
    true = fmean(scenario.stalls)
    yield Figure(
        "Trials reported as lossy, of a DUT that stalls in half of its starts",
        f"{reported:.1%} of {len(point.rows)}, where it stalled in {true:.1%} of "
        f"{len(scenario.stalls)} attempts",
        "within 5 points",
        abs(reported - true) <= 0.05,
    )


def measure(folder: Path) -> Iterator[Figure]:
    yield from _hog(folder / "hog")
    yield from _loss(folder)
