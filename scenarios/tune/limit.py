"""The least CPU with which any policy could meet a latency budget. docs/policies.md derives it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from pollbench.analysis import units
from pollbench.analysis.columns import number
from pollbench.analysis.statistics.points import Repeats
from pollbench.analysis.views import Row

# A thread that wakes less often than this for its packets hardly goes idle in between.
_WAKES_PER_PACKET = 0.8


@dataclass(frozen=True)
class Costs:
    poll_s: float
    sleep_s: float
    wake_s: float
    wake_latency_s: float


@dataclass(frozen=True)
class Load:
    rate_pps: float
    # The share of the time in which packets come.
    duty: float
    evenly_spaced: bool
    work_cores: float


def least_cores(costs: Costs, load: Load, budget_s: float, percentile: float) -> float:
    """Each way of waiting has a least cost for a packet that is on time. The rest are free."""
    if not load.rate_pps:
        return 0.0
    peak_pps = load.rate_pps / load.duty
    # A policy that knew the schedule could wake just as a packet's time runs out.
    per_sleep = math.floor(peak_pps * budget_s) + 1 if load.evenly_spaced else peak_pps * budget_s
    each_s = [(costs.sleep_s + costs.poll_s) / per_sleep]
    if costs.wake_latency_s <= budget_s:
        each_s.append((costs.wake_s + costs.poll_s) / (1 + peak_pps * costs.wake_latency_s))
    on_time = percentile / 100
    spinning = on_time * max(0, load.duty - load.work_cores)
    return load.work_cores + min(on_time * load.rate_pps * min(each_s), spinning)


def _waiting_s(row: Row, per: str) -> float | None:
    """The CPU time that was no work on packets, for each poll or wake-up."""
    cores, work, seconds, count = (
        number(row.get(name)) for name in ("cpu_cores", "dut_useful_cores", "dut_elapsed_s", per)
    )
    if cores is None or work is None or not seconds or not count:
        return None
    return max(0, cores - work) * seconds / count


def _least(points: Sequence[Repeats], per: str) -> float:
    each = ([s for row in point.rows if (s := _waiting_s(row, per))] for point in points)
    return min((fmean(values) for values in each if values), default=math.inf)


def _least_mean(points: Sequence[Repeats], column: str) -> float:
    return min((fmean(found) for p in points if (found := p.samples(column))), default=math.inf)


def costs_of(points: Sequence[Repeats]) -> Costs | None:
    """The calibration's, or less where a trial shows less. None unless our forwarder ran auto."""
    woken = [
        point
        for point in points
        if not point.samples("dut_sleep_cost_us")
        and sum(point.samples("dut_wakeups"))
        > _WAKES_PER_PACKET * sum(point.samples("dut_rx_packets"))
    ]
    costs = Costs(
        poll_s=_least(points, "dut_empty_polls"),
        sleep_s=_least_mean(points, "dut_sleep_cost_us") / 1e6,
        wake_s=min(_least_mean(points, "dut_wake_cost_us") / 1e6, _least(woken, "dut_wakeups")),
        wake_latency_s=_least_mean(points, "dut_wake_latency_us") / 1e6,
    )
    return costs if math.isfinite(costs.poll_s + costs.sleep_s + costs.wake_latency_s) else None


def load_of(points: Sequence[Repeats]) -> Load | None:
    """Of points that share a load. None for a pattern whose rate changes in other ways."""
    given = points[0].parameters
    work_cores = _least_mean(points, "dut_useful_cores")
    rate_pps = _least_mean(points, "rate_pps")
    if given["pattern"] not in ("constant", "poisson", "bursts") or math.isinf(
        work_cores + rate_pps
    ):
        return None
    duty = 1.0
    if given["pattern"] == "bursts":
        on_s, off_s = (units.parse_seconds(str(given[key])) for key in ("burst_on", "burst_off"))
        duty = on_s / (on_s + off_s)
    return Load(rate_pps, duty, given["pattern"] != "poisson", work_cores)
