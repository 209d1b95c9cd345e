"""The one estimator for each kind of figure. docs/method.md gives the reasons and the coverage.

Each takes the rows of a point's repeats. Rows of one repeat share a start of the DUT, so they
count as one sample.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, geometric_mean, median, variance

from pollbench.analysis.columns import number
from pollbench.analysis.metrics import metric, never_negative
from pollbench.analysis.statistics.stats import (
    CONFIDENCE,
    Estimate,
    mean_interval,
    paired_difference,
    paired_ratio,
    t_factor,
    unpaired_difference,
)
from pollbench.analysis.store.latencies import merged_us, percent_of
from pollbench.analysis.views import Row, Value

# Real repeats are skewed and share the host's slow drift, so Student's interval of a single figure
# is too narrow by about this factor. Both cancel between interleaved points.
WIDENING = 2
# Half a bucket of a histogram.
_BUCKET_SHARE = 0.004
# The worst starts make a tail, so it is hardly ever below the best of this many.
_ORDER_BOUND_REPEATS = 5
# Keeps an interval from two wild repeats finite.
_LARGEST_EXPONENT = 100


def _around(value: float, estimate: Estimate, widening: float = 1) -> Estimate:
    """The interval of the repeats' mean, stretched to lie around `value` as well."""
    if estimate.high is None or not math.isfinite(estimate.high):
        return Estimate(value, None, None, estimate.n)
    half = (estimate.high - estimate.mean) * widening
    low, high = sorted((value, estimate.mean))
    return Estimate(value, low - half, high + half, estimate.n)


def _from_logs(value: float, logs: Estimate, widening: float = 1, margin: float = 0) -> Estimate:
    log = math.log(value)
    wide = _around(log, logs, widening)
    if wide.low is None or wide.high is None:
        return replace(wide, mean=value)
    low, high = (min(end + margin, _LARGEST_EXPONENT) for end in (log - wide.low, wide.high - log))
    return Estimate(value, value / math.exp(low), value * math.exp(high), logs.n)


@dataclass(frozen=True)
class Figure:
    """One column over the repeats of a point, all of whose `rows` have it."""

    rows: Sequence[Row]
    column: str

    def _numbers(self, column: str) -> list[float]:
        return [value for row in self.rows if (value := number(row.get(column))) is not None]

    @cached_property
    def by_repeat(self) -> dict[Value, float]:
        found: dict[Value, list[float]] = {}
        for index, value in enumerate(self._numbers(self.column)):
            found.setdefault(self.rows[index].get("repeat", f"row {index}"), []).append(value)
        return {repeat: fmean(values) for repeat, values in found.items()}

    @property
    def logarithmic(self) -> bool:
        return metric(self.column).scale == "log" and min(self._numbers(self.column)) > 0

    @property
    def _is_percentile(self) -> bool:
        return percent_of(self.column, self.rows[0]) is not None

    @property
    def _is_tail(self) -> bool:
        return self.column == "latency_max_us" or (percent_of(self.column, self.rows[0]) or 0) >= 99

    @cached_property
    def _frames_sent(self) -> list[float] | None:
        sent = self._numbers("sent")
        return sent if self.column == "loss_ratio" and len(sent) == len(self.rows) else None

    @cached_property
    def value(self) -> float:
        numbers = self._numbers(self.column)
        if len(numbers) == 1:
            return numbers[0]
        if self._frames_sent:
            return fmean(numbers, self._frames_sent)
        if self.column == "latency_max_us":
            return max(numbers)
        # One start in a state of its own would pull the median of all frames a long way.
        if percent_of(self.column, self.rows[0]) == 50:
            return median(self.by_repeat.values())
        if self._is_percentile and self.logarithmic:
            return merged_us(self.rows, self.column) or geometric_mean(self.by_repeat.values())
        return fmean(self.by_repeat.values())

    def _loss(self, frames: float) -> Estimate:
        """Korn and Graubard's interval: frames lost in bursts count as fewer, independent ones."""
        from scipy.special import betaincinv

        ratio, n = self.value, len(self.by_repeat)
        if n == 1 and ratio > 0:
            return Estimate(ratio, None, None, n)
        if n > 1 and (spread := variance(self.by_repeat.values()) / n):
            caution = t_factor(math.inf) / (WIDENING * t_factor(n - 1))
            frames = min(frames, ratio * (1 - ratio) / spread * caution**2)
        lost, tail = ratio * frames, (1 - CONFIDENCE) / 2
        low = float(betaincinv(lost, frames - lost + 1, tail)) if ratio > 0 else 0.0
        high = float(betaincinv(lost + 1, frames - lost, 1 - tail)) if ratio < 1 else 1.0
        return Estimate(ratio, low, high, n)

    def estimate(self) -> Estimate:
        if self._frames_sent and 0 <= self.value <= 1:
            return self._loss(sum(self._frames_sent))
        samples = self.by_repeat.values()
        found = mean_interval(map(math.log, samples) if self.logarithmic else samples)
        assert found
        if self.logarithmic:
            found = _from_logs(self.value, found, WIDENING, _BUCKET_SHARE * self._is_percentile)
            if found.low is not None and found.n >= _ORDER_BOUND_REPEATS and self._is_tail:
                return replace(found, low=max(found.low, min(samples) * (1 - _BUCKET_SHARE)))
            return found
        found = _around(self.value, found, WIDENING)
        if found.low is not None and never_negative(self.column) and min(samples) >= 0:
            return replace(found, low=max(found.low, 0.0))
        return found

    def pairs(self, base: "Figure") -> dict[Value, tuple[float, float]]:
        mine, theirs = self.by_repeat, base.by_repeat
        return {repeat: (mine[repeat], theirs[repeat]) for repeat in mine if repeat in theirs}

    def samples(self, base: "Figure", paired: bool) -> tuple[list[float], list[float], bool]:
        """Both sides' samples, and whether they are in pairs, which takes two repeats in common."""
        pairs = list(self.pairs(base).values()) if paired else []
        if len(pairs) > 1:
            return [pair[0] for pair in pairs], [pair[1] for pair in pairs], True
        return list(self.by_repeat.values()), list(base.by_repeat.values()), False

    def _gap(self, base: "Figure", confidence: float, paired: bool, in_logs: bool) -> Estimate:
        ours, theirs, paired = self.samples(base, paired)
        if in_logs:
            ours, theirs = list(map(math.log, ours)), list(map(math.log, theirs))
        if paired:
            gap = paired_difference(zip(ours, theirs, strict=True), confidence)
        else:
            gap = unpaired_difference(ours, theirs, confidence)
        assert gap
        return gap

    def difference(
        self, base: "Figure", confidence: float = CONFIDENCE, paired: bool = True
    ) -> Estimate:
        """`paired` says that the two were interleaved, so that what a repeat shares cancels."""
        return _around(self.value - base.value, self._gap(base, confidence, paired, False))

    def ratio(
        self, base: "Figure", confidence: float = CONFIDENCE, paired: bool = True
    ) -> Estimate | None:
        """None if the base is zero."""
        if not base.value:
            return None
        ratio = self.value / base.value
        if min(*self.by_repeat.values(), *base.by_repeat.values()) > 0:
            return _from_logs(ratio, self._gap(base, confidence, paired, True))
        ours, theirs, paired = self.samples(base, paired)
        found = paired_ratio(zip(ours, theirs, strict=True), confidence) if paired else None
        if not found or found.low is None or found.high is None:
            return Estimate(ratio, None, None, min(len(ours), len(theirs)))
        low = max(found.low, 0.0) if never_negative(self.column) else found.low
        return Estimate(ratio, min(low, ratio), max(found.high, ratio), found.n)
