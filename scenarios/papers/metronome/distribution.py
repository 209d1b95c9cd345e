"""Section 4.2.4: whether vacations are distributed as if threads woke independently."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from pollbench.analysis.findings.claims import Observation, PaperClaim, below
from pollbench.analysis.findings.evidence import Evidence
from pollbench.analysis.statistics.points import trial_points
from pollbench.analysis.store.histogram import Histogram
from pollbench.analysis.store.records import Readings
from pollbench.analysis.views import Curve, HistogramPlot, View
from pollbench.scenarios.framework.experiment import Keys
from pollbench.scenarios.papers.metronome.base import Forwarding
from pollbench.scenarios.papers.metronome.judging import a_cpu_each, values
from pollbench.scenarios.papers.metronome.model import Model
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.trials.bench import Bench

if TYPE_CHECKING:
    from pollbench.analysis.result import Result

_DISTANCE = "model_distance_share"
# The models of two and of three threads are 25 points apart, and of three and five too.
_MOST_DISTANCE = 0.1
_CURVE_STEPS = 40


def _model(threads: float, timeout_us: float, overshoot_us: float) -> Model:
    """With equal timeouts the load makes no difference."""
    return Model(threads, timeout_us, timeouts="equal", overshoot_us=overshoot_us)


def distance(vacations: Histogram, model: Model) -> float:
    """Kolmogorov and Smirnov's: the widest gap between the two cumulative distributions."""
    total = vacations.count
    through = accumulate((count for _, _, count in vacations.buckets), initial=0)
    return max(
        abs(count / total - model.vacation_cdf(edge_ns / 1e3, rho=0))
        for (low_ns, width_ns, _), counts in zip(vacations.buckets, pairwise(through), strict=True)
        for edge_ns, count in zip((low_ns, low_ns + width_ns), counts, strict=True)
    )


def _density(model: Model) -> Curve:
    step_us = model.longest_vacation_us(0) / _CURVE_STEPS
    shares = [model.vacation_cdf(i * step_us, rho=0) for i in range(_CURVE_STEPS + 1)]
    return Curve(
        label=f"model, {model.threads:g} threads",
        x=[(i + 0.5) * step_us for i in range(_CURVE_STEPS)],
        y=[(after - before) / step_us for before, after in pairwise(shares)],
    )


class Distribution(Forwarding):
    """The distribution of vacations with equal timeouts, against the analytical model."""

    name = "vacation-distribution"
    columns = ("vacation_mean_us", _DISTANCE)
    quick_repeats = 3

    def variations(self, lab: Lab) -> Sequence[Keys]:
        # The paper names no load, and expects the model to hold at any.
        timeouts = {"timeouts": "equal", "vacation": self.scale.time("50us")}
        return [{**timeouts, "threads": [2, 3, 5], "rate": self.rates(0.1)}]

    def trial(self, bench: Bench, point: Point, seed: int) -> Readings:
        readings = bench.measure(point, seed)
        # The DUT times its sleeps before any traffic, so nothing is fitted to the vacations.
        vacations, late_us = (
            readings.histograms.get("vacation"),
            readings.number("dut_sleep_overshoot_us"),
        )
        if vacations and vacations.count and late_us is not None and point["timeouts"] == "equal":
            model = _model(point.integer("threads"), point.seconds("vacation") * 1e6, late_us)
            readings.values[_DISTANCE] = distance(vacations, model)
        return readings

    def views(self, result: "Result") -> Iterator[View]:
        curves = []
        for point in trial_points(result):
            timeout, late = map(point.estimate, ("dut_vacation_us", "dut_sleep_overshoot_us"))
            if timeout and late and point.samples(_DISTANCE):
                threads = int(str(point.parameters["threads"]))
                curves.append(_density(_model(threads, timeout.mean, late.mean)))
        yield HistogramPlot(
            name=self.name,
            title="Vacations with equal timeouts, over the analytical model",
            histogram="vacation",
            style="density",
            references=curves,
            note="The model's timeout includes the measured lateness of a sleep.",
        )


def _follows_the_model(evidence: Evidence) -> Iterator[Observation]:
    for threads in values(evidence, Distribution.name, "threads"):
        gap = evidence.mean(evidence.point(Distribution.name, threads=threads), _DISTANCE)
        yield below(f"gap with {threads} threads", gap, _MOST_DISTANCE, "%")


EXPERIMENTS = (Distribution,)
CLAIMS = (
    PaperClaim(
        says="With equal timeouts, vacations are distributed as the model says",
        published="close by eye, for 2, 3 and 5 threads",
        rule="For each number of threads, the widest gap between the measured and the modelled "
        "cumulative distribution is under 10 points. The model's timeout includes the lateness "
        "of a sleep, which the DUT measures before any traffic.",
        checks=(_follows_the_model,),
        preconditions=(a_cpu_each(Distribution.name),),
        needs="5 DUT cores, for a CPU per thread",
        figure=Distribution.name,
    ),
)
