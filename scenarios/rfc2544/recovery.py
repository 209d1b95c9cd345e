"""Section 26.5: how long a DUT goes on losing frames once an overload ends."""

from dataclasses import replace
from typing import TYPE_CHECKING

from pollbench.analysis.store.records import Findings, Readings, Trial
from pollbench.scenarios.rfc2544.base import Test, fail, overhead_s, row_of, trial_of
from pollbench.scenarios.rfc2544.tables import mean_of, phase_points, table
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.search.loads import at_rate
from pollbench.testbed.traffic import Traffic
from pollbench.testbed.trials.bench import Bench

if TYPE_CHECKING:
    from pollbench.analysis.result import Result
    from pollbench.testbed.trials.runner import Run

_OVERLOAD = 1.1
# The time at half the rate, as a share of the overload's.
_WATCHED_SHARE = 0.5
# Loss this late in that time shows no recovery.
_TOO_LATE_SHARE = 0.9


def _halving(traffic: Traffic) -> Traffic:
    assert traffic.rate_pps
    high_pps, step_s = traffic.rate_pps, traffic.duration_s
    end_s = step_s * (1 + _WATCHED_SHARE)
    profile = ((0, high_pps), (step_s, high_pps), (step_s, high_pps / 2), (end_s, high_pps / 2))
    return replace(traffic, pattern="profile", profile=profile, duration_s=end_s)


def _overload_trial(bench: Bench, point: Point, seed: int) -> Readings:
    return trial_of(bench, point, seed, _halving)


def _figures(trial: Trial, step_s: float) -> dict[str, object]:
    last_loss_s = trial.number("gen_last_loss_s")
    if last_loss_s is None:
        return {"note": "the overload lost no frame"}
    if last_loss_s - step_s > step_s * _WATCHED_SHARE * _TOO_LATE_SHARE:
        return {"note": "still losing frames at the end"}
    return {"recovery_us": max(last_loss_s - step_s, 0) * 1e6}


class Recovery(Test):
    name = "recovery"
    feature = "loss_times"

    def run(self, run: "Run") -> None:
        points = list(self.usable(run))
        for point, repeat in run.interleaved(points):
            rate = self.rates[point]
            overload_pps = min(rate.lower_pps * _OVERLOAD, rate.ceiling_pps)
            overloaded = at_rate(point.replace(phase="recovery"), overload_pps)
            trial = run.trial(overloaded, repeat, _overload_trial)
            if trial.invalid_reason:
                fail(run, point, "recovery", repeat, trial.invalid_reason)
                continue
            figures = _figures(trial, point.seconds("duration"))
            run.results.append(
                row_of(
                    point,
                    "recovery",
                    repeat,
                    zero_loss_pps=rate.lower_pps,
                    overload_pps=overload_pps,
                    **figures,
                )
            )

    def conclude(self, result: "Result") -> Findings:
        points = phase_points(result, "recovery")
        if not points:
            return Findings()
        columns = (
            mean_of(points, "zero_loss_pps", "Throughput")
            | mean_of(points, "overload_pps", unit_of="zero_loss_pps")
            | mean_of(points, "recovery_us")
        )
        note = "From the halving of the rate to the sending of the last frame that was lost."
        return Findings(
            views=[table("recovery", "System recovery", points, "recovery_us", columns, note=note)]
        )

    def trials_s(self, point: Point) -> list[float]:
        trial_s = point.seconds("duration") * (1 + _WATCHED_SHARE) + overhead_s(point)
        return [trial_s] * point.integer("repeats")
