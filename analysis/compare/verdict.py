"""Judges the change in one metric at one point."""

import math
from dataclasses import dataclass, replace
from statistics import fmean, median, variance
from typing import Literal

from pollbench.analysis.columns import number
from pollbench.analysis.compare.rules import Allowance, Rule
from pollbench.analysis.statistics.estimators import Figure
from pollbench.analysis.statistics.points import Repeats
from pollbench.analysis.statistics.stats import Estimate, t_factor

Verdict = Literal["regressed", "improved", "unchanged", "inconclusive"]
MOST_REPEATS = 1000
# The columns that give the rate at which a row's figures were measured.
_LOADS = ("throughput_pps", "zero_loss_pps", "rate_pps")
# Rates within this share of each other count as equal.
_SAME_LOAD = 0.02


@dataclass(frozen=True)
class Change:
    point: str
    metric: str
    base: float
    new: float
    # NEW minus BASE, in the metric's unit.
    difference: Estimate
    verdict: Verdict
    # Why it is inconclusive, or what else a reader must know.
    remark: str = ""
    repeats_needed: int | None = None
    # NEW over BASE; None if BASE is zero.
    ratio: Estimate | None = None


def _verdict(difference: Estimate, threshold: float, rule: Rule) -> Verdict:
    if difference.low is None or difference.high is None:
        return "inconclusive"
    if abs(difference.mean) > threshold and (difference.above(0) or difference.below(0)):
        return "regressed" if (difference.mean > 0) == rule.higher_is_worse else "improved"
    within = -threshold <= difference.low and difference.high <= threshold
    return "unchanged" if within else "inconclusive"


def _room(change: float, threshold: float, log_of: float | None) -> float:
    """How far the change is from the nearest value that its interval has to exclude."""
    edges = [0.0] if abs(change) > threshold else [-threshold, threshold]
    if log_of is None:
        return min(abs(change - edge) for edge in edges)
    return min(abs(math.log((log_of + change) / (log_of + e))) for e in edges if log_of + e > 0)


def _repeats_needed(
    base: list[float], new: list[float], paired: bool, half_width: float, confidence: float
) -> int | None:
    """The repeats that would narrow the interval to `half_width`, if the noise stays as it is."""
    if paired:
        spread = variance([after - before for after, before in zip(new, base, strict=True)])
    else:
        spread = variance(base) + variance(new)
    # The normal quantile gives a count that cannot be too high to start from.
    enough = t_factor(math.inf, confidence) ** 2 * spread / max(half_width**2, 1e-300)
    for n in range(max(min(len(base), len(new)) + 1, int(min(enough, 1e9))), MOST_REPEATS + 1):
        if t_factor(n - 1, confidence) * math.sqrt(spread / n) <= half_width:
            return n
    return None


def _bounded(change: Change, base_limit: str | None, new_limit: str | None) -> Change:
    """An "at least" figure may hide a larger one, so it can only be shown to be the larger."""
    smaller_limit = new_limit if change.new < change.base else base_limit
    cause = smaller_limit or base_limit or new_limit
    if cause is None:
        return change
    remark = f"the {cause} was the limit, not the DUT"
    # Two runs that both fill the link are equal for every practical purpose.
    both_full = base_limit and new_limit and "generator" not in (base_limit, new_limit)
    decided = change.verdict in ("regressed", "improved") and not smaller_limit
    if decided or (both_full and change.verdict == "unchanged"):
        return replace(change, remark=remark)
    return replace(change, verdict="inconclusive", remark=remark, repeats_needed=None)


def _crowded_out(change: Change, base: Repeats, new: Repeats, threshold: float) -> bool:
    """A spinning DUT uses whatever others leave, so its CPU time rises when theirs falls."""
    before, after = (point.samples("other_cpu_cores") for point in (base, new))
    if change.metric != "cpu_cores" or not before or not after:
        return False
    return abs(change.difference.mean + fmean(after) - fmean(before)) <= threshold


def _follows_the_load(change: Change, base: Repeats, new: Repeats) -> bool:
    """What stands beside a throughput was measured at that rate, and so costs more if it rose."""
    for load in _LOADS:
        before, after = base.samples(load), new.samples(load)
        if before and after:
            rise = fmean(after) - fmean(before)
            return rise * change.difference.mean > 0 and abs(rise) > fmean(before) * _SAME_LOAD
    return False


def _resolution(metric: str, *points: Repeats) -> float:
    """How far apart a search's bounds are. Repeats that agree exactly are still this coarse."""
    gaps = [
        upper - lower
        for point in (points if metric == "throughput_pps" else ())
        for row in point.rows
        if (upper := number(row.get("upper_bound_pps"))) and (lower := number(row.get(metric)))
    ]
    return median(gaps) if gaps else 0


def _difference(
    before: Figure, after: Figure, ratio: Estimate | None, paired: bool, confidence: float
) -> Estimate:
    if not (ratio and before.logarithmic and after.logarithmic):
        return after.difference(before, confidence, paired)
    low, high = (
        None if end is None else before.value * (end - 1) for end in (ratio.low, ratio.high)
    )
    return Estimate(after.value - before.value, low, high, ratio.n)


def _undecided(
    change: Change, before: Figure, after: Figure, threshold: float, paired: bool, confidence: float
) -> Change:
    new, base, paired = after.samples(before, paired)
    logarithmic = before.logarithmic and after.logarithmic
    if logarithmic:
        base, new = list(map(math.log, base)), list(map(math.log, new))
    room = _room(change.difference.mean, threshold, change.base if logarithmic else None)
    needed = _repeats_needed(base, new, paired, room, confidence) if confidence < 1 else None
    count = f"about {needed}" if needed else f"over {MOST_REPEATS}"
    return replace(change, remark=f"needs {count} repeats", repeats_needed=needed)


def _within(change: Change, allowance: Allowance) -> bool:
    """Whether the end of the interval that is nearest to no change is inside the allowance."""
    ends = [end for end in (change.difference.low, change.difference.high) if end is not None]
    nearest = min(ends, key=abs)
    return abs(nearest) <= allowance.amount(change.base, change.base + nearest)


def judge(
    label: str,
    base: Repeats,
    new: Repeats,
    metric: str,
    rule: Rule,
    paired: bool,
    confidence: float,
    allowance: Allowance | None = None,
) -> Change:
    """Both points must have the metric. `paired` says that their repeats were interleaved.

    `allowance` is how far the two may differ for no other reason than being separate runs.
    """
    before, after = base.figure(metric), new.figure(metric)
    assert before and after
    ratio = after.ratio(before, confidence, paired)
    difference = _difference(before, after, ratio, paired, confidence)
    threshold = rule.threshold(before.value)
    verdict = _verdict(difference, threshold, rule)
    change = Change(label, metric, before.value, after.value, difference, verdict, ratio=ratio)
    doubt = None
    if difference.n == 1:
        change = replace(change, remark="one repeat gives no interval; run 5 or more")
    elif verdict == "inconclusive":
        change = _undecided(change, before, after, threshold, paired, confidence)
    elif _resolution(metric, base, new) > max(threshold, abs(difference.mean)):
        doubt = "the searches' bounds are further apart than the threshold; lower `width`"
    elif verdict == "unchanged":
        pass
    elif _crowded_out(change, base, new, threshold):
        doubt = "other programs' use of the DUT's CPUs changed by as much"
    elif rule.higher_is_worse and _follows_the_load(change, base, new):
        doubt = "it was measured at each run's own throughput, which changed the same way"
    elif allowance and _within(change, allowance):
        doubt = f"separate runs may differ by {allowance.text(metric)}; `versus` can tell"
    if doubt:
        change = replace(change, verdict="inconclusive", remark=doubt)
    return _bounded(change, base.limit(metric), new.limit(metric))
