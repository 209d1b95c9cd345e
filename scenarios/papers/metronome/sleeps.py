"""Section 3.3: how long a sleep takes, and what it costs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from pollbench.analysis.findings.claims import Observation, PaperClaim, Precondition, above, below
from pollbench.analysis.findings.evidence import Evidence
from pollbench.analysis.store.records import Findings, Readings
from pollbench.analysis.views import Plot
from pollbench.scenarios.framework.experiment import Experiment, Keys
from pollbench.scenarios.framework.scale import Scale
from pollbench.scenarios.papers.metronome.judging import published, values
from pollbench.scenarios.sleep_precision import SleepPrecision, check_service
from pollbench.testbed.agent import files
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.trials.bench import Bench, Checked
from pollbench.testbed.trials.plan import Plan

if TYPE_CHECKING:
    from pollbench.analysis.result import Result
    from pollbench.testbed.trials.runner import Run

# Table 1: the mean time slept by the time asked for, in microseconds.
_PLAIN_US = {1.0: 58.95, 5: 62.45, 10: 67.59, 50: 107.75, 100: 158.26, 200: 258.1}
_HR_SLEEP_US = {1.0: 3.803, 5: 8.642, 10: 14.76, 50: 57.72, 100: 107.89, 200: 208.39}
_SLACK, _SLACK_US = "timer_slack_us", 50
_LEAD_US = {f"{asked:g}us": _PLAIN_US[asked] - _HR_SLEEP_US[asked] for asked in _PLAIN_US}


class Sleeps(Experiment, SleepPrecision):
    """The length and the cost of sleeps of 1 to 200 µs, with each sleep service."""

    name = "sleep-services"
    optional = ("sleep",)

    def settings(self, lab: Lab, scale: Scale) -> Keys:
        return {"duration": scale.pick("10s", "100ms"), "warmup": scale.pick("100ms", "10ms")}

    def check(self, bench: Bench, plan: Plan) -> Checked:
        bench.check_probes(plan.points)
        return check_service(bench, plan.points[0].text("sleep"))

    def run(self, run: "Run") -> None:
        run.sweep()

    def measure(self, bench: Bench, point: Point, seed: int) -> Readings:
        readings = super().measure(bench, point, seed)
        # A program inherits it from the agent that starts it.
        for slack_ns in bench.rig.dut.call(
            files.read_matching, "/proc/self/timerslack_ns"
        ).values():
            readings.values[_SLACK] = int(slack_ns) / 1e3
        return readings

    def conclude(self, result: "Result") -> Findings:
        findings = super().conclude(result)
        lengths = Plot(
            name="sleep-length",
            title="Time slept against the time asked for",
            x="sleep_time",
            y=["sleep_mean_us"],
            x_log=True,
            references=[
                published("nanosleep", "sleep_mean_us", _PLAIN_US),
                published("hr_sleep", "sleep_mean_us", _HR_SLEEP_US),
            ],
        )
        costs = Plot(
            name="sleep-cost",
            title="Cost of a sleep",
            x="sleep_time",
            y=["cpu_per_sleep_us", "package_per_sleep_joules"],
            x_log=True,
            note="The paper plots totals, and prints no values.",
        )
        return replace(findings, views=[lengths, costs])


def _wakes_sooner(service: str, evidence: Evidence) -> Iterator[Observation]:
    evidence.points(Sleeps.name, sleep=service)
    times = values(evidence, Sleeps.name, "sleep_time")
    for time in dict.fromkeys((times[0], times[-1])):
        plain, precise = (
            evidence.point(Sleeps.name, sleep=s, sleep_time=time) for s in ("nanosleep", service)
        )
        lead = evidence.difference(plain, precise, "sleep_mean_us")
        yield above(f"lead of {service} at {time}", lead, 0, "µs", _LEAD_US.get(str(time)))


def _costs_less(what: str, column: str, evidence: Evidence) -> Observation:
    time = values(evidence, Sleeps.name, "sleep_time")[0]
    module, plain = (
        evidence.point(Sleeps.name, sleep=s, sleep_time=time) for s in ("hr_sleep", "nanosleep")
    )
    return below(f"hr_sleep's {what} over nanosleep's", evidence.ratio(module, plain, column), 1)


def _why_another_slack(evidence: Evidence) -> str | None:
    slack_us = evidence.mean(evidence.points(Sleeps.name)[0], _SLACK).mean
    return f"a plain sleep has {slack_us:g} µs of slack here" if slack_us != _SLACK_US else None


EXPERIMENTS = (Sleeps,)
CLAIMS = (
    PaperClaim(
        says="Plain nanosleep wakes later than a precise sleep; hr_sleep also costs less",
        published="1 to 200 µs last 59 to 258 µs with nanosleep, and 3.8 to 208 µs with hr_sleep",
        rule="At the shortest and the longest sleep, plain nanosleep lasts longer than nanosleep "
        "without timer slack, which stands in for hr_sleep, and longer than hr_sleep itself. At "
        "the shortest, hr_sleep takes less CPU time and energy than plain nanosleep.",
        checks=(
            partial(_wakes_sooner, "nanosleep-precise"),
            partial(_wakes_sooner, "hr_sleep"),
            partial(_costs_less, "CPU time", "cpu_per_sleep_us"),
            partial(_costs_less, "energy", "package_per_sleep_joules"),
        ),
        preconditions=(
            Precondition(f"timer slack is Linux's usual {_SLACK_US} µs", _why_another_slack),
        ),
        needs="the hr_sleep module and RAPL, for all of it",
        figure="sleep-length",
    ),
)
