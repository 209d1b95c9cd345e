"""What to expect of Metronome before running it. A model: nothing here is a measurement.

It is section 4 of Faltelli et al., "Metronome: adaptive and precise intermittent packet retrieval
in DPDK". Threads wake independently of each other, and packets arrive and leave as a fluid. The
load `rho` is the arrival rate over the rate at which one thread forwards.

Between no load and full load the means are too low, since more threads are backups than the paper
assumes. `longest_vacation_us` and `ring_slots` hold at any load.

    >>> model = Model(threads=3, vacation_us=10, long_timeout_us=500)
    >>> round(model.mean_vacation_us(rho=1), 2)
    9.8
    >>> model.ring_slots(rate_pps=14.88e6, rho=0.5)
    256
"""

import math
from dataclasses import dataclass
from typing import Literal

from pollbench.analysis.errors import InputError


def _require(name: str, value: float, low: float, high: float = math.inf) -> None:
    if not (math.isfinite(value) and low <= value <= high):
        bounds = f"from {low:g} to {high:g}" if math.isfinite(high) else f"of {low:g} or more"
        raise InputError(f"{name} is {value}", f"Give a number {bounds}.")


@dataclass(frozen=True)
class Model:
    """One queue's threads. The settings are those of `policy=metronome`."""

    # M. With several queues it is threads over queues, which need not be whole.
    threads: float = 3
    # V*, the target time that the queue is left alone.
    vacation_us: float = 10
    # T_L, the sleep of a thread that found the queue taken.
    long_timeout_us: float = 500
    # "equal" is T_S = T_L = V*, and "fixed" is T_S = V*.
    timeouts: Literal["adaptive", "equal", "fixed"] = "adaptive"
    # How late a sleep ends, which `sleep-precision` measures. The paper's model has none.
    overshoot_us: float = 0

    def __post_init__(self) -> None:
        _require("threads", self.threads, 1)
        _require("vacation_us", self.vacation_us, 1e-3)
        _require("overshoot_us", self.overshoot_us, 0)
        if self.timeouts not in ("adaptive", "equal", "fixed"):
            raise InputError(f"timeouts is '{self.timeouts}'", "Give adaptive, equal or fixed.")
        if self.timeouts != "equal":
            _require("long_timeout_us", self.long_timeout_us, self.short_timeout_us(rho=0))

    def short_timeout_us(self, rho: float) -> float:
        """T_S, the sleep that a thread asks for once it has emptied the queue (equation 12)."""
        _require("rho", rho, 0, 1)
        if self.timeouts != "adaptive" or rho > 1 - 1e-9:
            return self.vacation_us
        return self.threads * self.vacation_us * (1 - rho) / (1 - math.pow(rho, self.threads))

    def longest_vacation_us(self, rho: float) -> float:
        """The thread that left is back by then. It is also the longest that a packet waits."""
        return self.short_timeout_us(rho) + self.overshoot_us

    def _wakes_per_us(self, rho: float) -> float:
        """Of each other thread, which is a backup with probability rho (appendix C)."""
        short_us = self.longest_vacation_us(rho)
        long_us = short_us if self.timeouts == "equal" else self.long_timeout_us + self.overshoot_us
        return (1 - rho) / short_us + rho / long_us

    def _still_asleep(self, x_us: float, rho: float) -> float:
        return max(0.0, 1 - x_us * self._wakes_per_us(rho))

    def vacation_cdf(self, x_us: float, rho: float) -> float:
        """The share of vacations that last at most `x_us`. At rho = 1 it is equation 5."""
        if x_us >= self.longest_vacation_us(rho):
            return 1
        return 1 - math.pow(self._still_asleep(max(x_us, 0), rho), self.threads - 1)

    def mean_vacation_us(self, rho: float) -> float:
        """Equation 6 at rho = 1, and T_S/M at rho = 0."""
        asleep = self._still_asleep(self.longest_vacation_us(rho), rho)
        return (1 - math.pow(asleep, self.threads)) / (self.threads * self._wakes_per_us(rho))

    def mean_busy_period_us(self, rho: float) -> float:
        """Equation 3. At rho = 1 the queue never empties."""
        return self.mean_vacation_us(rho) * rho / (1 - rho) if rho != 1 else math.inf

    def backup_win_probability(self) -> float:
        """That one given backup ends a vacation, at high load (equation 7)."""
        if self.threads == 1:
            return 0
        backups, asleep = self.threads - 1, self._still_asleep(self.longest_vacation_us(1), 1)
        return (1 - math.pow(asleep, backups)) / backups

    def mean_wait_us(self, rho: float) -> float:
        """The mean latency added to that of busy polling. The paper does not derive it.

        Whatever the load, the packets of a cycle wait half its vacation V on average, and their
        number grows with V. That gives E[V^2] / 2 E[V].
        """
        longest_us, wakes, m = self.longest_vacation_us(rho), self._wakes_per_us(rho), self.threads
        asleep = self._still_asleep(longest_us, rho)
        half_square = (1 - math.pow(asleep, m + 1)) / (m * (m + 1) * wakes**2)
        half_square -= longest_us * math.pow(asleep, m) / (m * wakes)
        return half_square / self.mean_vacation_us(rho)

    def ring_slots(self, rate_pps: float, rho: float, stall_us: float = 0) -> int:
        """The smallest power of two that holds the longest vacation's arrivals.

        Give rho = 0 for traffic that may jump from nothing to `rate_pps`, and `stall_us` for the
        longest that the host keeps a thread from its CPU.
        """
        _require("rate_pps", rate_pps, 0)
        _require("stall_us", stall_us, 0)
        arrivals = math.ceil(rate_pps * (self.longest_vacation_us(rho) + stall_us) / 1e6)
        return 1 << max(arrivals - 1, 0).bit_length()
