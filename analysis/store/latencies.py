"""Percentiles over all the frames of several trials, from their stored histograms."""

import math
import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from pollbench.analysis.columns import number
from pollbench.analysis.store.histogram import Histogram
from pollbench.analysis.store.records import BUDGETED_LATENCY, Readings, Trial
from pollbench.analysis.views import Row, Value

_NAMED = re.compile(r"latency_p(\d\d)(\d*)_us")
# Columns whose percentile another column gives.
_CHOSEN = {
    BUDGETED_LATENCY: "latency_percentile",
    "latency_at_percentile_us": "objective_percentile",
}
_AGREEMENT = 0.01


@lru_cache(maxsize=4096)
def _named_percent(column: str) -> float | None:
    return float(".".join(match.groups())) if (match := _NAMED.fullmatch(column)) else None


def percent_of(column: str, row: Row) -> float | None:
    """The percentile that a column holds, if it holds one."""
    return number(row.get(_CHOSEN[column])) if column in _CHOSEN else _named_percent(column)


class Latencies:
    """Those of one result folder. `details` reads a trial's histograms by its index."""

    def __init__(self, details: Callable[[int], Readings]) -> None:
        self._histogram = lru_cache(maxsize=256)(lambda i: details(i).histograms.get("latency"))
        self._merged_us: dict[tuple[Value, ...], dict[str, float]] = {}

    def row(self, trial: Trial, **more: Value) -> "TrialRow":
        row = TrialRow(trial.row(), **more)
        row.latencies = self
        return row

    def _merge(self, rows: Sequence[Row]) -> dict[str, float]:
        histograms = [self._histogram(row["trial"]) or Histogram() for row in rows]
        merged, found_us = Histogram.merged(histograms), {}
        for column in rows[0]:
            if (percent := percent_of(column, rows[0])) is None:
                continue
            # A scenario may have put a figure of its own in the column.
            from_histograms = all(
                math.isclose(own_ns, (number(row.get(column)) or 0) * 1e3, rel_tol=_AGREEMENT)
                for row, histogram in zip(rows, histograms, strict=True)
                for own_ns in [histogram.percentile_ns(percent) or math.nan]
            )
            if from_histograms and (value_ns := merged.percentile_ns(percent)):
                found_us[column] = value_ns / 1e3
        return found_us

    def merged_us(self, rows: Sequence[Row], column: str) -> float | None:
        key = tuple(row["trial"] for row in rows)
        if key not in self._merged_us:
            self._merged_us[key] = self._merge(rows)
        return self._merged_us[key].get(column)


class TrialRow(dict[str, Value]):
    """A row of the table `trials` that can reach its trial's histogram."""

    latencies: Latencies


def merged_us(rows: Sequence[Row], column: str) -> float | None:
    """None unless all the rows are trials of one result, and the column is their histograms'."""
    sources = {row.latencies if isinstance(row, TrialRow) else None for row in rows}
    source = sources.pop()
    return source.merged_us(rows, column) if source and not sources else None
