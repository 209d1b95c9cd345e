"""The stored trials of a study, as a claim's check asks for them.

Whatever is not there raises, so that a check is written for the case that all was measured.
"""

import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from statistics import median

from pollbench.analysis.result import Result
from pollbench.analysis.statistics.points import (
    Repeats,
    label,
    parameter_keys,
    select,
    table_points,
    trial_points,
)
from pollbench.analysis.statistics.stats import CONFIDENCE, Estimate
from pollbench.analysis.views import Row, Value

# How often a run may look at a claim. The looks share the chance of a wrong verdict.
LOOKS = 3


class LackingError(Exception):
    """The lab lacks something for it. The message says what."""


class NoDataError(Exception):
    """The lab could have measured it, but this run has no valid trial of it."""


class Evidence:
    def __init__(self, result: Result) -> None:
        self.result = result
        # For the interval of any comparison that a check makes by itself.
        self.confidence = 1 - (1 - CONFIDENCE) / LOOKS
        self._by_index = {trial.index: trial for trial in result.records}
        self._used: list[Repeats] = []

    def shared_by(self, comparisons: int) -> "Evidence":
        """The same, with intervals that hold for this many comparisons together."""
        shared = copy.copy(self)
        shared.confidence = 1 - (1 - self.confidence) / max(comparisons, 1)
        return shared

    def use(self, *points: Repeats) -> None:
        """Say what the next observation rests on. `need`, and so each estimate here, does."""
        self._used = [*self._used, *points]

    def take_used(self) -> list[Repeats]:
        used, self._used = self._used, []
        return used

    def repeat_s(self, points: Sequence[Repeats]) -> float:
        """How long one more repeat of these points would take, going by this run."""
        distinct = {tuple(point.parameters.items()): point for point in points}.values()
        total_s = 0.0
        for name, count in Counter(p.parameters.get("experiment") for p in distinct).items():
            # By rounds: slices are measured together, and a resumed run has a long gap.
            rounds: dict[int, list[float]] = {}
            for trial, after in pairwise(self.result.records):
                if trial.point.get("experiment") == name:
                    began, ended = (datetime.fromisoformat(t.started_at) for t in (trial, after))
                    rounds.setdefault(trial.repeat, []).append((ended - began).total_seconds())
            total_s += count * median([sum(own) / len(own) for own in rounds.values()] or [0])
        return total_s

    def _skipped(self, experiment: str, wanted: Row) -> list[str]:
        reasons = (
            str(row["reason"])
            for row in self.result.findings.results
            if row.get("status") == "skipped"
            and row.get("experiment") == experiment
            and all(row.get(key, value) == value for key, value in wanted.items())
        )
        return list(dict.fromkeys(reasons))

    def _valid(self, experiment: str, points: Sequence[Repeats], wanted: Row) -> list[Repeats]:
        asked = select(points, **wanted)
        if any(trial.values.get("emulated") for trial in self.result.part(experiment).records):
            raise LackingError("timings from emulated guests are unfit for comparison")
        if valid := [point for point in asked if point.rows]:
            return valid
        if not asked and (reasons := self._skipped(experiment, wanted)):
            raise LackingError("; ".join(reasons))
        where = f" at {label(wanted)}" if label(wanted) else ""
        raise NoDataError(f"this run has no valid measurement of {experiment}{where}")

    def points(self, experiment: str, **wanted: Value) -> list[Repeats]:
        """An experiment's points that have these values and a valid trial, sorted; never none."""
        part = self.result.part(experiment)
        return self._valid(experiment, trial_points(part), wanted)

    def point(self, experiment: str, **wanted: Value) -> Repeats:
        return only(self.points(experiment, **wanted))

    def findings(self, experiment: str, **wanted: Value) -> list[Repeats]:
        """The same from the rows that the experiment added to `run.results`, such as searches."""
        part = self.result.part(experiment)
        points = table_points(part.findings.results, parameter_keys(part))
        return self._valid(experiment, points, wanted)

    def need(self, column: str, *points: Repeats) -> None:
        self.use(*points)
        for point in points:
            if point.samples(column):
                continue
            trials = (self._by_index[int(str(r["trial"]))] for r in point.rows if "trial" in r)
            if why := next((t.absent[column] for t in trials if column in t.absent), None):
                raise LackingError(why)
            raise NoDataError(f"no valid trial has {column}")

    def mean(self, point: Repeats, column: str) -> Estimate:
        self.need(column, point)
        return settled(point.estimate(column), column)

    def ratio(self, point: Repeats, base: Repeats, column: str) -> Estimate:
        """Paired by repeat. Of rates that the generator limited, only one side can be told."""
        self.need(column, point, base)
        point, base = _in_common(point, base)
        ratio = settled(point.ratio(base, column, self.confidence), f"the ratio of {column}")
        return _bounded(ratio, point.limit(column), base.limit(column))

    def difference(self, point: Repeats, base: Repeats, column: str) -> Estimate:
        self.need(column, point, base)
        point, base = _in_common(point, base)
        difference = settled(point.difference(base, column, self.confidence), column)
        return _bounded(difference, point.limit(column), base.limit(column))


def _in_common(point: Repeats, base: Repeats) -> tuple[Repeats, Repeats]:
    """Further repeats go to open parts only, so one side may have some from another hour."""
    ours, theirs = ({row.get("repeat") for row in side.rows} for side in (point, base))
    if len(common := ours & theirs) < 2:
        return point, base
    first, second = (
        replace(side, rows=[row for row in side.rows if row.get("repeat") in common])
        for side in (point, base)
    )
    return first, second


def _bounded(estimate: Estimate, limit: str | None, base_limit: str | None) -> Estimate:
    if limit and base_limit:
        raise LackingError(f"the {limit} limits the rate before the DUT does")
    low, high = None if base_limit else estimate.low, None if limit else estimate.high
    return Estimate(estimate.mean, low, high, estimate.n)


def settled(estimate: Estimate | None, what: str) -> Estimate:
    if estimate is None:
        raise NoDataError(f"the valid trials do not give {what}")
    return estimate


def only(points: Sequence[Repeats]) -> Repeats:
    if len(points) != 1:
        raise NoDataError(f"the rule is written for one point where this run has {len(points)}")
    return points[0]
