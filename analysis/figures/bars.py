"""Draws means as bars."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from pollbench.analysis.columns import Column, digits, quantity
from pollbench.analysis.figures.canvas import Canvas, set_scale, wrapped
from pollbench.analysis.figures.lines import Line, drawable, split
from pollbench.analysis.figures.panels import error_bars, panel_column, panel_references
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
        for rank, bar in enumerate(bars):
            _draw_bar(axes, rank, bar, name, y)
        for curve in panel_references(view, name):
            ranks, ys = _bar_ranks(view, bars, curve)
            canvas.reference(axes, curve, [value * y.factor for value in ys], ranks)
        axes.set_yticks(range(len(bars)), [wrapped(bar.label, 24) for bar in bars])
        axes.set(ylim=(len(bars) - 0.4, -0.6), xlabel=wrapped(y.heading, 36))
        axes.grid(visible=False, axis="y")
        axes.margins(x=0.2)
        if view.y_range:
            axes.set_xlim(view.y_range[0] * y.factor, view.y_range[1] * y.factor)
        elif axes.get_xscale() == "log":
            highs = [e.high * y.factor for p in points if (e := p.estimate(name)) and e.high]
            axes.set_xlim(min(means) / 3, max([*means, *highs]) * 3)
        elif min(means, default=0) >= 0:
            axes.set_xlim(0, None if any(means) else 1)
    return canvas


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


def _draw_bar(axes: Axes, rank: int, bar: Line, name: str, y: Column) -> None:
    point = bar.points[0]
    estimate = point.estimate(name)
    if estimate is None:
        axes.text(0.01, rank, "absent", va="center", size=6.5, transform=axes.get_yaxis_transform())
        return
    axes.barh(
        rank,
        estimate.mean * y.factor,
        0.66,
        xerr=error_bars([estimate], y.factor) if estimate.high is not None else None,
        color=bar.look.colour,
        edgecolor="white",
        hatch=bar.look.hatch,
        error_kw={"elinewidth": 0.7, "capsize": 1.5, "capthick": 0.7},
    )
    text = ("≥" if point.limit(name) else "") + digits(estimate.mean * y.factor)
    end = (estimate.mean if estimate.high is None else estimate.high) * y.factor
    axes.annotate(text, (end, rank), (3, 0), textcoords="offset points", va="center", size=6.5)
