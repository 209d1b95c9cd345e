"""What a search method is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass

# Runs a trial of (rate_pps, duration_s), and returns its loss ratio.
TryRate = Callable[[float, float], float]


@dataclass(frozen=True)
class SearchSpec:
    floor_pps: float
    ceiling_pps: float
    # The loss ratio that each goal tolerates.
    goals: tuple[float, ...]
    # The largest (upper - lower) / upper at which the search may stop.
    width: float
    # Only a trial this long can show that a rate meets a goal.
    duration_s: float
    # Whether a rate gets a second trial before it counts as too high.
    verify: bool = False


@dataclass(frozen=True)
class Bounds:
    # The highest rate that met the goal; None if not even the floor did.
    lower_pps: float | None
    # The lowest rate above that which missed it; None if the ceiling met it.
    upper_pps: float | None


Method = Callable[[SearchSpec, TryRate], dict[float, Bounds]]
