"""What the panels of lines and of bars have in common."""

from collections.abc import Sequence
from typing import Any

from pollbench.analysis.columns import Column, describe
from pollbench.analysis.statistics.points import Repeats
from pollbench.analysis.statistics.stats import Estimate
from pollbench.analysis.views import Curve, Plot

# Of an axis beyond the figures, as a multiple of their span.
_MOST_REACH = 2
# The same as a factor.
_MOST_LOG_REACH = 10
ERROR_BAR: dict[str, Any] = {"elinewidth": 0.7, "capsize": 1.5, "capthick": 0.7}


def error_bars(estimates: Sequence[Estimate], factor: float) -> list[list[float]]:
    # A bar that ended at exactly 0 would lose its lower half on a logarithmic axis.
    return [
        [
            0 if e.low is None else max(0, e.mean - (e.low or e.mean / 1e6)) * factor
            for e in estimates
        ],
        [0 if e.high is None else max(0, e.high - e.mean) * factor for e in estimates],
    ]


def ends(estimate: Estimate, factor: float) -> tuple[float, float]:
    low, high = (estimate.mean if end is None else end for end in (estimate.low, estimate.high))
    return low * factor, high * factor


def linear_limits(low: float, high: float, figures: Sequence[float]) -> tuple[float, float]:
    """Room for all that is drawn, unless an interval from few starts would flatten the rest."""
    least, most = min(0, *figures), max(0, *figures)
    reach = _MOST_REACH * (most - least) or high - low
    return max(low, least - reach), min(high, most + reach)


def log_limits(
    low: float, high: float, figures: Sequence[float], margin: float = 1.3
) -> tuple[float, float]:
    least, most = min(figures), max(figures)
    low, high = min(low if low > 0 else least / 4, least), max(high, most)
    return max(low, least / _MOST_LOG_REACH) / margin, min(high, most * _MOST_LOG_REACH) * margin


def panel_column(view: Plot, points: Sequence[Repeats], name: str) -> tuple[Column, list[float]]:
    """The column in the unit that suits it, and the values that its panel must show."""
    means = [estimate.mean for point in points if (estimate := point.estimate(name))]
    means += [value for curve in panel_references(view, name) for value in curve.y]
    column = describe(name).fitted(means)
    return column, [mean * column.factor for mean in means]


def panel_references(view: Plot, name: str) -> list[Curve]:
    return [curve for curve in view.references if (curve.column or view.y[0]) == name]
