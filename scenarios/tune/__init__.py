"""The search behind `pollbench tune`."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from pollbench.analysis.declarations import baseline
from pollbench.analysis.errors import InputError, LabError
from pollbench.analysis.result import Result
from pollbench.analysis.statistics import points as stored
from pollbench.analysis.store.records import Findings, Readings, Trial
from pollbench.analysis.views import Row
from pollbench.scenarios.framework.base import Scenario
from pollbench.scenarios.tune import objectives
from pollbench.scenarios.tune.findings import COSTS, tune_findings
from pollbench.scenarios.tune.objectives import LATENCY, Candidate, Objectives, knob
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters import traffic
from pollbench.testbed.parameters.kinds import Choice, Count, Number, Percentage, Time
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.trials.bench import Bench
from pollbench.testbed.trials.plan import Plan, Settings
from pollbench.testbed.trials.runner import Run

_LOAD_KEYS = {param.key for param in traffic.PARAMS}
# How many candidates may fail their confirmation before only busy polling is left.
_CONFIRMATIONS = 4
# A winner that fails its confirmation gets another chance with its wait cut to this.
_RETREAT = 0.85


def _candidates(plan: Plan) -> list[list[Point]]:
    """The points, grouped by all but their load."""
    groups: dict[str, list[Point]] = {}
    for point in plan.points:
        groups.setdefault(str([v for k, v in point.items() if k not in _LOAD_KEYS]), []).append(
            point
        )
    return list(groups.values())


def _is_searched(plan: Plan, point: Point) -> bool:
    return knob(point) not in ("", *plan.settings)


class _Search:
    def __init__(self, run: Run) -> None:
        self.run, first = run, run.plan.points[0]
        self.goal = Objectives(first.seconds("max_latency") * 1e6, first.ratio("max_loss"))
        self.cost_column = COSTS[first.text("minimise")]
        self.candidates = _candidates(run.plan)
        self.busy = next(points for points in self.candidates if points[0]["policy"] == baseline())

    def cost(self, outcome: Candidate) -> float:
        cost = outcome.mean(self.cost_column)
        return math.inf if cost is None else cost

    def _check_readable(self, busy: Candidate) -> None:
        for trial in (trial for trials in busy.trials.values() for trial in trials):
            for column in (self.cost_column, *([LATENCY] if trial.number("received") else [])):
                if trial.number(column) is None:
                    why = trial.absent.get(column, "no probe measures it")
                    raise LabError(
                        f"this lab cannot measure {column}: {why}",
                        "`pollbench doctor` says what it can measure; CPU is always there.",
                    )

    def explore(self) -> list[Candidate]:
        tried = [objectives.try_once(self.run, self.busy)]
        self._check_readable(tried[0])
        for points in self.candidates:
            first = points[0]
            if _is_searched(self.run.plan, first):
                start_s = objectives.first_wait_s(first, self.goal, first.number("percentile"))
                steps = first.integer("search_steps")
                tried += objectives.search_wait(self.run, points, self.goal, start_s, steps)
            elif points is not self.busy:
                tried.append(objectives.try_once(self.run, points))
        return [outcome for outcome in tried if outcome.measured]

    def confirm(self, points: Sequence[Point]) -> tuple[Candidate, Candidate]:
        """Fresh trials of these points, interleaved with those of busy polling."""
        trials: dict[Point, list[Trial]] = {point: [] for point in (*points, *self.busy)}
        for point, repeat in self.run.interleaved(list(trials)):
            if (trial := self.run.trial(point, repeat)).valid:
                trials[point].append(trial)
        ours, busy = (
            Candidate({p: trials[p] for p in own}, self.run) for own in (points, self.busy)
        )
        return ours, busy

    def _saving(self, outcome: Candidate, busy: Candidate) -> Row:
        def over_the_loads(of: Candidate) -> stored.Repeats:
            figures = [figure for load in of.loads if (figure := load.figure(self.cost_column))]
            costs = [figure.by_repeat for figure in figures]
            whole = set.intersection(*map(set, costs)) if len(costs) == len(of.trials) else ()
            rows: list[Row] = [
                {"repeat": n, self.cost_column: fmean(each[n] for each in costs)} for n in whole
            ]
            return stored.Repeats({}, rows)

        ratio = over_the_loads(outcome).ratio(over_the_loads(busy), self.cost_column)
        if not ratio:
            return {}
        cost = self.cost(busy)
        ends = {"saving_ci_low": ratio.high, "saving_ci_high": ratio.low}
        bounds = {name: None if end is None else cost * (1 - end) for name, end in ends.items()}
        return {"busy_cost": cost, "saving": cost - self.cost(outcome), **bounds}

    def record(self, outcome: Candidate, stage: str, extra: Row) -> None:
        point = outcome.point
        keys = ["policy", knob(point), *self.run.plan.swept]
        keys += ["latency_percentile"] if point["latency_percentile"] != 50 else []
        keys += ["threads"] if point.has("policy", Trait.SHARES_QUEUES) else []
        settings: Row = {
            key: point[key]
            for key in keys
            if key and key not in _LOAD_KEYS and point[key] is not None
        }
        budgets = [met for load in outcome.loads if (met := load.budget_met) is not None]
        self.run.results.append(
            settings
            | {
                "stage": stage,
                "settings": " ".join(f"{key}={value}" for key, value in settings.items()),
                "n": min(len(load.rows) for load in outcome.loads),
                self.cost_column: outcome.mean(self.cost_column),
                LATENCY: outcome.worst(LATENCY),
                "loss_ratio": outcome.worst("loss_ratio"),
                "budget_met": all(budgets) if budgets else None,
                "miss": self.goal.missed_by(outcome),
                "meets": self.goal.missed_by(outcome) <= 1,
            }
            | extra
        )

    def settle(self, tried: Sequence[Candidate]) -> None:
        """Confirm candidates, cheapest first, until one holds."""
        met = [outcome for outcome in tried if self.goal.missed_by(outcome) <= 1]
        # One unlucky trial must not be the only word against the closest.
        ranked = sorted(met, key=self.cost) or [min(tried, key=self.goal.missed_by)]
        queue = [list(outcome.trials) for outcome in ranked]
        if met and _is_searched(self.run.plan, queue[0][0]):
            queue.insert(
                1, objectives.with_wait(queue[0], _RETREAT * objectives.wait_s(queue[0][0]))
            )
        for points in dict.fromkeys(map(tuple, (*queue[:_CONFIRMATIONS], self.busy))):
            outcome, busy = self.confirm(points)
            if outcome.measured:
                self.record(outcome, "confirm", self._saving(outcome, busy))
            if self.goal.missed_by(outcome) <= 1:
                return


class Tune(Scenario):
    """The policy and settings that meet latency and loss objectives at the least cost."""

    name = "tune"
    defaults = {"threads": 1, "duration": "500ms", "repeats": 5}
    parameters = (
        Param("max_latency", Time("1us", "1s"), None, "the objective for latency", "run"),
        Param("percentile", Number(50, 99.999), 50, "the percentile that it is for", "run"),
        Param("max_loss", Percentage(), "0.1%", "the objective for loss", "run"),
        Param("minimise", Choice(*COSTS), "cpu", "the cost", "run"),
        Param("search_steps", Count(1, 20), 5, "most values tried for a policy's wait", "run"),
        objectives.STAGE,
    )
    independent_keys = ()

    def defaults_for(self, lab: Lab, given: Settings) -> Mapping[str, object]:
        return {
            **self.defaults,
            "policy": objectives.usable_policies(lab, given),
            "latency_percentile": given.get("percentile", [50]),
        }

    def plan(self, lab: Lab, given: Mapping[str, object]) -> Plan:
        plan = super().plan(lab, given)
        first = plan.points[0]
        if first["max_latency"] is None:
            raise InputError("there is no objective for latency", "Add one: --latency 100us.")
        if any(point["policy"] is None for point in plan.points):
            raise InputError("this DUT takes no policy", "Tune dataplane, testpmd or command.")
        if any(point["rate"] == "max" for point in plan.points):
            raise InputError("a saturated DUT never waits", "Give the rate that you expect.")
        if baseline() in plan.settings["policy"]:
            return plan
        return super().plan(lab, {**given, "policy": [baseline(), *plan.settings["policy"]]})

    def estimate_s(self, plan: Plan) -> Sequence[float]:
        candidates = _candidates(plan)
        steps = plan.points[0].integer("search_steps")
        tries = sum(steps if _is_searched(plan, points[0]) else 1 for points in candidates)
        return plan.sweep_s()[:1] * (len(candidates[0]) * (tries + 2 * plan.repeats))

    def measure(self, bench: Bench, point: Point, seed: int) -> Readings:
        return objectives.add_latency(bench.measure(point, seed), point.number("percentile"))

    def run(self, run: Run) -> None:
        search = _Search(run)
        tried = search.explore()
        for outcome in tried:
            search.record(outcome, "search", {})
        if tried:
            search.settle(tried)
        if not any(row["stage"] == "confirm" for row in run.results):
            run.failures.append("no setting has valid trials at every load")

    def conclude(self, result: Result) -> Findings:
        return tune_findings(result)
