"""Fits a paper's rates and times to a lab: as published, or scaled to what the lab measures."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from pollbench.analysis.columns import digits, rounded
from pollbench.analysis.errors import LabError
from pollbench.analysis.statistics.points import label
from pollbench.analysis.units import parse_seconds
from pollbench.scenarios.framework.base import Scenario
from pollbench.scenarios.sleep_precision import SleepPrecision
from pollbench.testbed.duts.table import DUTS
from pollbench.testbed.parameters.traits import Trait

T = TypeVar("T")
# Runs a scenario with these settings, and gives the median of each of these columns.
Calibrate = Callable[[Scenario, Mapping[str, object], tuple[str, ...]], list[float]]

# In Faltelli et al.'s Table 1, hr_sleep takes 14.76 us over a sleep of 10 us.
_PUBLISHED_SLEEP_COST_US = 4.76
# Before any host is contacted, a plan is made with this.
_ASSUMED_PPS = 1e6
_LEAST_PPS = 10
_SHORT = {"duration": "300ms", "warmup": "100ms", "repeats": 3}


def _peak_pps(calibrate: Calibrate, keys: Mapping[str, object]) -> float:
    def passed(rate: str, *columns: str) -> list[float]:
        return calibrate(Scenario(), {**_SHORT, **keys, "rate": rate}, ("rx_pps", *columns))

    if (dut := DUTS.get(str(keys.get("dut")))) and Trait.IS_HOST in dut.traits:
        best_pps, rate_pps = passed("max", "offered_pps")
        # Saturated, the softirq can starve a socket's program of its CPU, so that lower rates
        # pass more. One that is under the best so far cannot.
        while (rate_pps := rate_pps / 2) > max(best_pps, _LEAST_PPS):
            best_pps = max(best_pps, *passed(f"{rate_pps:.0f}pps"))
    else:
        (best_pps,) = passed("max")
    if best_pps < _LEAST_PPS:
        raise LabError(
            f"the DUT passed only {best_pps:.0f} pps in its calibration", "Run `pollbench doctor`."
        )
    return best_pps


class Scale:
    """Each calibration is measured when first asked for, and is journalled like any trial."""

    def __init__(
        self, profile: str, calibrate: Calibrate | None = None, *, rate_given: bool = False
    ) -> None:
        self.quick = profile == "quick"
        self._calibrate = calibrate
        # The user's own rate replaces every experiment's, so none needs scaling.
        self._rate_given = rate_given
        self._capacities: dict[str, float] = {}
        self._time_factor: float | None = None
        # How it scaled, for the report.
        self.notes: list[str] = []

    def pick(self, paper: T, quick: T) -> T:
        return quick if self.quick else paper

    def capacity_pps(self, **keys: object) -> float:
        """The most that the DUT passes with these keys; the busy forwarder unless they say."""
        name = label({key: str(value) for key, value in sorted(keys.items())}) or "the defaults"
        if self._calibrate is None:
            return _ASSUMED_PPS
        if name not in self._capacities:
            pps = self._capacities[name] = rounded(_peak_pps(self._calibrate, keys))
            self.notes.append(
                f"At most, the lab forwards {digits(pps / 1e6)} Mpps with {name}; "
                "rates with those settings are shares of that."
            )
        return self._capacities[name]

    def rate(self, published: str, share: float, **keys: object) -> str:
        """The published rate, or under `quick` a share of the capacity with these keys."""
        if not self.quick or self._rate_given:
            return published
        return f"{rounded(share * self.capacity_pps(**keys)) / 1e3:g}kpps" if share else "0"

    @property
    def time_factor(self) -> float:
        """How many times dearer a short sleep is here than in the Metronome paper; at least 1."""
        if not self.quick or self._calibrate is None:
            return 1
        if self._time_factor is None:
            sleep = {**_SHORT, "sleep": "nanosleep-precise", "sleep_time": "10us"}
            cost_us = max(
                self._calibrate(SleepPrecision(), sleep, ("overshoot_us", "cpu_per_sleep_us"))
            )
            self._time_factor = max(1, rounded(cost_us / _PUBLISHED_SLEEP_COST_US))
            self.notes.append(
                f"A sleep of 10 µs costs {digits(cost_us)} µs here (the larger of its lateness and "
                f"its CPU time) against the published {_PUBLISHED_SLEEP_COST_US} µs, so sleep "
                f"times are {self._time_factor:g} times the published ones."
            )
        return self._time_factor

    def time(self, published: str) -> str:
        """A sleep time, such as a vacation, multiplied by `time_factor`."""
        return f"{round(parse_seconds(published) * 1e6 * self.time_factor, 1):g}us"
