"""Draws means as bars."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from pollbench.analysis.columns import Column, quantity, resolved
from pollbench.analysis.figures.canvas import Canvas, set_scale, wrapped
from pollbench.analysis.figures.lines import Line, drawable, split
from pollbench.analysis.figures.panels import (
    ERROR_BAR,
    ends,
    error_bars,
    linear_limits,
    log_limits,
    panel_column,
    panel_references,
)
from pollbench.analysis.statistics.points import Repeats
from pollbench.analysis.views import Curve, Plot

_MOST_BARS = 30


def draw_bars(view: Plot, points: Sequence[Repeats]) -> Canvas:
    """Bars lie on their side, where each has room for its whole name."""
    by = [key for key in dict.fromkeys((view.x, *(view.by or ()))) if key in points[0].parameters]
    every = split(points, by, [])
    longest = max(len(bar.label) for bar in every)
    bar_inches = 0.2 if longest <= 24 else 0.28 if longest <= 48 else 0.38
    canvas = Canvas(len(view.y), min(len(every), _MOST_BARS) * bar_inches + 0.45)
    bars = drawable(every, canvas, _MOST_BARS)
    for axes, name in zip(canvas.panels, view.y, strict=True):
        y, means = panel_column(view, points, name)
        set_scale(axes, "x", means, view.y_log)
        limits = _limits(view, bars, name, y, means, log=axes.get_xscale() == "log")
        for rank, bar in enumerate(bars):
            _draw_bar(canvas, axes, rank, bar, name, y)
        for curve in panel_references(view, name):
            ranks, ys = _bar_ranks(view, bars, curve)
            canvas.reference(axes, curve, [value * y.factor for value in ys], ranks)
        axes.set_yticks(range(len(bars)), [wrapped(bar.label, 24) for bar in bars])
        axes.set(ylim=(len(bars) - 0.4, -0.6), xlabel=wrapped(y.heading, 36))
        axes.grid(visible=False, axis="y")
        axes.set_xlim(limits)
    return canvas


def _limits(
    view: Plot, bars: Sequence[Line], name: str, y: Column, means: Sequence[float], *, log: bool
) -> tuple[float, float]:
    if view.y_range:
        return view.y_range[0] * y.factor, view.y_range[1] * y.factor
    estimates = filter(None, (bar.points[0].estimate(name) for bar in bars))
    drawn = [*means, *(end for estimate in estimates for end in ends(estimate, y.factor))]
    if log:
        low, high = log_limits(min(drawn), max(drawn), means, margin=1)
        margin = max(high / low, 1.01) ** 0.08
        return low / margin, high * margin
    low, high = linear_limits(min(0, *drawn), max(0, *drawn), means)
    return low * 1.05, high * 1.05 if high > low else 1


def _bar_ranks(view: Plot, bars: Sequence[Line], curve: Curve) -> tuple[list[float], list[float]]:
    """A reference's x is the amount of the bars that it belongs to, or else a bar's rank."""
    if curve.names:
        named = dict(zip(curve.names, curve.y, strict=False))
        values = [str(bar.points[0].parameters.get(view.x)) for bar in bars]
        ranks = [rank for rank, value in enumerate(values) if value in named]
        return list(map(float, ranks)), [named[values[rank]] for rank in ranks]
    amounts = [quantity(bar.points[0].parameters.get(view.x)) for bar in bars]
    given = dict(zip(curve.x, curve.y, strict=False))
    found = {float(i): given[a[0]] for i, a in enumerate(amounts) if a and a[0] in given} or given
    return list(found), list(found.values())


def _draw_bar(canvas: Canvas, axes: Axes, rank: int, bar: Line, name: str, y: Column) -> None:
    point = bar.points[0]
    estimate = point.estimate(name)
    value = ("≥" * bool(point.limit(name)) + resolved(estimate, y.factor)) if estimate else "absent"
    # In a column of their own, where no interval or published mark runs through them.
    axes.text(1.04, rank, value, va="center", size=6.5, transform=axes.get_yaxis_transform())
    if estimate is None:
        return
    mean = estimate.mean * y.factor
    if axes.get_xscale() == "log":
        # On this scale a bar's length would say nothing.
        axes.plot(mean, rank, "o", color=bar.look.colour, zorder=3)
    else:
        axes.barh(rank, mean, 0.66, color=bar.look.colour, edgecolor="white", hatch=bar.look.hatch)
    if estimate.high is not None:
        spans = error_bars([estimate], y.factor)
        axes.errorbar(mean, rank, xerr=spans, fmt="none", ecolor="black", **ERROR_BAR)
        canvas.interval(axes, rank, ends(estimate, y.factor), "black", along_x=True)
