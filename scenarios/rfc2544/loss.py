"""Section 26.3: the frame loss rate, from line rate down to two clean trials in a row."""

import math
from typing import TYPE_CHECKING

from pollbench.analysis.store.records import Findings
from pollbench.analysis.views import Plot
from pollbench.scenarios.rfc2544 import profiles
from pollbench.scenarios.rfc2544.base import Test, fail, overhead_s, row_of
from pollbench.scenarios.rfc2544.tables import mean_of, phase_points, table
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.search.loads import at_rate
from pollbench.testbed.search.throughput import ceiling_pps, line_rate_pps

if TYPE_CHECKING:
    from pollbench.analysis.result import Result
    from pollbench.testbed.trials.runner import Run


def _shares(point: Point) -> list[float]:
    step = point.ratio("step")
    return [1 - number * step for number in range(math.ceil(round(1 / step, 9)))]


def _at_share(run: "Run", point: Point, share: float, frame_bytes: float | None = None) -> Point:
    top_percent = 100 * ceiling_pps(run.lab, point) / line_rate_pps(run.lab, point, frame_bytes)
    return point.replace(phase="loss", rate=f"{min(top_percent, 100) * share:.5g}%")


def _descend(run: "Run", point: Point, repeat: int) -> None:
    clean, measured, shares = 0, False, _shares(point)
    frame_bytes = None
    for share in shares:
        loaded = _at_share(run, point, share)
        if point["pcap"]:
            trial = run.trial(at_rate(loaded, ceiling_pps(run.lab, point) * share), repeat)
            # Its share of line rate is known only once its frames have been sent.
            frame_bytes = frame_bytes or trial.number("mean_frame_bytes")
            loaded = _at_share(run, point, share, frame_bytes)
        else:
            trial = run.trial(loaded, repeat)
        if trial.invalid_reason:
            if trial.values.get("failed") or (share == shares[-1] and not measured):
                fail(run, loaded, "loss", repeat, trial.invalid_reason)
                return
            clean = 0
            run.results.append(row_of(loaded, "loss", repeat, note="generator too slow"))
            continue
        figures = {name: trial.number(name) for name in ("offered_pps", "rx_pps", "loss_ratio")}
        run.results.append(row_of(loaded, "loss", repeat, **figures))
        clean, measured = clean + 1 if figures["loss_ratio"] == 0 else 0, True
        if clean == 2:
            return


class Loss(Test):
    name = "loss"
    parameters = profiles.LOSS
    needs_throughput = False

    def run(self, run: "Run") -> None:
        for point, repeat in run.interleaved():
            _descend(run, point, repeat)

    def conclude(self, result: "Result") -> Findings:
        points = phase_points(result, "loss")
        if not points:
            return Findings()
        columns = mean_of(points, "offered_pps", "Offered") | mean_of(points, "loss_ratio")
        return Findings(
            views=[
                table(
                    "loss",
                    "Frame loss",
                    points,
                    "loss_ratio",
                    columns,
                    note="`rate` is of line rate.",
                ),
                Plot(
                    name="loss",
                    title="Frame loss against offered load",
                    table="results",
                    where={"phase": "loss"},
                    x="rate",
                    y=["loss_ratio"],
                    x_range=(0, 100),
                    y_range=(0, 1),
                ),
            ]
        )

    def trials_s(self, point: Point) -> list[float]:
        trials = point.integer("repeats") * (len(_shares(point)) // 2 + 1)
        return [point.seconds("duration") + overhead_s(point)] * trials
