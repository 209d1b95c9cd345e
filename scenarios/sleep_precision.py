"""Table 1 and Figure 2 of Faltelli et al.'s Metronome, with the slack-free nanosleep added."""

import itertools
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pollbench.analysis.errors import InputError
from pollbench.analysis.store.records import Findings, Readings
from pollbench.scenarios.framework.base import Scenario
from pollbench.scenarios.framework.optional import OptionalValues
from pollbench.testbed.duts.talking import TalkingDut
from pollbench.testbed.hosts.process import Command, Process
from pollbench.testbed.hosts.rig import program
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.kinds import Time
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.parameters.table import common
from pollbench.testbed.trials.bench import Bench, Checked
from pollbench.testbed.trials.plan import Plan, read_settings

if TYPE_CHECKING:
    from pollbench.analysis.result import Result
    from pollbench.testbed.trials.runner import Run

SERVICES = ("nanosleep", "nanosleep-precise", "hr_sleep")
_SLEEP_TIME = Param("sleep_time", Time("1us", "100ms"), "10us", "the time asked for")
_RUN_KEYS = ("repeats", "retries", "seed", "duration", "warmup")
_KEYS = ("sleep", "sleep_time", *_RUN_KEYS, "governor", "frequency", "cstates", "turbo")
_COLUMNS = ("sleep_mean_us", "sleep_p99_us", "cpu_per_sleep_us")


def _start(bench: Bench, point: Point) -> Process:
    host = bench.rig.dut
    argv = [
        program(host, "sleep"),
        f"--sleep={point['sleep']}",
        _SLEEP_TIME.kind.option("sleep", point["sleep_time"]),
    ]
    return host.start("sleep benchmark", Command(argv, cpus=host.node.cores[:1]))


def check_service(bench: Bench, service: str) -> Checked:
    """Raises LabError if the DUT's host cannot sleep that way."""
    with _start(bench, Point(SleepPrecision.params(), {"sleep": service})) as process:
        TalkingDut(bench.rig, process, (), {})
    checked = Checked()
    checked.add_program(bench.rig.dut, program(bench.rig.dut, "sleep"))
    return checked


def _add_columns(readings: Readings, point: Point) -> None:
    durations, why = readings.histograms.get("sleep"), "no sleep ended in the window"
    mean_ns = durations.mean_ns if durations else None
    p99_ns = durations.percentile_ns(99) if durations else None
    if mean_ns is None or p99_ns is None:
        readings.invalid.append(why)
        return
    mean_us = mean_ns / 1e3
    cpu_us = readings.values["cpu_per_sleep_us"] = readings.values.pop("dut_cpu_per_sleep_us")
    readings.values |= {
        "sleep_mean_us": mean_us,
        "sleep_p99_us": p99_ns / 1e3,
        "overshoot_us": mean_us - point.seconds("sleep_time") * 1e6,
        "cpu_cores": float(cpu_us or 0) / mean_us,
    }
    watts = readings.number("package_watts")
    why = readings.absent.get("package_watts", "the package's power is not measured")
    readings.set("package_per_sleep_joules", None if watts is None else watts * mean_us / 1e6, why)


class SleepPrecision(Scenario):
    """What a short sleep really takes and costs, with each of the three sleep services."""

    name = "sleep-precision"
    needs = "the hr_sleep module for that service, and RAPL for energy"
    defaults = {
        "sleep": SERVICES,
        "sleep_time": ["1us", "5us", "10us", "50us", "100us", "200us"],
        "duration": "500ms",
        "warmup": "50ms",
    }
    independent_keys = ("sleep_time",)

    def __init__(self) -> None:
        self._services = OptionalValues("sleep")

    @classmethod
    def params(cls) -> dict[str, Param]:
        """There is no traffic and no DUT, so their keys are null."""
        params = common()[0]
        own = {"sleep": replace(params["sleep"], when={}), "sleep_time": _SLEEP_TIME}
        never = {"sleep": ()}
        return {
            k: p if k in _KEYS else replace(p, when=never, also=()) for k, p in params.items()
        } | own

    def plan(self, lab: Lab, given: Mapping[str, object]) -> Plan:
        params = self.params()
        settings = read_settings(params, {**self.defaults, **given})
        if unused := [key for key in given if key not in _KEYS]:
            raise InputError(f"{self.name} has no use for {unused[0]}", f"Set {', '.join(_KEYS)}.")
        self._services.insist(given)
        rows = itertools.product(*settings.values())
        points = tuple(Point(params, dict(zip(settings, row, strict=True))) for row in rows)
        if any(point.seconds("duration") < 10 * point.seconds("sleep_time") for point in points):
            raise InputError("duration is less than ten sleeps", "Raise it, or lower sleep_time.")
        return Plan(settings, points)

    def estimate_s(self, plan: Plan) -> Sequence[float]:
        return plan.repeats * [p.seconds("warmup") + p.seconds("duration") for p in plan.points]

    def check(self, bench: Bench, plan: Plan) -> Checked:
        bench.check_probes(plan.points)
        return self._services.check(bench, plan, lambda p: check_service(bench, p[0].text("sleep")))

    def run(self, run: "Run") -> None:
        run.sweep(self._services.runnable(run))

    def measure(self, bench: Bench, point: Point, seed: int) -> Readings:
        with _start(bench, point) as process:
            sleeper = TalkingDut(bench.rig, process, bench.rig.dut.node.cores[:1], {})
            with bench.watching(point, sleeper) as meters:
                time.sleep(point.seconds("warmup"))
                meters.mark()
                time.sleep(point.seconds("duration"))
                meters.stop()
                readings = meters.read()
        _add_columns(readings, point)
        return readings

    def conclude(self, result: "Result") -> Findings:
        from pollbench.analysis.columns import digits
        from pollbench.analysis.findings import summary
        from pollbench.analysis.statistics.points import trial_points
        from pollbench.analysis.views import HistogramPlot, Plot

        points = trial_points(result)
        energy = ["package_per_sleep_joules"] * any(p.samples("package_watts") for p in points)
        sentences = []
        for service in SERVICES:
            own = [point for point in points if point.parameters["sleep"] == service and point.rows]
            if own:
                late, cost = (
                    [estimate.mean for point in own if (estimate := point.estimate(column))]
                    for column in ("overshoot_us", "cpu_per_sleep_us")
                )
                sentences.append(
                    f"{service} wakes {digits(min(late))} to {digits(max(late))} µs late on "
                    f"average, and a sleep takes {digits(min(cost))} to {digits(max(cost))} µs "
                    "of CPU."
                )
        shortest = points[0].parameters["sleep_time"]
        return Findings(
            summary=sentences or ["No trial was valid, so there is no finding."],
            results=[summary.summary_row(p, [*_COLUMNS, "overshoot_us", *energy]) for p in points],
            views=[
                summary.headline_table(points, [*_COLUMNS, *energy]),
                Plot(name="sleep", title="Time slept", x="sleep_time", y=list(_COLUMNS[:2])),
                Plot(
                    name="cost", title="Cost of a sleep", x="sleep_time", y=[_COLUMNS[2], *energy]
                ),
                HistogramPlot(
                    name="sleep-tail",
                    title=f"Time slept when {shortest} is asked for",
                    histogram="sleep",
                    where={"sleep_time": shortest},
                ),
            ],
        )
