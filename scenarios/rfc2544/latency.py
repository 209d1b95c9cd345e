"""Section 26.2: latency at the throughput rate."""

from typing import TYPE_CHECKING

from pollbench.analysis.store.records import Findings
from pollbench.analysis.views import HistogramPlot, Plot
from pollbench.scenarios.rfc2544 import profiles
from pollbench.scenarios.rfc2544.base import Test, fail, overhead_s, row_of
from pollbench.scenarios.rfc2544.tables import mean_of, naming_keys, phase_points, table
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.search.loads import at_rate

if TYPE_CHECKING:
    from pollbench.analysis.result import Result
    from pollbench.testbed.trials.runner import Run

_FIGURES = ("latency_mean_us", "latency_p50_us", "latency_p99_us", "latency_max_us")
_COPIED = (*_FIGURES, "rate_pps", "loss_ratio", "cpu_cores", "timestamp_method")


class Latency(Test):
    name = "latency"
    parameters = profiles.LATENCY

    def run(self, run: "Run") -> None:
        points = list(self.usable(run))
        reasons: dict[Point, str | None] = {}
        for point, repeat in run.interleaved(points, run.plan.points[0].integer("latency_repeats")):
            timed = point.replace(phase="latency", duration=point["latency_duration"])
            trial = run.trial(at_rate(timed, self.rates[point].lower_pps), repeat)
            reasons[point] = trial.invalid_reason if reasons.get(point, "unset") else None
            if trial.valid:
                figures = {name: trial.values.get(name) for name in _COPIED}
                note = trial.absent.get("latency_mean_us")
                run.results.append(row_of(point, "latency", repeat, **figures, note=note))
        for point, reason in reasons.items():
            if reason:
                fail(run, point, "latency", 0, reason)

    def conclude(self, result: "Result") -> Findings:
        points = phase_points(result, "latency")
        if not points:
            return Findings()
        columns = mean_of(points, "rate_pps", "Rate")
        for name, heading in zip(_FIGURES, ("Mean", "p50", "p99", "Max"), strict=True):
            columns |= mean_of(points, name, heading)
        methods = {str(m) for p in points for row in p.rows if (m := row.get("timestamp_method"))}
        note = f"Timestamps: {'; '.join(sorted(methods))}." if methods else ""
        where = {"phase": "latency"}
        return Findings(
            views=[
                table(
                    "latency",
                    "Latency at the throughput rate",
                    points,
                    _FIGURES[0],
                    columns,
                    note=note,
                ),
                Plot(
                    name="latency",
                    title="Latency at the throughput rate by frame size",
                    table="results",
                    where=dict(where),
                    x="size",
                    y=["latency_mean_us", "latency_p99_us"],
                ),
                HistogramPlot(
                    name="latency-tail",
                    title="Latency tail at the throughput rate",
                    histogram="latency",
                    where=dict(where),
                    by=naming_keys(points),
                ),
            ]
        )

    def trials_s(self, point: Point) -> list[float]:
        trial_s = point.seconds("latency_duration") + overhead_s(point)
        return [trial_s] * point.integer("latency_repeats")
