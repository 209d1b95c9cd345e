"""Draws a Plot: means of repeats with their intervals, as lines, points or bars."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from pollbench.analysis.columns import Column, describe, digits, quantity
from pollbench.analysis.dataset import Dataset
from pollbench.analysis.figures.canvas import Canvas, sample_sizes, set_scale, wrapped
from pollbench.analysis.figures.lines import Line, chosen_rows, drawable, split
from pollbench.analysis.points import Point, distinguishing, group, order
from pollbench.analysis.stats import INTERVAL_NAME, Estimate
from pollbench.analysis.views import Curve, Plot, Value

_MOST_BARS = 30
_MOST_TICK_LABELS = 12


@dataclass(frozen=True)
class _XAxis:
    """Places points along x: by a parameter's amount, by its rank, or by a measured mean."""

    name: str
    column: Column
    # The values in order, if they are not amounts of one unit.
    categories: list[Value]

    def place(self, point: Point) -> Estimate | None:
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


def _x_axis(name: str, points: Sequence[Point]) -> _XAxis:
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


def _points(view: Plot, data: Dataset) -> list[Point]:
    rows = chosen_rows(data, view.table, view.where)
    present = set().union(*rows)
    keys = [key for key in (*data.keys(view.table), *(view.by or ())) if key in present]
    # Rows of `results` may differ in a column that is no parameter; they are no repeats.
    repeated = view.table == "results" and len(group(rows, [*keys, "repeat"])) < len(rows)
    if repeated or any(isinstance(row.get(view.x), str | bool) for row in rows):
        keys.append(view.x)
    points = group(rows, dict.fromkeys(keys))
    return [point for point in points if any(point.samples(column) for column in view.y)]


def _along(view: Plot, points: Sequence[Point]) -> list[str]:
    """The parameters that change along one line."""
    if view.x in points[0].parameters:
        return [view.x]
    if view.by is not None:
        return distinguishing(points, given=view.by)
    stem = view.x.removeprefix("dut_").rpartition("_")[0]
    return ["rate" if view.x.endswith("_pps") else stem]


def _errors(estimates: Sequence[Estimate], factor: float) -> list[list[float]]:
    return [
        [0 if e.low is None else max(0, e.mean - e.low) * factor for e in estimates],
        [0 if e.high is None else max(0, e.high - e.mean) * factor for e in estimates],
    ]


def _look(view: Plot, line: Line) -> dict[str, Any]:
    return {**line.look.line, "linestyle": "none"} if view.style == "points" else line.look.line


def _draw_line(axes: Axes, view: Plot, line: Line, x: _XAxis, name: str, y: Column) -> None:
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
    axes.plot(xs, ys, **_look(view, line), zorder=3, clip_on=bool(view.x_range or view.y_range))
    axes.errorbar(
        xs,
        ys,
        _errors([estimate for _, estimate, _ in placed], y.factor),
        _errors([at for at, _, _ in placed], x.column.factor) if view.style == "points" else None,
        fmt="none",
        ecolor=line.look.colour,
        elinewidth=0.7,
        capsize=1.5,
        capthick=0.7,
    )
    for at_x, at_y, (_, _, point) in zip(xs, ys, placed, strict=True):
        if point.limit(name):
            axes.annotate("≥", (at_x, at_y), (0, 4), textcoords="offset points", ha="center")


def _finish_y(axes: Axes, view: Plot, y: Column, means: Sequence[float]) -> None:
    axes.set_ylabel(wrapped(y.heading, 22 if len(view.y) > 1 else 32))
    if view.y_range:
        axes.set_ylim(view.y_range[0] * y.factor, view.y_range[1] * y.factor)
    elif axes.get_yscale() == "log":
        axes.set_ylim(bottom=max(axes.get_ylim()[0], min(means) / 4))
    elif min(means, default=0) >= 0:
        axes.set_ylim(0, axes.get_ylim()[1] * 1.05 if any(means) else 1)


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
        axes.set_xlim(left=max(axes.get_xlim()[0], min(places) / 4))
    elif axes.get_xscale() == "symlog" and min(places) == 0:
        axes.set_xlim(-min(place for place in places if place) / 20, max(places) * 1.4)


def _column(view: Plot, points: Sequence[Point], name: str) -> tuple[Column, list[float]]:
    """The column in the unit that suits it, and the values that its panel must show."""
    means = [estimate.mean for point in points if (estimate := point.estimate(name))]
    means += [value for curve in _references(view, name) for value in curve.y]
    column = describe(name).fitted(means)
    return column, [mean * column.factor for mean in means]


def _references(view: Plot, name: str) -> list[Curve]:
    return [curve for curve in view.references if (curve.column or view.y[0]) == name]


def _draw_lines(view: Plot, points: Sequence[Point], lines: list[Line]) -> Canvas:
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
        y, means = _column(view, drawn, name)
        set_scale(axes, "x", places, view.x_log and not x.categories)
        set_scale(axes, "y", means, view.y_log)
        for line in lines:
            _draw_line(axes, view, line, x, name, y)
        for curve in _references(view, name):
            xs, ys = x.place_reference(curve)
            canvas.reference(axes, curve, xs, [value * y.factor for value in ys])
        _finish_y(axes, view, y, means)
    _finish_x(canvas.panels[-1], view, x, places)
    return canvas


def _draw_bars(view: Plot, points: Sequence[Point]) -> Canvas:
    """Bars lie on their side, where each has room for its whole name."""
    by = [key for key in dict.fromkeys((view.x, *(view.by or ()))) if key in points[0].parameters]
    every = split(points, by, [])
    longest = max(len(bar.label) for bar in every)
    bar_inches = 0.2 if longest <= 24 else 0.28 if longest <= 48 else 0.38
    canvas = Canvas(len(view.y), min(len(every), _MOST_BARS) * bar_inches + 0.45)
    bars = drawable(every, canvas, _MOST_BARS)
    for axes, name in zip(canvas.panels, view.y, strict=True):
        y, means = _column(view, points, name)
        set_scale(axes, "x", means, view.y_log)
        for rank, bar in enumerate(bars):
            _draw_bar(axes, rank, bar, name, y)
        for curve in _references(view, name):
            ranks, ys = _bar_ranks(view, bars, curve)
            canvas.reference(axes, curve, [value * y.factor for value in ys], ranks)
        axes.set_yticks(range(len(bars)), [wrapped(bar.label, 24) for bar in bars])
        axes.set(ylim=(len(bars) - 0.4, -0.6), xlabel=wrapped(y.heading, 36))
        axes.grid(visible=False, axis="y")
        axes.margins(x=0.2)
        if view.y_range:
            axes.set_xlim(view.y_range[0] * y.factor, view.y_range[1] * y.factor)
        elif axes.get_xscale() != "log" and min(means, default=0) >= 0:
            axes.set_xlim(0, None if any(means) else 1)
    return canvas


def _bar_ranks(view: Plot, bars: Sequence[Line], curve: Curve) -> tuple[list[float], list[float]]:
    """A reference's x is the amount of the bars that it belongs to, or else a bar's rank."""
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
        xerr=_errors([estimate], y.factor) if estimate.high is not None else None,
        color=bar.look.colour,
        edgecolor="white",
        hatch=bar.look.hatch,
        error_kw={"elinewidth": 0.7, "capsize": 1.5, "capthick": 0.7},
    )
    text = ("≥" if point.limit(name) else "") + digits(estimate.mean * y.factor)
    end = (estimate.mean if estimate.high is None else estimate.high) * y.factor
    axes.annotate(text, (end, rank), (3, 0), textcoords="offset points", va="center", size=6.5)


def _record(canvas: Canvas, view: Plot, lines: Sequence[Line]) -> None:
    counts = []
    limits = set()
    for line in lines:
        for point in line.points:
            measured_x = None if view.x in point.parameters else point.estimate(view.x)
            for name in view.y:
                if estimate := point.estimate(name):
                    counts.append(estimate.n)
                    limits.add(point.limit(name))
                    canvas.data.append(
                        {
                            "line": line.label,
                            "source": "measured",
                            view.x: measured_x.mean if measured_x else point.parameters.get(view.x),
                            "column": name,
                            "mean": estimate.mean,
                            "ci_low": estimate.low,
                            "ci_high": estimate.high,
                            "n": estimate.n,
                            "at_least": point.limit(name) is not None,
                        }
                    )
    means = f"Mean of {sample_sizes(counts)} with its {INTERVAL_NAME}."
    canvas.notes.insert(0, means if max(counts) > 1 else "n = 1, so there is no interval.")
    if causes := sorted(limit for limit in limits if limit):
        canvas.notes.append(f"≥: at least this; limited by the {' or '.join(causes)}.")


def draw_means(view: Plot, data: Dataset) -> Canvas | None:
    points = _points(view, data)
    if not points:
        return None
    measured = [name for name in view.y if any(point.samples(name) for point in points)]
    absent = [name for name in view.y if name not in measured]
    curves = [replace(curve, column=curve.column or view.y[0]) for curve in view.references]
    view = replace(view, y=measured, references=curves)
    lines = split(points, view.by, _along(view, points))
    if view.style == "bars":
        canvas = _draw_bars(view, points)
    elif any(view.x in point.parameters or point.samples(view.x) for point in points):
        canvas = _draw_lines(view, points, lines)
    else:
        return None
    _record(canvas, view, lines)
    if absent:
        canvas.notes.append(f"Not measured: {', '.join(absent)}.")
    return canvas
