"""What the experiments with traffic share: the paper's settings, and how they are scaled."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar

from pollbench.analysis.columns import rounded
from pollbench.analysis.errors import InputError, LabError
from pollbench.analysis.store.records import Findings, Readings
from pollbench.analysis.views import Row, View
from pollbench.scenarios.framework.experiment import Experiment, Keys
from pollbench.scenarios.framework.scale import Scale
from pollbench.testbed import eal
from pollbench.testbed.hosts.connection import ConnectionLostError
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.trials.bench import Bench, Checked
from pollbench.testbed.trials.plan import Plan

if TYPE_CHECKING:
    from pollbench.analysis.result import Result
    from pollbench.testbed.trials.runner import Run

LINE_RATE_PPS = 14.88e6
RING_SLOTS = 1024
POLICIES = ("busy", "metronome")
# Line rate keeps the paper's thread busy for about half the time. A shared machine's capacity
# can fall to a third from one minute to the next, and the load must stay under it.
_CAPACITY_PER_FULL_RATE = 3
_SCALING_NOTE = (
    "In the Metronome paper's experiments, a third of the capacity stands for line rate, and the "
    "other rates keep their proportion to it."
)


def add_cycle_columns(readings: Readings) -> None:
    for name in ("vacation", "busy_period"):
        periods = readings.histograms.get(name)
        mean_ns = periods.mean_ns if periods else None
        readings.set(f"{name}_mean_us", mean_ns and mean_ns / 1e3, "the DUT never left its queue")
    failed, tries = readings.number("dut_failed_locks"), readings.number("dut_wakeups")
    share = failed / tries if failed is not None and tries else None
    readings.set("failed_lock_share", share, "no thread woke up")


class Forwarding(Experiment):
    """Metronome's defaults from section 5, unless `variations` says otherwise.

    Every trial records `time_factor` and `full_rate_pps`, the rate that stands for line rate.
    """

    # For the table of results.
    columns: ClassVar[Sequence[str]] = ("cpu_cores", "latency_p50_us", "loss_ratio")
    # What line rate is in this experiment.
    published_pps: ClassVar[float] = LINE_RATE_PPS
    # In the first round. A claim that stays open gets more.
    quick_repeats: ClassVar[int] = 5

    def __init__(self) -> None:
        self.scale = Scale("paper")
        self.full_rate_pps = self.published_pps
        self._host_keys: Row = {}

    def capacity_keys(self, lab: Lab) -> Keys:
        """The forwarder whose capacity the rates are scaled to."""
        return {}

    def variations(self, lab: Lab) -> Sequence[Keys]:
        raise NotImplementedError

    def views(self, result: "Result") -> Iterator[View]:
        raise NotImplementedError

    def rates(self, *shares: float) -> list[str]:
        """These shares of line rate."""
        return [f"{round(share * self.full_rate_pps / 1e3, 1):g}kpps" for share in shares]

    def saturating_threads(self, lab: Lab) -> int:
        """On the primary's CPU, each wake-up of a backup would cost it frames. In the paper each
        has its own."""
        return min(3, len(lab.dut.cores))

    def settings(self, lab: Lab, scale: Scale) -> Sequence[Keys]:
        self.scale = scale
        if scale.quick:
            capacity_pps = scale.capacity_pps(**self.capacity_keys(lab))
            self.full_rate_pps = rounded(capacity_pps / _CAPACITY_PER_FULL_RATE)
            if _SCALING_NOTE not in scale.notes:
                scale.notes.append(_SCALING_NOTE)
        common = {
            "policy": "metronome",
            "threads": 3,
            "vacation": scale.time("10us"),
            "long_timeout": scale.time("500us"),
            "rate": self.rates(1),
            "duration": scale.pick("10s", "250ms"),
            "warmup": scale.pick("1s", "50ms"),
            "repeats": scale.pick(5, self.quick_repeats),
            "retries": 4,
        }
        return [{**common, **keys} for keys in self.variations(lab)]

    def _adopt_published_host(self, bench: Bench, plan: Plan) -> list[str]:
        """A lab without the paper's sleep or governor still runs, and its figures say so."""
        caveats = []
        for key, value in (("sleep", "hr_sleep"), ("governor", "performance")):
            points = [point.replace(**{key: value}) for point in plan.points]
            # Points that it does not apply to, such as busy polling's, say nothing of the host.
            if key in plan.settings or not any(point[key] for point in points):
                continue
            try:
                bench.check(points)
                self._host_keys[key] = value
            except ConnectionLostError:
                raise
            except (InputError, LabError) as error:
                caveats.append(f"Run without the paper's {key}={value}: {error.cause}.")
        return caveats

    def check(self, bench: Bench, plan: Plan) -> Checked:
        checked = bench.check(plan.points)
        if not self.scale.quick:
            checked.caveats += self._adopt_published_host(bench, plan)
        for point in plan.points:
            cpus = len(eal.dut_cores(bench.rig.lab, point))
            if point["threads"] and point.integer("threads") > cpus and not point["cores"]:
                checked.caveats.append("Threads share CPUs here; in the paper each has its own.")
        return checked

    def run(self, run: "Run") -> None:
        keys = dict(self._host_keys)
        # The host's settings apply to whole trials.
        if "governor" in keys and run.plan.points[0].get("slice"):
            keys["slice"] = None
        run.sweep([point.replace(**keys) for point in run.plan.points])

    def trial(self, bench: Bench, point: Point, seed: int) -> Readings:
        return bench.measure(point, seed)

    def measure(self, bench: Bench, point: Point, seed: int) -> Readings:
        readings = self.trial(bench, point, seed)
        add_cycle_columns(readings)
        readings.values["time_factor"] = self.scale.time_factor
        readings.values["full_rate_pps"] = self.full_rate_pps
        return readings

    def conclude(self, result: "Result") -> Findings:
        from pollbench.analysis.findings.summary import summary_row
        from pollbench.analysis.statistics.points import trial_points

        rows = [summary_row(point, self.columns) for point in trial_points(result)]
        return Findings(results=rows, views=list(self.views(result)))
