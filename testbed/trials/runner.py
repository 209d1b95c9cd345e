"""What a scenario drives: trials that are retried, journalled, and not repeated on resume."""

import copy
import hashlib
import json
import math
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

from pollbench.analysis.errors import LabError
from pollbench.analysis.result import Result, read_details
from pollbench.analysis.statistics import points as stored
from pollbench.analysis.statistics import precision
from pollbench.analysis.store.latencies import Latencies
from pollbench.analysis.store.records import Readings, Trial
from pollbench.analysis.store.writer import ResultWriter
from pollbench.analysis.views import Row
from pollbench.testbed.hosts.process import TrialError
from pollbench.testbed.parameters.core import MOST_REPEATS
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.probes import derived
from pollbench.testbed.trials import verdict
from pollbench.testbed.trials.bench import Bench
from pollbench.testbed.trials.plan import Plan
from pollbench.testbed.trials.slices import in_slices

# Measures one trial of a point, with a seed for its traffic.
Measure = Callable[[Bench, Point, int], Readings]
# Hears of each trial, and whether it came from the journal of an earlier run.
TrialListener = Callable[[Trial, bool], None]


@dataclass(frozen=True)
class Further:
    """More repeats of some of the points that have been measured."""

    repeats: range
    wanted: Callable[[Point], bool]
    limit_s: float


class Run:
    """A resumed run calls the scenario afresh and answers from the journal while it can.

    So a scenario must ask for the same trials when it is given the same answers.
    """

    def __init__(
        self, plan: Plan, bench: Bench, writer: ResultWriter, measure: Measure, tell: TrialListener
    ) -> None:
        self.plan, self.bench, self.lab = plan, bench, bench.rig.lab
        # Rows for the table `results`.
        self.results: list[Row] = []
        # What could not be measured. Any entry makes the exit status 3.
        self.failures: list[str] = []
        self._writer, self._measure, self._tell = writer, measure, tell
        self._seed = plan.points[0].integer("seed")
        self._tags: Row = {}
        self._further: Further | None = None
        self._abandoned = False
        self._latencies = Latencies(partial(read_details, writer.folder))
        # The trials so far, while it depends on them whether to go on repeating.
        self._answers: list[Trial] | None = None
        # Of the trials that have been asked for; a resumed journal may have later ones.
        self._answered: set[int] = set()
        self._asked: Counter[str] = Counter()
        self._journalled: defaultdict[str, list[Trial]] = defaultdict(list)
        for trial in writer.earlier_trials:
            self._journalled[trial.key].append(trial)

    def part(
        self, experiment: str, plan: Plan, measure: Measure, further: Further | None = None
    ) -> "Run":
        """A run of another plan into the same journal, whose trials name their `experiment`."""
        part = copy.copy(self)
        part.plan, part.results, part.failures = plan, [], []
        part._measure, part._tags = measure, {"experiment": experiment}
        part._further = further
        return part

    def so_far(self) -> Result:
        """The stored trials that this run has asked for."""
        result = Result(self._writer.folder)
        result.records = [trial for trial in result.records if trial.index in self._answered]
        return result

    def abandon(self) -> None:
        """Call from another thread before closing the bench, which spoils the trial in flight."""
        self._abandoned = True

    def _key(self, point: Point, repeat: int) -> str:
        request = json.dumps([{**self._tags, **point}, repeat], sort_keys=True)
        digest = hashlib.sha256(request.encode()).hexdigest()[:16]
        self._asked[digest] += 1
        return f"{digest}-{self._asked[digest]}"

    def _attempt(
        self, point: Point, repeat: int, key: str, attempt: int, measure: Measure
    ) -> Trial:
        started_at = datetime.now(UTC).isoformat(timespec="milliseconds")
        try:
            self.bench.begin_repeat(repeat)
            readings = measure(self.bench, point, self._seed + repeat)
            if self.bench.dut_started_at:
                readings.values["dut_started_at"] = self.bench.dut_started_at
            derived.derive(readings)
            derived.check_budget(readings, point)
            verdict.explain_absences(readings, "this trial does not measure it")
        except TrialError as error:
            self.bench.close()
            readings = Readings({"failed": True}, invalid=[error.cause])
            verdict.explain_absences(readings, "the trial failed")
        if self._abandoned:
            raise LabError("the run was stopped")
        for name in readings.values.keys() & point.keys():
            readings.values[f"measured_{name}"] = readings.values.pop(name)
        readings.values["pair"] = self.lab.dut.name
        if readings.doubts:
            readings.values["doubts"] = "; ".join(readings.doubts)
        if self.lab.emulated:
            readings.values["emulated"] = True
        asked = {**self._tags, **point}
        trial = self._writer.append(key, attempt, repeat, started_at, asked, readings)
        self._tell(trial, False)
        return trial

    def trial(
        self, point: Point, repeat: int = 0, measure: Measure | None = None, *, afresh: bool = False
    ) -> Trial:
        """The first valid attempt at a point, or the last one if none is valid.

        With `afresh`, an earlier run's invalid attempts do not count against `retries`. Nor do
        they if a program died in the last of them, which may have been mended since.
        """
        key = self._key(point, repeat)
        attempts = self._journalled.pop(key, [])
        for trial in attempts:
            self._tell(trial, True)
        afresh = afresh or bool(attempts and attempts[-1].values.get("failed"))
        limit = 1 + point.integer("retries") + (len(attempts) if afresh else 0)
        while not (attempts and attempts[-1].valid) and len(attempts) < limit:
            attempts.append(
                self._attempt(point, repeat, key, len(attempts), measure or self._measure)
            )
        self._answered.update(trial.index for trial in attempts)
        if self._answers is not None:
            self._answers.append(attempts[-1])
        return attempts[-1]

    def details(self, trial: Trial) -> Readings:
        """A trial's histograms and series."""
        return read_details(self._writer.folder, trial.index)

    def points_of(self, trials: Sequence[Trial]) -> list[stored.Repeats]:
        """The trials as a report will see them, so that a scenario can use the same figures."""
        keys = dict.fromkeys(key for trial in trials for key in trial.point)
        return stored.group(map(self._latencies.row, trials), keys)

    def _is_precise(self, trials: Sequence[Trial], rows: Sequence[Row]) -> bool:
        first = self.plan.points[0]
        points = stored.group(rows, [*first, "goal"]) if rows else self.points_of(trials)
        worst = precision.widest(points)
        return worst is None or worst.share <= first.ratio("precision")

    def _chosen(self, points: Sequence[Point] | None) -> list[Point]:
        every = self.plan.points if points is None else points
        return list(filter(self._further.wanted, every) if self._further else every)

    def interleaved(
        self,
        points: Sequence[Point] | None = None,
        repeats: int | None = None,
        until: Callable[[list[stored.Repeats]], bool] | None = None,
    ) -> Iterator[tuple[Point, int]]:
        """Each (point, repeat): every point once, in a seeded order, before any is repeated.

        Beyond the key `repeats`, it goes on until `until` holds of what has been measured, or
        until the key `precision` is reached. The key `time_limit` ends it in any case.
        """
        order, first, further = self._chosen(points), self.plan.points[0], self._further
        open_ended = repeats is None and not further and bool(until or first.get("precision"))
        fewest = repeats or self.plan.repeats
        fewest = max(fewest, precision.FEWEST_REPEATS) if open_ended and not until else fewest
        limit_s = first.seconds("time_limit") if first.get("time_limit") else math.inf
        rounds = range(MOST_REPEATS if open_ended else fewest)
        if further:
            rounds, limit_s = further.repeats, further.limit_s
        shuffler = random.Random(self._seed + rounds.start)
        began_s, row_count = time.monotonic(), len(self.results)
        trials: list[Trial] = []
        self._answers = trials if open_ended else None
        for repeat in rounds:
            round_began_s, asked = time.monotonic(), len(trials)
            shuffler.shuffle(order)
            yield from ((point, repeat) for point in order)
            if open_ended and repeat + 1 >= fewest:
                futile = len(trials) == asked or not any(trial.valid for trial in trials)
                if futile or (
                    until(self.points_of(trials))
                    if until
                    else self._is_precise(trials, self.results[row_count:])
                ):
                    break
            next_ends_s = 2 * time.monotonic() - round_began_s
            if next_ends_s - began_s > limit_s:
                break
        self._answers = None

    def sweep(
        self,
        points: Sequence[Point] | None = None,
        measure: Measure | None = None,
        until: Callable[[list[stored.Repeats]], bool] | None = None,
    ) -> None:
        measured: set[Point] = set()
        unmeasured: dict[Point, Trial] = {}
        if not (points := self._chosen(points)):
            return
        with in_slices(self.bench, replace(self.plan, points=tuple(points))) as sliced:
            for point, repeat in self.interleaved(points, until=until):
                if point in unmeasured and unmeasured[point].values.get("failed"):
                    # It has died or hung at every attempt so far; more would only cost time.
                    continue
                trial = self.trial(point, repeat, measure or sliced, afresh=True)
                if trial.valid:
                    measured.add(point)
                    unmeasured.pop(point, None)
                elif point not in measured:
                    unmeasured[point] = trial
        self.failures += [
            f"{self.plan.label(point)} has no valid trial: {trial.invalid_reason}"
            for point, trial in unmeasured.items()
        ]
