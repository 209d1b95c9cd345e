"""What a scenario drives: trials that are retried, journalled, and not repeated on resume."""

import copy
import hashlib
import json
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime

from pollbench.analysis.errors import LabError
from pollbench.analysis.records import Readings, Trial
from pollbench.analysis.result import read_details
from pollbench.analysis.views import Row
from pollbench.analysis.writer import ResultWriter
from pollbench.testbed import verdict
from pollbench.testbed.bench import Bench
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.plan import Plan
from pollbench.testbed.probes import derived
from pollbench.testbed.process import TrialError

# Measures one trial of a point, with a seed for its traffic.
Measure = Callable[[Bench, Point, int], Readings]
# Hears of each trial, and whether it came from the journal of an earlier run.
TrialListener = Callable[[Trial, bool], None]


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
        self._abandoned = False
        self._asked: Counter[str] = Counter()
        self._journalled: defaultdict[str, list[Trial]] = defaultdict(list)
        for trial in writer.earlier_trials:
            self._journalled[trial.key].append(trial)

    def part(self, experiment: str, plan: Plan, measure: Measure) -> "Run":
        """A run of another plan into the same journal, whose trials name their `experiment`."""
        part = copy.copy(self)
        part.plan, part.results, part.failures = plan, [], []
        part._measure, part._tags = measure, {"experiment": experiment}
        return part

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
            verdict.explain_absences(readings, "this trial does not measure it")
        except TrialError as error:
            self.bench.close()
            readings = Readings({"failed": True}, invalid=[error.cause])
            verdict.explain_absences(readings, "the trial failed")
        if self._abandoned:
            raise LabError("the run was stopped")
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
        return attempts[-1]

    def details(self, trial: Trial) -> Readings:
        """A trial's histograms and series."""
        return read_details(self._writer.folder, trial.index)

    def interleaved(
        self, points: Sequence[Point] | None = None, repeats: int | None = None
    ) -> Iterator[tuple[Point, int]]:
        """Each (point, repeat): every point once, in a seeded order, before any is repeated."""
        order = list(self.plan.points if points is None else points)
        shuffler = random.Random(self._seed)
        for repeat in range(repeats or self.plan.repeats):
            shuffler.shuffle(order)
            yield from ((point, repeat) for point in order)

    def sweep(self, points: Sequence[Point] | None = None, measure: Measure | None = None) -> None:
        measured: set[Point] = set()
        unmeasured: dict[Point, Trial] = {}
        for point, repeat in self.interleaved(points):
            if point in unmeasured and unmeasured[point].values.get("failed"):
                # It has died or hung at every attempt so far; more would only cost time.
                continue
            trial = self.trial(point, repeat, measure, afresh=True)
            if trial.valid:
                measured.add(point)
                unmeasured.pop(point, None)
            elif point not in measured:
                unmeasured[point] = trial
        self.failures += [
            f"{self.plan.label(point)} has no valid trial: {trial.invalid_reason}"
            for point, trial in unmeasured.items()
        ]
