"""What the panels of lines and of bars have in common."""

from collections.abc import Sequence

from pollbench.analysis.columns import Column, describe
from pollbench.analysis.statistics.points import Repeats
from pollbench.analysis.statistics.stats import Estimate
from pollbench.analysis.views import Curve, Plot


def error_bars(estimates: Sequence[Estimate], factor: float) -> list[list[float]]:
    # A bar that ended at exactly 0 would lose its lower half on a logarithmic axis.
    return [
        [
            0 if e.low is None else max(0, e.mean - (e.low or e.mean / 1e6)) * factor
            for e in estimates
        ],
        [0 if e.high is None else max(0, e.high - e.mean) * factor for e in estimates],
    ]


def panel_column(view: Plot, points: Sequence[Repeats], name: str) -> tuple[Column, list[float]]:
    """The column in the unit that suits it, and the values that its panel must show."""
    means = [estimate.mean for point in points if (estimate := point.estimate(name))]
    means += [value for curve in panel_references(view, name) for value in curve.y]
    column = describe(name).fitted(means)
    return column, [mean * column.factor for mean in means]


def panel_references(view: Plot, name: str) -> list[Curve]:
    return [curve for curve in view.references if (curve.column or view.y[0]) == name]
