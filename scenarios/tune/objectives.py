"""Holds a policy's settings to objectives, and finds the longest wait that still meets them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from pollbench.analysis import units
from pollbench.analysis.columns import Column, describe, rounded
from pollbench.analysis.statistics import points as stored
from pollbench.analysis.store.records import Readings, Trial
from pollbench.analysis.views import Row, Value
from pollbench.testbed import dpdk
from pollbench.testbed.lab import Lab
from pollbench.testbed.links.table import LINKS
from pollbench.testbed.parameters.c_parts import CPart
from pollbench.testbed.parameters.kinds import Choice, Time
from pollbench.testbed.parameters.pace import POLICIES
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.trials.plan import Settings
from pollbench.testbed.trials.runner import Run

LATENCY = "latency_at_percentile_us"
STAGE = Param(
    "stage",
    Choice("confirm", "search"),
    "confirm",
    "set by the scenario: trials that steered a search stay out of its conclusion",
)

_SHORTEST_S, _LONGEST_S = 1e-6, 0.1
# A search aims a little under the objective, and stops once it is this close.
_AIM, _CLOSE = 0.97, 0.94
_LARGEST_STEP = 4
# Frames were sent, and none was timed. It is finite so that JSON can hold it.
_UNTIMED_MISS = 1e9


def usable_policies(lab: Lab, given: Settings) -> list[str]:
    """Without those that the user's links or DUTs cannot take, or that the lab's DPDK may lack."""
    links = [str(link) for link in given.get("link", []) if link]
    ours = all(dut == "dataplane" for dut in given.get("dut", []))
    usable = {
        Trait.NEEDS_INTERRUPTS: lab.cabled
        or all(link in LINKS and LINKS[link].rx_interrupts for link in links),
        Trait.WAITS_IN_DRIVER: ours and dpdk.is_known_to_have(lab, dpdk.DRIVERS_POWER),
    }
    return [n for n, p in POLICIES.items() if all(usable.get(trait, True) for trait in p.traits)]


def knob(point: Point) -> str:
    """The key that a search varies for the point's policy; empty if it has none."""
    return point.part("policy", CPart).wait_key or ""


def add_latency(readings: Readings, percentile: float) -> Readings:
    histogram = readings.histograms.get("latency")
    latency_ns = histogram.percentile_ns(percentile) if histogram else None
    why_absent = readings.absent.get("latency_p50_us", "the generator gave no histogram")
    readings.set(LATENCY, None if latency_ns is None else latency_ns / 1e3, why_absent)
    readings.values["objective_percentile"] = percentile
    return readings


def readable(rows: Sequence[Row], headings: Mapping[str, str]) -> list[Row]:
    """These columns of the rows, under these headings, with their units."""

    def cell(name: str, value: Value) -> Value:
        if not isinstance(value, float):
            return value
        # A few repeats never resolve a fourth digit.
        return rounded(value * describe(name).factor, 3)

    return [
        {
            Column(heading, describe(name).unit).heading: cell(name, row[name])
            for name, heading in headings.items()
        }
        for row in rows
    ]


@dataclass(frozen=True)
class Candidate:
    """One set of settings: for each of its loads, the point and its valid trials."""

    trials: dict[Point, list[Trial]]
    # With it, percentiles are those of all the trials' frames.
    run: Run | None = None

    @property
    def point(self) -> Point:
        return next(iter(self.trials))

    @property
    def measured(self) -> bool:
        return all(self.trials.values())

    @cached_property
    def loads(self) -> list[stored.Repeats]:
        """Those that have a valid trial."""
        return [
            self.run.points_of(trials)[0]
            if self.run
            else stored.Repeats(trials[0].point, [trial.row() for trial in trials])
            for trials in self.trials.values()
            if trials
        ]

    def _means(self, column: str) -> list[float]:
        return [figure.value for load in self.loads if (figure := load.figure(column))]

    def worst(self, column: str) -> float | None:
        return max(self._means(column), default=None)

    def mean(self, column: str) -> float | None:
        means = self._means(column)
        return fmean(means) if len(means) == len(self.trials) else None


@dataclass(frozen=True)
class Objectives:
    latency_us: float
    loss_ratio: float

    def miss(self, latency_us: float | None, loss_ratio: float | None) -> float:
        """The larger of the two ratios to their objectives: over 1 is a miss.

        An idle link has neither latency nor loss, and misses nothing.
        """
        if latency_us is None and loss_ratio is not None:
            return _UNTIMED_MISS
        loss = loss_ratio or 0
        # Any loss misses an objective of none, and more loss misses it further.
        lost = loss / self.loss_ratio if self.loss_ratio else (1 + 1000 * loss if loss else 0)
        return max((latency_us or 0) / self.latency_us, lost)

    def missed_by(self, outcome: Candidate) -> float:
        if not outcome.measured:
            return math.inf
        return self.miss(outcome.worst(LATENCY), outcome.worst("loss_ratio"))


def with_wait(points: Sequence[Point], wait_s: float) -> list[Point]:
    key = knob(points[0])
    kind = points[0].declaration(key).kind
    assert isinstance(kind, Time)
    least_s, most_s = (
        max(_SHORTEST_S, units.parse_seconds(kind.low)),
        min(_LONGEST_S, units.parse_seconds(kind.high)),
    )
    rounded_s = min(max(rounded(wait_s, 3), least_s), most_s)
    return [point.replace(**{key: units.format_seconds(rounded_s)}) for point in points]


def wait_s(point: Point) -> float:
    return point.seconds(knob(point))


def try_once(run: Run, points: Sequence[Point]) -> Candidate:
    trials = {point: run.trial(point.replace(stage="search")) for point in points}
    return Candidate({point: [trial] if trial.valid else [] for point, trial in trials.items()})


def first_wait_s(point: Point, objectives: Objectives, percentile: float) -> float:
    """Waits are spread evenly over a vacation, so its percentile p is p times its length."""
    share = 1 if point.has("policy", Trait.KEEPS_BUDGET) else _CLOSE * 100 / percentile
    return share * objectives.latency_us / 1e6


def search_wait(
    run: Run, points: Sequence[Point], objectives: Objectives, start_s: float, steps: int
) -> list[Candidate]:
    """Everything that was tried, on the way to the longest wait that meets the objectives."""
    tried: dict[Point, Candidate] = {}
    met_s, missed_s, next_s = 0.0, math.inf, start_s
    while len(tried) < steps and (candidate := with_wait(points, next_s))[0] not in tried:
        outcome = tried[candidate[0]] = try_once(run, candidate)
        miss, tried_s = objectives.missed_by(outcome), wait_s(outcome.point)
        # A wait that is too short to show in the latency is not what limits the saving either.
        unaffected = miss < 1 / _LARGEST_STEP
        if not outcome.measured or _CLOSE <= miss <= 1 or (unaffected and missed_s == math.inf):
            break
        met_s, missed_s = (tried_s, missed_s) if miss <= 1 else (met_s, tried_s)
        # Until something meets the objectives, each miss lowers the aim.
        aim = _AIM if met_s else _AIM ** (1 + len(tried))
        next_s = tried_s * aim / min(max(miss, 1 / _LARGEST_STEP), _LARGEST_STEP)
        if not met_s < next_s < missed_s:
            next_s = math.sqrt(met_s * missed_s)
    return list(tried.values())
