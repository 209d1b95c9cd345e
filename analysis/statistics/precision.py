"""Which figures the key `precision` is about, and whether they have reached it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pollbench.analysis.statistics.points import Repeats

# From this many repeats on, a figure's interval is at least as wide as a confidence sequence, so
# looking at it after every repeat does not spoil it.
FEWEST_REPEATS = 6
# Tails and loss hang on rare events, and would hold every run up until its time limit.
_FIGURES = ("cpu_cores", "latency_p50_us", "rx_pps", "package_watts", "system_watts")


@dataclass(frozen=True)
class Width:
    point: Repeats
    column: str
    # How far the interval reaches from the figure, as a share of it.
    share: float


def _widths(point: Repeats) -> Iterator[Width]:
    for column in ["throughput_pps"] if point.samples("throughput_pps") else _FIGURES:
        if (found := point.estimate(column)) and found.mean:
            if found.low is None or found.high is None:
                yield Width(point, column, math.inf)
            else:
                reach = max(found.high - found.mean, found.mean - found.low)
                yield Width(point, column, reach / abs(found.mean))


def widest(points: Sequence[Repeats]) -> Width | None:
    widths = (width for point in points for width in _widths(point))
    return max(widths, key=lambda width: width.share, default=None)
