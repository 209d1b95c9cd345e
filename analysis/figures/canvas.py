"""What all figures share: stacked panels, axes, reference curves, the legend and the layout."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from pollbench.analysis.columns import digits
from pollbench.analysis.figures.style import PNG_DPI, WIDTH_INCHES
from pollbench.analysis.tables import printable
from pollbench.analysis.views import Curve, Row

_LEGEND_ROW_INCHES = 0.15
_FOOT_LINE_INCHES = 0.105
# Figures with as many panels are as tall, with a legend of up to this height or without.
_LEGEND_INCHES = 0.36
_REFERENCE_DOTS = ((1, 1.5), (1, 3), (1, 1, 1, 3), (0.6, 0.8))
_REFERENCE_WORDS = {
    "model": ("model", "theoretical"),
    "limit": ("limit", "theoretical", "line rate", "budget"),
    "published": ("published", "paper"),
    "base": ("",),
}


def wrapped(text: str, width: int, most_lines: int = 3) -> str:
    return textwrap.fill(printable(text), width, max_lines=most_lines, placeholder="…")


def sample_sizes(counts: Iterable[int]) -> str:
    found = sorted(set(counts))
    return f"n = {found[0]}" + (f" to {found[-1]}" if len(found) > 1 else "")


class _LogTicks(LogLocator):
    """Ticks at 1, 2 and 5 where they fit. Intervals widen an axis, so it decides when drawn."""

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        if vmax < 3 * vmin:
            return MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(vmin, vmax)
        room = 20 if vmax >= 1e4 else 100
        self.set_params(subs=(1, 2, 5) if vmax < room * vmin else (1,), numticks=6)
        return super().tick_values(vmin, vmax)


def set_scale(axes: Axes, which: Literal["x", "y"], values: Sequence[float], log: bool) -> None:
    """Plain numbers on the ticks. A logarithmic axis that has to show zero is linear near it."""
    axis = axes.xaxis if which == "x" else axes.yaxis
    scale = axes.set_xscale if which == "x" else axes.set_yscale
    positive = [value for value in values if value > 0]
    if log and positive and len(positive) < len(values):
        threshold = 10.0 ** int(f"{min(positive):e}".partition("e")[2])
        scale("symlog", linthresh=threshold, linscale=0.5)
    elif log and positive:
        scale("log")
        axis.set_major_locator(_LogTicks())
    elif which == "x":
        bins: int | Literal["auto"] = 4 if max(values, default=0) >= 1000 else "auto"
        whole = all(value == round(value) for value in values)
        axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 5, 10], integer=whole))
    axis.set_major_formatter(FuncFormatter(lambda value, _: digits(round(value, 12), 6)))
    # Minor ticks would take a quarter of the time that a report needs.
    axis.set_minor_locator(NullLocator())


class Canvas:
    """A figure being drawn, with the numbers in it (`data`) and how to read them (`notes`)."""

    def __init__(self, panels: int, panel_inches: float | None = None) -> None:
        self.figure = Figure(dpi=PNG_DPI)
        FigureCanvasAgg(self.figure)
        grid = self.figure.subplots(panels, 1, squeeze=False, sharex=panel_inches is None)
        self.panels: list[Axes] = list(grid[:, 0])
        usual_inches = 1.75 if panels == 1 else 1.25
        self._panels_inches = panels * max(panel_inches or 0, usual_inches) + 0.4
        # Each end of each interval, as (axes, x, y, whether it runs along x, colour).
        self.interval_ends: list[tuple[Axes, float, float, bool, str]] = []
        self.legend: dict[str, Artist] = {}
        self.notes: list[str] = []
        self.data: list[Row] = []
        self._references = 0

    def reference(self, axes: Axes, curve: Curve, x: Sequence[float], y: Sequence[float]) -> None:
        """Draw what was not measured here: black, dotted or starred, and named for what it is."""
        dots = _REFERENCE_DOTS[self._references % len(_REFERENCE_DOTS)]
        look: dict[str, Any] = {"linestyle": (0, dots), "linewidth": 1}
        if curve.source == "base":
            look = {"linestyle": "none", "marker": "|", "markersize": 14}
        elif curve.source == "published" or len(x) == 1:
            marker = ("*", "x", "+", "1")[self._references % 4]
            look = {"linestyle": "none", "marker": marker, "markersize": 7, "mfc": "white"}
        self._references += 1
        named = any(word in curve.label.lower() for word in _REFERENCE_WORDS[curve.source])
        label = curve.label if named else f"{curve.label} ({curve.source})"
        (self.legend[label],) = axes.plot(
            x, y, color="black", markeredgewidth=0.7, zorder=4, **look
        )
        places: Sequence[str | float] = curve.names or curve.x
        self.data += [
            {"line": label, "source": curve.source, "x": at, "y": value}
            for at, value in zip(places, curve.y, strict=False)
        ]

    def interval(
        self, axes: Axes, at: float, ends: tuple[float, float], colour: str, *, along_x: bool
    ) -> None:
        for end in ends:
            x, y = (end, at) if along_x else (at, end)
            self.interval_ends.append((axes, x, y, along_x, colour))

    def _add_legend(self) -> float:
        labels = [wrapped(label, 52) for label in self.legend]
        if not any(labels):
            return 0
        columns = max(1, min(len(labels), 62 // (max(map(len, labels)) + 9)))
        self.figure.legend(
            self.legend.values(), labels, loc="upper center", ncols=columns, borderaxespad=0.1
        )
        lines = sum(label.count("\n") + 1 for label in labels)
        return -(-lines // columns) * _LEGEND_ROW_INCHES + 0.06

    def _mark_cut_intervals(self) -> None:
        cut = False
        for axes, x, y, along_x, colour in self.interval_ends:
            (low, high), end = (axes.get_xlim(), x) if along_x else (axes.get_ylim(), y)
            if not low <= end <= high:
                edge, cut = min(max(end, low), high), True
                marker = ("<>" if along_x else "v^")[bool(end > high)]
                at = (edge, y) if along_x else (x, edge)
                axes.plot(
                    *at, marker, color=colour, ms=3, clip_on=False, scalex=False, scaley=False
                )
        self.notes += ["An arrowhead marks an interval that goes on beyond the axis."] * cut

    def finish(self, caveats: Sequence[str]) -> None:
        """Lay the figure out once for all formats. `caveats` go into the image itself."""
        self._mark_cut_intervals()
        top = self._add_legend()
        panels_inches = self._panels_inches + max(_LEGEND_INCHES - top, 0)
        foot = [wrapped(text, 76, 8) for text in caveats]
        bottom = sum(text.count("\n") + 1 for text in foot) * _FOOT_LINE_INCHES + 0.04
        height = top + panels_inches + bottom
        self.figure.set_size_inches(WIDTH_INCHES, height)
        self.figure.text(0.015, 0.03 / height, "\n".join(foot), size=6, color="#333", va="bottom")
        area = (0, bottom / height, 1, panels_inches / height)
        # First, since it moves labels outwards, and the layout has to make room for that.
        self.figure.align_ylabels()
        ConstrainedLayoutEngine(rect=area).execute(self.figure)
