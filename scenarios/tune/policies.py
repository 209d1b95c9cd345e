"""Whether `auto`, told only a latency budget, matches the best hand-tuned policy."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pollbench.analysis import units
from pollbench.analysis.errors import InputError
from pollbench.analysis.findings.summary import headline_table
from pollbench.analysis.result import Result
from pollbench.analysis.statistics import points as stored
from pollbench.analysis.store.records import Findings, Readings
from pollbench.analysis.views import Plot, Row, Table, View
from pollbench.scenarios.framework.base import Scenario
from pollbench.scenarios.tune import objectives
from pollbench.scenarios.tune.objectives import LATENCY, Objectives
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.kinds import Count, Percentage
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.trials.bench import Bench
from pollbench.testbed.trials.plan import Plan, Settings
from pollbench.testbed.trials.runner import Run

# How much more of a core than the best other policy `auto` may use and still count as its equal.
MARGIN_CORES = 0.03
_MODES = {
    "dut_interrupt_share": "Interrupts",
    "dut_sleep_share": "Sleeps",
    "dut_spin_share": "Spinning",
}


def _load(point: Mapping[str, object], keys: Sequence[str]) -> list[object]:
    return [point[key] for key in keys]


def _load_keys(points: Sequence[Mapping[str, object]]) -> list[str]:
    """The keys that vary, and that every policy has."""
    return [
        key
        for key in points[0]
        if key not in ("policy", "stage")
        and None not in (values := {point[key] for point in points})
        and (len(values) > 1 or key == "rate")
    ]


def _objectives(auto: Mapping[str, object]) -> Objectives:
    budget_us = units.parse_seconds(str(auto["latency_budget"])) * 1e6
    return Objectives(budget_us, units.parse_ratio(str(auto["max_loss"])))


def _mean(point: stored.Repeats, column: str) -> float | None:
    estimate = point.estimate(column)
    return estimate.mean if estimate else None


def _meets(point: stored.Repeats, goal: Objectives) -> bool:
    return goal.miss(_mean(point, LATENCY), _mean(point, "loss_ratio")) <= 1


def _judge(auto: stored.Repeats, others: Sequence[stored.Repeats], keys: Sequence[str]) -> Row:
    goal = _objectives(auto.parameters)
    row: Row = {key: auto.parameters[key] for key in (*keys, "latency_budget")}
    row |= {name: _mean(auto, name) for name in (LATENCY, "cpu_cores", *_MODES)}
    row |= {"meets_budget": _meets(auto, goal), "budget_met": auto.budget_met}
    rivals = [point for point in others if point.samples("cpu_cores") and _meets(point, goal)]
    best = min(rivals, key=lambda point: _mean(point, "cpu_cores") or 0, default=None)
    extra = auto.difference(best, "cpu_cores") if best else None
    return row | {
        "best_other": best.label(["policy", "vacation"]) if best else None,
        "best_other_cores": _mean(best, "cpu_cores") if best else None,
        "extra_cores": extra.mean if extra else None,
        "extra_cores_ci_low": extra.low if extra else None,
        "extra_cores_ci_high": extra.high if extra else None,
        "n": len(auto.rows),
    }


def _sentences(rows: Sequence[Row]) -> list[str]:
    met = [row for row in rows if row["meets_budget"]]
    extras = [extra for row in met if isinstance(extra := row["extra_cores"], float)]
    sentences = [f"auto met its budget at {len(met)} of {len(rows)} points."]
    if extras:
        sentences.append(
            f"At {sum(extra <= MARGIN_CORES for extra in extras)} of the {len(extras)} where "
            f"another policy met it too, auto used at most {MARGIN_CORES} of a core more than the "
            f"cheapest; the largest difference was {max(extras):+.3f}."
        )
    return sentences


def _views(
    rows: Sequence[Row], points: Sequence[stored.Repeats], keys: Sequence[str]
) -> list[View]:
    where = {key: key for key in keys} | {"latency_budget": "Budget"}
    comparison = {
        LATENCY: "Latency",
        "meets_budget": "Met",
        "cpu_cores": "CPU",
        "best_other": "Cheapest other",
        "best_other_cores": "Its CPU",
        "n": "n",
    }
    return [
        Table(
            name="auto",
            title="auto against the cheapest other policy that meets the budget",
            rows=objectives.readable(rows, where | comparison),
            note="Means of n trials. Metronome's vacation was tuned for each row, in other trials.",
            headline=True,
        ),
        Plot(
            name="auto-cpu",
            title="CPU of auto, and its excess over the cheapest other policy",
            table="results",
            x="latency_budget",
            y=["cpu_cores", "extra_cores"],
            by=list(keys),
            x_log=True,
        ),
        Table(
            name="auto-modes",
            title="Time that auto spent in each mode",
            rows=objectives.readable(rows, where | _MODES),
        ),
        *(
            Plot(
                name=f"cpu-latency-{rate}".replace("%", "-percent"),
                title=f"CPU against latency at {rate}",
                note="Lower left is better.",
                x=LATENCY,
                y=["cpu_cores"],
                where={"stage": "confirm", "rate": rate},
                by=["policy"],
                style="points",
                x_log=True,
            )
            for rate in dict.fromkeys(row["rate"] for row in rows if row[LATENCY] is not None)
        ),
        replace(headline_table(points), title="Every policy", headline=False),
    ]


class Policies(Scenario):
    """Policy auto against the cheapest of the other four that meets each latency budget."""

    name = "policies"
    defaults = {
        "rate": ["0", "1kpps", "100kpps", "1Mpps"],
        "latency_budget": ["10us", "100us", "300us"],
        "threads": 1,
        "duration": "500ms",
        "repeats": 3,
    }
    parameters = (
        Param("max_loss", Percentage(), "0.1%", "a policy that loses more meets no budget", "run"),
        Param("search_steps", Count(1, 20), 4, "most trials to tune one vacation", "run"),
        objectives.STAGE,
    )
    # That of the budgets, at which every policy's latency is read.
    _percentile = 50.0

    def defaults_for(self, lab: Lab, given: Settings) -> Mapping[str, object]:
        return {**self.defaults, "policy": objectives.usable_policies(lab, given)}

    def plan(self, lab: Lab, given: Mapping[str, object]) -> Plan:
        plan = super().plan(lab, given)
        percentiles = {p["latency_percentile"] for p in plan.points if p["policy"] == "auto"}
        if len(percentiles) != 1:
            raise InputError(
                "this scenario needs policy auto, with one latency_percentile",
                "Add auto to `policy`, and make a run for each percentile.",
            )
        self._percentile = float(str(percentiles.pop()))
        return plan

    def _tuning(self, plan: Plan) -> list[tuple[Point, Point]]:
        """Each Metronome point that has no vacation yet, with each budget's point at its load."""
        keys = _load_keys(plan.points)
        return [
            (point, auto)
            for point in plan.points
            for auto in plan.points
            if (point["policy"], point["vacation"], auto["policy"]) == ("metronome", None, "auto")
            and _load(point, keys) == _load(auto, keys)
        ]

    def estimate_s(self, plan: Plan) -> Sequence[float]:
        tuning = [point for point, _ in self._tuning(plan)]
        extra = len(tuning) * (plan.repeats + plan.points[0].integer("search_steps") - 1)
        sweep_s = plan.sweep_s()
        return sweep_s[:1] * (len(sweep_s) - len(set(tuning)) * plan.repeats + extra)

    def measure(self, bench: Bench, point: Point, seed: int) -> Readings:
        return objectives.add_latency(bench.measure(point, seed), self._percentile)

    def _tuned(self, run: Run, point: Point, goal: Objectives) -> Point:
        start_s = objectives.first_wait_s(point, goal, self._percentile)
        tried = objectives.search_wait(run, [point], goal, start_s, point.integer("search_steps"))
        met = [outcome.point for outcome in tried if goal.missed_by(outcome) <= 1]
        if met:
            return max(met, key=objectives.wait_s)
        return min((outcome.point for outcome in tried), key=objectives.wait_s)

    def run(self, run: Run) -> None:
        tuning = self._tuning(run.plan)
        tuned = [self._tuned(run, point, _objectives(auto)) for point, auto in tuning]
        untuned = {point for point, _ in tuning}
        run.sweep(list(dict.fromkeys([*(p for p in run.plan.points if p not in untuned), *tuned])))

    def conclude(self, result: Result) -> Findings:
        points = [p for p in stored.trial_points(result) if p.parameters["stage"] == "confirm"]
        keys = _load_keys([point.parameters for point in points])
        rows = [
            _judge(
                auto,
                [
                    point
                    for point in points
                    if point.parameters["policy"] != "auto"
                    and _load(point.parameters, keys) == _load(auto.parameters, keys)
                ],
                keys,
            )
            for auto in stored.in_order(points, [*keys, "latency_budget"])
            if auto.parameters["policy"] == "auto" and auto.rows
        ]
        if not rows:
            return Findings(summary=["Policy auto has no valid trial."])
        return Findings(summary=_sentences(rows), results=rows, views=_views(rows, points, keys))
