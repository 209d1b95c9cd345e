"""Draws a Plot: means of repeats with their intervals, as lines, points or bars."""

from collections.abc import Sequence
from dataclasses import replace

from pollbench.analysis.columns import describe
from pollbench.analysis.figures.bars import draw_bars
from pollbench.analysis.figures.canvas import Canvas, sample_sizes
from pollbench.analysis.figures.curves import draw_lines
from pollbench.analysis.figures.lines import Line, chosen_rows, split
from pollbench.analysis.figures.panels import panel_references
from pollbench.analysis.findings.dataset import Dataset
from pollbench.analysis.statistics.points import Repeats, distinguishing, group
from pollbench.analysis.statistics.stats import INTERVAL_NAME
from pollbench.analysis.views import Plot


def _points(view: Plot, data: Dataset) -> list[Repeats]:
    rows = chosen_rows(data, view.table, view.where)
    present = set().union(*rows)
    keys = [key for key in (*data.keys(view.table), *(view.by or ())) if key in present]
    # Rows of `results` may differ in a column that is no parameter; they are no repeats.
    repeated = view.table == "results" and len(group(rows, [*keys, "repeat"])) < len(rows)
    if repeated or any(isinstance(row.get(view.x), str | bool) for row in rows):
        keys.append(view.x)
    points = group(rows, dict.fromkeys(keys))
    return [point for point in points if any(point.samples(column) for column in view.y)]


def _along(view: Plot, points: Sequence[Repeats]) -> list[str]:
    """The parameters that change along one line."""
    if view.x in points[0].parameters:
        return [view.x]
    if view.by is not None:
        return distinguishing(points, given=view.by)
    stem = view.x.removeprefix("dut_").rpartition("_")[0]
    return ["rate" if view.x.endswith("_pps") else stem]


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
    means = f"From {sample_sizes(counts)}, with the {view.interval or INTERVAL_NAME}."
    canvas.notes.insert(0, means if max(counts) > 1 else "n = 1, so there is no interval.")
    if causes := sorted(limit for limit in limits if limit):
        canvas.notes.append(f"≥: at least this; limited by the {' or '.join(causes)}.")


def _is_zero(view: Plot, points: Sequence[Repeats], name: str) -> bool:
    published = any(value for curve in panel_references(view, name) for value in curve.y)
    return not published and not any(value for point in points for value in point.samples(name))


def _zero_sentence(points: Sequence[Repeats], name: str) -> str:
    column = describe(name)
    bounds = [found.high for point in points if (found := point.estimate(name)) and found.high]
    if name == "loss_ratio" and bounds:
        bound = column.bound_text(max(bounds))
        return f"No frame was lost at any point, which puts the loss below {bound}."
    return f"{column.quantity} is zero at every point."


def zero_sentences(view: Plot, data: Dataset) -> list[str]:
    """What stands for the panels that would be empty."""
    points = _points(view, data)
    measured = (name for name in view.y if any(point.samples(name) for point in points))
    return [_zero_sentence(points, name) for name in measured if _is_zero(view, points, name)]


def draw_means(view: Plot, data: Dataset) -> Canvas | None:
    points = _points(view, data)
    if not points:
        return None
    measured = [name for name in view.y if any(point.samples(name) for point in points)]
    absent = [name for name in view.y if name not in measured]
    curves = [replace(curve, column=curve.column or view.y[0]) for curve in view.references]
    shown = [name for name in measured if not _is_zero(view, points, name)]
    if not shown:
        return None
    view = replace(view, y=shown, references=curves)
    lines = split(points, view.by, _along(view, points))
    # Lines of one point each would hide one another.
    one_x = len({row.get(view.x) for point in points for row in point.rows} - {None}) == 1
    if view.style == "bars" or (one_x and view.style == "lines" and not view.references):
        canvas = draw_bars(view, points)
    elif any(view.x in point.parameters or point.samples(view.x) for point in points):
        canvas = draw_lines(view, points, lines)
    else:
        return None
    _record(canvas, view, lines)
    if absent:
        canvas.notes.append(f"Not measured: {', '.join(absent)}.")
    return canvas
