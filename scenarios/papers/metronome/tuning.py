"""Section 5.1: the vacation target, the long timeout and the number of threads."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from pollbench.analysis.errors import InputError
from pollbench.analysis.findings.claims import Observation, PaperClaim, above, below
from pollbench.analysis.findings.evidence import Evidence
from pollbench.analysis.statistics.points import select, trial_points
from pollbench.analysis.views import Curve, Plot, View
from pollbench.scenarios.framework.experiment import Keys, Sliced
from pollbench.scenarios.papers.fairness import within_capacity
from pollbench.scenarios.papers.metronome import judging
from pollbench.scenarios.papers.metronome.base import POLICIES, Forwarding
from pollbench.scenarios.papers.metronome.judging import rise
from pollbench.scenarios.papers.metronome.model import Model
from pollbench.testbed.lab import Lab

if TYPE_CHECKING:
    from pollbench.analysis.result import Result

# Table 2, at line rate: the mean vacation by its target, in microseconds.
_VACATION_US = {5.0: 11.67, 10: 19.55, 12: 21.99, 15: 26.23, 20: 33.28}
_BOTH_DIRECTIONS_PPS = 2 * 11.61e6
_NO_VALUES = "The paper plots these, and prints no values."
_MODEL_INPUTS = (
    "dut_threads",
    "dut_vacation_us",
    "dut_long_timeout_us",
    "dut_sleep_overshoot_us",
    "vacation_mean_us",
    "busy_period_mean_us",
)


def _modelled_vacations(result: "Result") -> list[Curve]:
    """At the top rate, from the load and the lateness of a sleep that each point measured."""
    means_us, longest_us = {}, {}
    for point in select(trial_points(result), rate=judging.asked(result, "rate")[-1]):
        means = [e.mean for column in _MODEL_INPUTS if (e := point.estimate(column))]
        if len(means) == len(_MODEL_INPUTS):
            threads, target_us, long_us, late_us, vacation_us, busy_us = means
            # The user's own timeouts may be outside the model.
            with suppress(InputError):
                model = Model(threads, target_us, long_us, overshoot_us=late_us)
                rho = busy_us / (busy_us + vacation_us)
                means_us[target_us] = model.mean_vacation_us(rho)
                longest_us[target_us] = model.longest_vacation_us(rho)
    curves = {"model, mean": means_us, "model, longest": longest_us}
    return [Curve(label=name, x=list(us), y=list(us.values())) for name, us in curves.items()]


class VacationTarget(Forwarding):
    """Vacation, CPU, latency and loss against the vacation target."""

    name = "vacation-target"
    columns = ("vacation_mean_us", "busy_period_mean_us", *Forwarding.columns)

    def variations(self, lab: Lab) -> Sequence[Keys]:
        targets_us = self.scale.pick(list(_VACATION_US), [5.0, 10, 20])
        return [
            {
                "vacation": [self.scale.time(f"{us:g}us") for us in targets_us],
                "rate": self.scale.pick(self.rates(0.5, 1), self.rates(1)),
            }
        ]

    def views(self, result: "Result") -> Iterator[View]:
        factor = judging.recorded(result, "time_factor")
        scaled = {target: factor * us for target, us in _VACATION_US.items()}
        label = "published" if factor == 1 else f"published, times {factor:g}"
        yield Plot(
            name=self.name,
            title="What the vacation target buys",
            x="vacation",
            y=["vacation_mean_us", "cpu_cores", "latency_p50_us", "loss_ratio"],
            references=[
                judging.published(label, "vacation_mean_us", scaled, factor),
                *_modelled_vacations(result),
            ],
            note="The published values and the model are those of the top rate.",
        )


class LongTimeout(Forwarding):
    """Failed lock attempts and CPU against the backup threads' timeout."""

    name = "long-timeout"
    columns = ("failed_lock_share", *Forwarding.columns)
    quick_repeats = 3

    def variations(self, lab: Lab) -> Sequence[Keys]:
        timeouts_us = self.scale.pick(range(100, 701, 100), range(100, 701, 300))
        return [{"long_timeout": [self.scale.time(f"{us}us") for us in timeouts_us]}]

    def views(self, result: "Result") -> Iterator[View]:
        yield Plot(
            name=self.name,
            title="Failed lock attempts and CPU against the long timeout",
            x="long_timeout",
            y=["failed_lock_share", "cpu_cores"],
            note=_NO_VALUES,
        )


class ThreadCount(Forwarding):
    """Failed lock attempts, CPU and latency against the number of threads."""

    name = "thread-count"
    columns = LongTimeout.columns
    quick_repeats = 3

    def variations(self, lab: Lab) -> Sequence[Keys]:
        published = {"threads": [2, 3, 4, 5, 6], "rate": self.rates(0.1, 1)}
        return [self.scale.pick(published, {"threads": [2, 4, 6]})]

    def views(self, result: "Result") -> Iterator[View]:
        yield Plot(
            name=self.name,
            title="Failed lock attempts, CPU and latency against the number of threads",
            x="threads",
            y=["failed_lock_share", "cpu_cores", "latency_p50_us"],
            note=_NO_VALUES,
        )


class BothDirections(Forwarding, Sliced):
    """The top rate in both directions at once, under busy polling and Metronome."""

    name = "both-directions"
    columns = ("rx_pps", "cpu_cores")
    quick_repeats = 3

    def variations(self, lab: Lab) -> Sequence[Keys]:
        keys: Keys = {"threads": self.saturating_threads(lab)}
        if lab.cabled and len(lab.dut.cores) >= 6:
            keys = {"threads": 6, "split_ports": "on"}
        return [{**keys, "policy": POLICIES, "directions": 2, "rate": "max"}]

    def views(self, result: "Result") -> Iterator[View]:
        both = dict.fromkeys(POLICIES, _BOTH_DIRECTIONS_PPS)
        yield Plot(
            name=self.name,
            title="Top rate of both directions together",
            x="policy",
            y=["rx_pps"],
            style="bars",
            references=[judging.published_bars("published", "rx_pps", both)],
        )


def _keeps_both_directions(evidence: Evidence) -> Observation:
    ratio = judging.over_busy(evidence, BothDirections.name, "rx_pps")
    return above("top rate in both directions, over busy polling's", ratio, 0.9, "%", 1)


def _target_trades_cpu_for_latency(evidence: Evidence) -> Iterator[Observation]:
    change = partial(rise, evidence, VacationTarget.name, "vacation")
    span, vacation = change("vacation_mean_us")
    factor = judging.recorded(evidence.result.part(VacationTarget.name), "time_factor")
    published_us = factor * (_VACATION_US[20] - _VACATION_US[5])
    yield above(f"{span}, change in vacation", vacation, 0, "µs", published_us)
    yield below("in CPU", change("cpu_cores")[1], 0, "cores")
    yield above("in median latency", change("latency_p50_us")[1], 0, "µs")


def _short_targets_lose_nothing(evidence: Evidence) -> Iterator[Observation]:
    name = VacationTarget.name
    rate = judging.rates(evidence, name)[-1]
    for target in judging.values(evidence, name, "vacation")[:2]:
        point = evidence.point(name, rate=rate, vacation=target)
        yield judging.lossless(evidence, f"loss at {target}", point)


def _long_timeout_saves_attempts(evidence: Evidence) -> Iterator[Observation]:
    change = partial(rise, evidence, LongTimeout.name, "long_timeout")
    span, failed = change("failed_lock_share")
    yield below(f"{span}, change in failed attempts", failed, 0, "%")
    yield below("in CPU", change("cpu_cores")[1], 0, "cores")


def _threads_cost_attempts(evidence: Evidence) -> Iterator[Observation]:
    change = partial(rise, evidence, ThreadCount.name, "threads")
    span, failed = change("failed_lock_share")
    yield above(f"{span}, change in failed attempts", failed, 0, "%")
    yield above("in median latency", change("latency_p50_us")[1], 0, "µs")


EXPERIMENTS = (VacationTarget, BothDirections, LongTimeout, ThreadCount)
CLAIMS = (
    PaperClaim(
        says="A longer vacation target saves CPU and adds latency; a short one loses nothing",
        published="targets of 5 to 20 µs give 11.7 to 33.3 µs; no loss at 14.88 Mpps up to 10 µs",
        rule="At the top rate, from the shortest target to the longest, the mean vacation and "
        "the median latency rise and CPU falls. The two shortest targets lose under 0.1 % on the "
        "paper's ring. The published rise is scaled as the targets are.",
        checks=(_target_trades_cpu_for_latency, _short_targets_lose_nothing),
        preconditions=(within_capacity(VacationTarget.name),),
        context=(_keeps_both_directions,),
        figure=VacationTarget.name,
    ),
    PaperClaim(
        says="A longer backup timeout saves lock attempts and CPU; more threads cost attempts and "
        "latency",
        published="most of the gain comes by 500 µs; failed attempts rise linearly with threads",
        rule="At the top rate, from the shortest long timeout to the longest, the share of failed "
        "lock attempts and CPU fall. From the fewest threads to the most, that share and the "
        "median latency rise.",
        checks=(
            _long_timeout_saves_attempts,
            judging.on_own_cpus(ThreadCount.name, _threads_cost_attempts),
        ),
        preconditions=(judging.a_cpu_each(LongTimeout.name),),
        context=(judging.on_shared_cpus(ThreadCount.name, _threads_cost_attempts),),
        needs="3 DUT cores, and 6 for all of it",
        figure=LongTimeout.name,
    ),
)
