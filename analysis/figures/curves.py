"""Draws means as lines or scattered points."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from pollbench.analysis.columns import Column, describe, quantity
from pollbench.analysis.figures.canvas import Canvas, set_scale, wrapped
from pollbench.analysis.figures.lines import Line, drawable
from pollbench.analysis.figures.panels import (
    ERROR_BAR,
    ends,
    error_bars,
    linear_limits,
    log_limits,
    panel_column,
    panel_references,
)
from pollbench.analysis.statistics.points import Repeats, order
from pollbench.analysis.statistics.stats import Estimate
from pollbench.analysis.views import Curve, Plot, Value

_MOST_TICK_LABELS = 12


@dataclass(frozen=True)
class _XAxis:
    """Places points along x: by a parameter's amount, by its rank, or by a measured mean."""

    name: str
    column: Column
    # The values in order, if they are not amounts of one unit.
    categories: list[Value]

    def place(self, point: Repeats) -> Estimate | None:
        if self.name not in point.parameters:
            return point.estimate(self.name)
        value = point.parameters[self.name]
        if value in self.categories:
            return Estimate(self.categories.index(value), None, None, 1)
        amount = quantity(value)
        return Estimate(amount[0], None, None, 1) if amount else None

    def place_reference(self, curve: Curve) -> tuple[list[float], list[float]]:
        pairs = list(zip(curve.x, curve.y, strict=False))
        if self.categories:
            ranks = {a[0]: i for i, value in enumerate(self.categories) if (a := quantity(value))}
            pairs = [(ranks[x], y) for x, y in pairs if x in ranks] if ranks else pairs
        return [x * self.column.factor for x, _ in pairs], [y for _, y in pairs]


def _x_axis(name: str, points: Sequence[Repeats]) -> _XAxis:
    column = describe(name)
    if name not in points[0].parameters:
        return _XAxis(name, column.fitted(v for p in points for v in p.samples(name)), [])
    values = list(
        dict.fromkeys(p.parameters[name] for p in points if p.parameters[name] is not None)
    )
    amounts = [amount for value in values if (amount := quantity(value))]
    units = {unit for size, unit in amounts if size}
    if len(amounts) < len(values) or len(units) > 1:
        ordered = values if name == "run" else sorted(values, key=order)
        return _XAxis(name, replace(column, factor=1), ordered)
    column = replace(column, unit=next(iter(units), "") or column.unit)
    return _XAxis(name, column.fitted(size for size, _ in amounts), [])


def _look(view: Plot, line: Line) -> dict[str, Any]:
    return {**line.look.line, "linestyle": "none"} if view.style == "points" else line.look.line


def _rates_by_size(view: Plot, line: Line) -> list[Value]:
    """The rates of a scatter's line, which no axis shows; empty unless there are several."""
    rates = sorted({point.parameters.get("rate") for point in line.points}, key=order)
    hidden = view.style == "points" and view.x != "rate" and not view.x.endswith("_pps")
    return rates if hidden and len(rates) > 1 else []


def _draw_line(
    canvas: Canvas, axes: Axes, view: Plot, line: Line, x: _XAxis, name: str, y: Column
) -> None:
    found = [(x.place(p), estimate, p) for p in line.points if (estimate := p.estimate(name))]
    for place, estimate, point in found:
        if place is None and x.name in point.parameters:
            # The key does not apply to this point, so its figure holds all along the axis.
            axes.axhline(estimate.mean * y.factor, **line.look.line, markevery=[0], clip_on=False)
            if estimate.low is not None and estimate.high is not None:
                band = estimate.low * y.factor, estimate.high * y.factor
                axes.axhspan(*band, color=line.look.colour, alpha=0.15, linewidth=0)
    placed = sorted(((at, e, p) for at, e, p in found if at), key=lambda item: item[0].mean)
    if not placed:
        return
    xs = [at.mean * x.column.factor for at, _, _ in placed]
    ys = [estimate.mean * y.factor for _, estimate, _ in placed]
    clip = bool(view.x_range or view.y_range)
    if rates := _rates_by_size(view, line):
        sizes = [
            6 + 36 * rates.index(p.parameters["rate"]) / (len(rates) - 1) for _, _, p in placed
        ]
        marker, colour = line.look.line["marker"], line.look.colour
        axes.scatter(xs, ys, sizes, colour, marker=marker, edgecolors="white", lw=0.3, zorder=3)
    else:
        axes.plot(xs, ys, **_look(view, line), zorder=3, clip_on=clip)
    axes.errorbar(
        xs,
        ys,
        error_bars([estimate for _, estimate, _ in placed], y.factor),
        error_bars([at for at, _, _ in placed], x.column.factor)
        if view.style == "points"
        else None,
        fmt="none",
        ecolor=line.look.colour,
        **ERROR_BAR,
    )
    for at_x, at_y, (at, estimate, point) in zip(xs, ys, placed, strict=True):
        canvas.interval(axes, at_x, ends(estimate, y.factor), line.look.colour, along_x=False)
        if view.style == "points":
            canvas.interval(axes, at_y, ends(at, x.column.factor), line.look.colour, along_x=True)
        if point.limit(name):
            axes.annotate("≥", (at_x, at_y), (0, 4), textcoords="offset points", ha="center")


def _finish_y(axes: Axes, view: Plot, y: Column, means: Sequence[float]) -> None:
    axes.set_ylabel(wrapped(y.heading, 22 if len(view.y) > 1 else 32))
    if view.y_range:
        axes.set_ylim(view.y_range[0] * y.factor, view.y_range[1] * y.factor)
    elif axes.get_yscale() == "log":
        axes.set_ylim(*log_limits(axes.dataLim.y0, axes.dataLim.y1, means))
    elif means:
        low, high = linear_limits(*axes.get_ylim(), means)
        positive = min(means) >= 0 and axes.dataLim.y0 >= 0
        axes.set_ylim(0 if positive else low, high * 1.05 if any(means) else 1)


def _finish_x(axes: Axes, view: Plot, x: _XAxis, places: Sequence[float]) -> None:
    axes.set_xlabel(wrapped(x.column.heading, 50))
    if x.categories:
        step = -(-len(x.categories) // _MOST_TICK_LABELS)
        labels = [wrapped(str(value), 24, 2) for value in x.categories[::step]]
        slanted = max(map(len, labels)) * len(labels) > 44
        axes.set_xticks(range(0, len(x.categories), step), labels)
        axes.set_xlim(-0.4, len(x.categories) - 0.6)
        for text in axes.get_xticklabels() if slanted else ():
            text.set(rotation=35, horizontalalignment="right", rotation_mode="anchor")
    elif view.x_range:
        axes.set_xlim(view.x_range[0] * x.column.factor, view.x_range[1] * x.column.factor)
    elif axes.get_xscale() == "log":
        axes.set_xlim(*log_limits(axes.dataLim.x0, axes.dataLim.x1, places))
    elif axes.get_xscale() == "symlog" and min(places) == 0:
        axes.set_xlim(-min(place for place in places if place) / 20, max(places) * 1.4)
    elif view.style == "points" and places:
        axes.set_xlim(*linear_limits(*axes.get_xlim(), places))


def draw_lines(view: Plot, points: Sequence[Repeats], lines: list[Line]) -> Canvas:
    canvas = Canvas(len(view.y))
    x = _x_axis(view.x, points)
    lines = drawable(lines, canvas)
    drawn = [point for line in lines for point in line.points]
    places = [at.mean * x.column.factor for point in drawn if (at := x.place(point))]
    for line in lines:
        canvas.legend[line.label or ("measured" if view.references else "")] = Line2D(
            [], [], **_look(view, line)
        )
    for axes, name in zip(canvas.panels, view.y, strict=True):
        y, means = panel_column(view, drawn, name)
        set_scale(axes, "x", places, view.x_log and not x.categories)
        set_scale(axes, "y", means, view.y_log)
        for line in lines:
            _draw_line(canvas, axes, view, line, x, name, y)
        for curve in panel_references(view, name):
            xs, ys = x.place_reference(curve)
            canvas.reference(axes, curve, xs, [value * y.factor for value in ys])
        _finish_y(axes, view, y, means)
    _finish_x(canvas.panels[-1], view, x, places)
    if rates := _rates_by_size(view, lines[0]):
        canvas.notes.append(f"Markers grow with the rate, from {rates[0]} to {rates[-1]}.")
    return canvas
