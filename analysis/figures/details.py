"""Draws the histograms and time series that are stored with each trial."""

import math
from itertools import accumulate

import numpy as np
from matplotlib.ticker import FuncFormatter

from pollbench.analysis.columns import describe, digits
from pollbench.analysis.figures.canvas import Canvas, sample_sizes, set_scale, wrapped
from pollbench.analysis.figures.lines import Line, chosen_rows, drawable, split
from pollbench.analysis.findings.dataset import Dataset
from pollbench.analysis.statistics.points import group, order
from pollbench.analysis.store.histogram import Histogram
from pollbench.analysis.views import HistogramPlot, SeriesPlot

_DENSITY_BINS = 80
_Y_HEADINGS = {
    "tail": "Share of samples at or above",
    "cdf": "Share of samples at or below",
    "density": "Density (1/µs)",
}


def _lines(view: HistogramPlot | SeriesPlot, data: Dataset) -> list[Line]:
    keys = dict.fromkeys([*data.keys("trials"), *(view.by or ())])
    points = group(chosen_rows(data, "trials", view.where), keys)
    return split(points, view.by, []) if points else []


def _merged(line: Line, name: str, data: Dataset) -> tuple[Histogram, int]:
    """Adds one trial at a time, so that memory does not grow with the repeats."""
    total, trials = Histogram(), 0
    for row in line.points[0].rows:
        part = data.details(row).histograms.get(name)
        if part and part.buckets:
            total, trials = Histogram.merged([total, part]), trials + 1
    return total, trials


def _curve(histogram: Histogram, style: str, top_us: float) -> tuple[list[float], list[float]]:
    """x in microseconds, and y as `style` asks."""
    total = histogram.count
    middles = [(low + width / 2) / 1000 for low, width, _ in histogram.buckets]
    counts = [count for _, _, count in histogram.buckets]
    through = list(accumulate(counts))
    if style == "cdf":
        return middles, [count / total for count in through]
    if style == "tail":
        return middles, [(total - before) / total for before in (0, *through[:-1])]
    # Spreading each bucket over its width avoids the comb that buckets across bin edges make.
    bounds = [edge / 1000 for low, width, _ in histogram.buckets for edge in (low, low + width)]
    shares = [c / total for pair in zip((0, *through), through, strict=False) for c in pair]
    edges = np.linspace(0, top_us, _DENSITY_BINS + 1)
    density = np.diff(np.interp(edges, bounds, shares)) / np.diff(edges)
    return ((edges[:-1] + edges[1:]) / 2).tolist(), density.tolist()


def draw_histogram(view: HistogramPlot, data: Dataset) -> Canvas | None:
    canvas = Canvas(1)
    axes = canvas.panels[0]
    merged = [
        (ln, *_merged(ln, view.histogram, data)) for ln in drawable(_lines(view, data), canvas)
    ]
    found = [(line, histogram, trials) for line, histogram, trials in merged if trials]
    if not found:
        return None
    top_us = max(1, *(h.percentile_ns(99) or 0 for _, h, _ in found)) / 1000 * 1.2
    every_x: list[float] = []
    for line, histogram, _ in found:
        x, y = _curve(histogram, view.style, top_us)
        every_x += x
        steps = {"tail": "steps-pre", "cdf": "steps-post", "density": "default"}[view.style]
        marks = [len(x) * i // 6 for i in range(1, 6)]
        label = line.label or ("measured" if view.references else "")
        (canvas.legend[label],) = axes.plot(
            x, y, drawstyle=steps, markevery=marks, **line.look.line
        )
        canvas.data += [
            {"line": line.label, "source": "measured", "x": at, "y": share}
            for at, share in zip(x, y, strict=True)
        ]
    for curve in view.references:
        canvas.reference(axes, curve, curve.x, curve.y)
    names = {"x": f"{view.histogram}_us", "y": view.style}
    canvas.data = [{names.get(k, k): v for k, v in row.items()} for row in canvas.data]
    set_scale(axes, "x", every_x, view.style != "density" and max(every_x) > 10 * min(every_x))
    axes.set(xlabel=wrapped(describe(names["x"]).heading, 50), ylabel=_Y_HEADINGS[view.style])
    counts = [histogram.count for _, histogram, _ in found]
    if view.style == "tail":
        set_scale(axes, "y", [1 / max(counts) / 50, 1], log=True)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{digits(share * 100)} %"))
    else:
        axes.set_ylim(bottom=0)
    samples = " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))
    repeats = sample_sizes(trials for _, _, trials in found)
    canvas.notes.insert(0, f"Each line merges {repeats} trials, {samples} samples.")
    if view.style == "density":
        axes.set_xlim(0, top_us)
        canvas.notes.append("The axis ends a little beyond the 99th percentile.")
    return canvas


def draw_series(view: SeriesPlot, data: Dataset) -> Canvas | None:
    probe = Canvas(1)
    stored = [
        (line, data.details(min(line.points[0].rows, key=lambda row: order(row["repeat"]))).series)
        for line in drawable(_lines(view, data), probe)
    ]
    panels = [
        (series, name)
        for series, name in view.panels
        if any(value is not None for _, s in stored for value in s.get(series, {}).get(name, ()))
    ]
    if not panels:
        return None
    canvas = Canvas(len(panels))
    canvas.notes = ["Each line is one trial: its point's first valid repeat.", *probe.notes]
    for axes, (series, name) in zip(canvas.panels, panels, strict=True):
        traces = [(line, s[series]) for line, s in stored if name in s.get(series, {})]
        values = [value for _, trace in traces for value in trace[name] if value is not None]
        column = describe(name).fitted(values)
        for line, trace in traces:
            pairs = [(t, v) for t, v in zip(trace.get("t_s", ()), trace[name], strict=False)]
            x = [math.nan if t is None else t for t, _ in pairs]
            y = [math.nan if v is None else v * column.factor for _, v in pairs]
            marks = max(1, len(x) // 6)
            (canvas.legend[line.label],) = axes.plot(x, y, markevery=marks, **line.look.line)
            canvas.data += [
                {"line": line.label, "source": "measured", "t_s": t, "column": name, "value": v}
                for t, v in pairs
            ]
        for curve in view.references:
            if (curve.column or view.panels[0][1]) == name:
                canvas.reference(axes, curve, curve.x, [v * column.factor for v in curve.y])
        set_scale(axes, "y", values, log=False)
        axes.set_ylabel(wrapped(column.heading, 22))
        if min(values) >= 0:
            axes.set_ylim(0, axes.get_ylim()[1] * 1.08 if any(values) else 1)
    canvas.panels[-1].set_xlabel(describe("t_s").heading)
    if absent := [name for series, name in view.panels if (series, name) not in panels]:
        canvas.notes.append(f"Not measured: {', '.join(absent)}.")
    return canvas
