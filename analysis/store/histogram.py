"""Histograms of durations, in the form that the C programs print and results store."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

# 128 buckets to an octave keep every value within 1 % of its bucket's middle.
_SUB_BUCKET_BITS = 7


@dataclass(frozen=True)
class Histogram:
    """`buckets` holds (low_ns, width_ns, count), ascending and without the empty ones."""

    buckets: tuple[tuple[float, float, int], ...] = ()
    sum_ns: float = 0
    min_ns: float | None = None
    max_ns: float | None = None

    @cached_property
    def _running_counts(self) -> list[int]:
        return list(accumulate(count for _, _, count in self.buckets))

    @property
    def count(self) -> int:
        return self._running_counts[-1] if self.buckets else 0

    @property
    def mean_ns(self) -> float | None:
        return self.sum_ns / self.count if self.buckets else None

    def trimmed_mean_ns(self, percent: float) -> float | None:
        """The mean of the samples up to this percentile."""
        kept, total_ns = self.count * percent / 100, 0.0
        for (low_ns, width_ns, count), through in zip(
            self.buckets, self._running_counts, strict=True
        ):
            taken = min(count, max(kept - (through - count), 0))
            total_ns += taken * (low_ns + max(width_ns - 1, 0) / 2)
        return total_ns / kept if kept else None

    def percentile_ns(self, percent: float) -> float | None:
        """The middle of the bucket that holds the nearest-rank percentile; None if empty."""
        if self.min_ns is None or self.max_ns is None:
            return None
        # Rounding first keeps 99.9 % of 1000 at rank 999, where the float would give 1000.
        rank = max(1, math.ceil(round(self.count * percent / 100, 6)))
        if rank >= self.count:
            return self.max_ns
        low_ns, width_ns, _ = self.buckets[bisect_left(self._running_counts, rank)]
        return min(max(low_ns + max(width_ns - 1, 0) / 2, self.min_ns), self.max_ns)

    @classmethod
    def of(cls, samples: Iterable[tuple[float, int]]) -> "Histogram":
        """Build one from (value_ns, count) pairs."""
        singles = []
        for value_ns, count in samples:
            whole_ns = round(value_ns)
            width_ns = 1 << max(0, whole_ns.bit_length() - 1 - _SUB_BUCKET_BITS)
            bucket = (whole_ns - whole_ns % width_ns, width_ns, count)
            if count:
                singles.append(cls((bucket,), value_ns * count, value_ns, value_ns))
        return cls.merged(singles)

    @classmethod
    def merged(cls, parts: Iterable["Histogram"]) -> "Histogram":
        filled = [part for part in parts if part.buckets]
        counts: Counter[tuple[float, float]] = Counter()
        for part in filled:
            for low_ns, width_ns, count in part.buckets:
                counts[low_ns, width_ns] += count
        return cls(
            tuple((*bucket, count) for bucket, count in sorted(counts.items())),
            sum(part.sum_ns for part in filled),
            min((part.min_ns for part in filled if part.min_ns is not None), default=None),
            max((part.max_ns for part in filled if part.max_ns is not None), default=None),
        )

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Histogram":
        if not data["buckets"]:
            return cls()
        buckets = tuple(sorted((low, width, count) for low, width, count in data["buckets"]))
        return cls(buckets, data["sum"], data["min"], data["max"])

    def to_json(self) -> dict[str, Any]:
        return {
            "unit": "ns",
            "count": self.count,
            "sum": self.sum_ns,
            "min": self.min_ns,
            "max": self.max_ns,
            "buckets": self.buckets,
        }
