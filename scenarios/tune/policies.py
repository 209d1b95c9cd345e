"""Whether `auto`, told only a latency budget, matches the best hand-tuned policy."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pollbench.analysis import units
from pollbench.analysis.columns import interval_columns
from pollbench.analysis.errors import InputError
from pollbench.analysis.findings.summary import headline_table
from pollbench.analysis.result import Result
from pollbench.analysis.statistics import points as stored
from pollbench.analysis.store.records import Findings, Readings
from pollbench.analysis.views import Curve, Plot, Row, Table, View
from pollbench.scenarios.framework.base import Scenario
from pollbench.scenarios.tune import limit, objectives
from pollbench.scenarios.tune.objectives import LATENCY, Objectives, knob
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.kinds import Count, Percentage
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.trials.bench import Bench
from pollbench.testbed.trials.plan import Plan, Settings
from pollbench.testbed.trials.runner import Run

# How much more of a core than the best other policy `auto` may use and still count as its equal.
MARGIN_CORES = 0.03
_KNOBS = ("vacation", "max_sleep")
_LIMIT_STEPS = 60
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


def _at_load(
    points: Sequence[stored.Repeats], of: Mapping[str, object], keys: Sequence[str]
) -> list[stored.Repeats]:
    return [point for point in points if _load(point.parameters, keys) == _load(of, keys)]


def _least_cores(
    points: Sequence[stored.Repeats], auto: Row, keys: Sequence[str], budgets_us: Sequence[float]
) -> list[float]:
    """Empty where the trials do not show the costs, or the load has no simple shape."""
    costs, load = limit.costs_of(points), limit.load_of(_at_load(points, auto, keys))
    percentile = float(str(auto["latency_percentile"]))
    if costs is None or load is None:
        return []
    return [limit.least_cores(costs, load, us / 1e6, percentile) for us in budgets_us]


def _judge(auto: stored.Repeats, points: Sequence[stored.Repeats], keys: Sequence[str]) -> Row:
    goal = _objectives(auto.parameters)
    others = [
        p for p in _at_load(points, auto.parameters, keys) if p.parameters["policy"] != "auto"
    ]
    least = _least_cores(points, auto.parameters, keys, [goal.latency_us])
    row: Row = {key: auto.parameters[key] for key in (*keys, "latency_budget")}
    row |= {name: _mean(auto, name) for name in (LATENCY, "cpu_cores", *_MODES)}
    row |= {"meets_budget": _meets(auto, goal), "budget_met": auto.budget_met}
    rivals = [point for point in others if point.samples("cpu_cores") and _meets(point, goal)]
    best = min(rivals, key=lambda point: _mean(point, "cpu_cores") or 0, default=None)
    extra = auto.difference(best, "cpu_cores") if best else None
    return row | {
        "best_other": best.label(["policy", *_KNOBS]) if best else None,
        "best_other_cores": _mean(best, "cpu_cores") if best else None,
        **interval_columns("extra_cores", extra),
        "limit_cores": least[0] if least else None,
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


def _fronts(points: Sequence[stored.Repeats], keys: Sequence[str]) -> Iterator[Plot]:
    autos = [p for p in stored.in_order(points, keys) if p.parameters["policy"] == "auto"]
    loads = {tuple(_load(p.parameters, keys)): p.parameters for p in autos if p.samples(LATENCY)}
    for values, auto in loads.items():
        seen_us = [us for p in _at_load(points, auto, keys) if (us := _mean(p, LATENCY))]
        low_us, span = min(seen_us), 1.2 * max(seen_us) / min(seen_us)
        budgets_us = [low_us * span ** (step / _LIMIT_STEPS) for step in range(_LIMIT_STEPS + 1)]
        least = _least_cores(points, auto, keys, budgets_us)
        curve = Curve(label="Least possible", x=budgets_us, y=least, source="limit")
        name = "-".join(map(str, values)).replace("%", "-percent")
        yield Plot(
            name="cpu-latency-" + re.sub(r"[^\w.-]", "_", name),
            title=f"CPU against latency at {stored.label({key: auto[key] for key in keys})}",
            note=f"Lower left is better. Latency is at percentile {auto['latency_percentile']}, "
            "and a line joins the settings of one policy.",
            x=LATENCY,
            y=["cpu_cores"],
            where={"stage": "confirm", **{key: auto[key] for key in keys}},
            by=["policy"],
            x_log=True,
            y_log=True,
            references=[curve] if least else [],
        )


def _views(
    rows: Sequence[Row], points: Sequence[stored.Repeats], keys: Sequence[str]
) -> list[View]:
    where = {key: key for key in keys} | {"latency_budget": "Budget"}
    comparison = {
        LATENCY: "Latency",
        "meets_budget": "Met",
        "cpu_cores": "CPU",
        "limit_cores": "Limit",
        "best_other": "Cheapest other",
        "best_other_cores": "Its CPU",
        "n": "n",
    }
    return [
        Table(
            name="auto",
            title="auto against the cheapest other policy that meets the budget",
            rows=objectives.readable(rows, where | comparison),
            note="Means of n trials. The other policies' waits were tuned for each row, in other "
            "trials. The limit is the least CPU that any policy could take, by this host's costs.",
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
        *_fronts(points, keys),
        replace(headline_table(points), title="Every policy", headline=False),
    ]


class Policies(Scenario):
    """Policy auto against the cheapest rival that meets each latency budget, and the limit."""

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
        Param("search_steps", Count(1, 20), 4, "most trials to tune one wait", "run"),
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
        """Each point whose wait the user left open, with each budget's point at its load."""
        keys = _load_keys(plan.points)
        return [
            (point, auto)
            for point in plan.points
            if knob(point) not in ("", *plan.settings)
            and not point.has("policy", Trait.KEEPS_BUDGET)
            for auto in plan.points
            if auto["policy"] == "auto" and _load(point, keys) == _load(auto, keys)
        ]

    def _as_given(self, plan: Plan) -> list[Point]:
        """A policy's own default is a setting that people run. Metronome has none."""
        untuned = {point for point, _ in self._tuning(plan) if point[knob(point)] is None}
        return [point for point in plan.points if point not in untuned]

    def estimate_s(self, plan: Plan) -> Sequence[float]:
        each = plan.repeats + plan.points[0].integer("search_steps") - 1
        trials = len(self._as_given(plan)) * plan.repeats + len(self._tuning(plan)) * each
        return plan.sweep_s()[:1] * trials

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
        run.sweep(list(dict.fromkeys([*self._as_given(run.plan), *tuned])))

    def conclude(self, result: Result) -> Findings:
        points = [p for p in stored.trial_points(result) if p.parameters["stage"] == "confirm"]
        keys = _load_keys([point.parameters for point in points])
        rows = [
            _judge(auto, points, keys)
            for auto in stored.in_order(points, [*keys, "latency_budget"])
            if auto.parameters["policy"] == "auto" and auto.rows
        ]
        if not rows:
            return Findings(summary=["Policy auto has no valid trial."])
        summary, views = _sentences(rows), _views(rows, points, keys)
        return Findings(summary=summary, results=rows, views=views, answer=" ".join(summary))
