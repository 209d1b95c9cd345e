"""Draws the figures that views describe, and saves each as PDF, PNG and CSV."""

import re
import warnings
from pathlib import Path

import matplotlib.style

from pollbench.analysis.errors import PollbenchWarning
from pollbench.analysis.figures import fonts
from pollbench.analysis.figures.canvas import Canvas
from pollbench.analysis.figures.details import draw_histogram, draw_series
from pollbench.analysis.figures.means import draw_means
from pollbench.analysis.figures.style import RC
from pollbench.analysis.findings.cautions import power_notes
from pollbench.analysis.findings.dataset import Dataset
from pollbench.analysis.tables import save_csv
from pollbench.analysis.views import HistogramPlot, Plot, SeriesPlot

FigureView = Plot | HistogramPlot | SeriesPlot


def draw(view: FigureView, data: Dataset) -> Canvas | None:
    """The finished figure, or None if no valid trial has what the view asks for."""
    if isinstance(view, Plot):
        canvas = draw_means(view, data)
    elif isinstance(view, HistogramPlot):
        canvas = draw_histogram(view, data)
    else:
        canvas = draw_series(view, data)
    if canvas:
        if any(re.search("watts|joules", str(row.get("column"))) for row in canvas.data):
            canvas.notes += power_notes(*data.runs.values())
        canvas.finish([*data.caveats, *view.caveats])
    return canvas


def _save(view: FigureView, data: Dataset, stem: Path, more_fonts: list[str]) -> set[str] | None:
    """The characters that the fonts lacked, or None if there is nothing to draw."""
    style = RC | {"font.family": [RC["font.family"], *more_fonts]}
    # Starting from the defaults keeps a user's matplotlibrc out of the one style.
    with matplotlib.style.context(["default", style]), warnings.catch_warnings(record=True) as said:
        warnings.filterwarnings("always", "Glyph .* missing")
        canvas = draw(view, data)
        if canvas is None:
            return None
        canvas.figure.savefig(f"{stem}.png")
        canvas.figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})
    save_csv(Path(f"{stem}.csv"), canvas.data, [*data.caveats, *view.caveats])
    lacking = set()
    for each in said:
        if found := re.match(r"Glyph (\d+)", str(each.message)):
            lacking.add(chr(int(found[1])))
        else:
            warnings.showwarning(each.message, each.category, each.filename, each.lineno)
    return set(filter(str.isprintable, lacking))


def save_figure(view: FigureView, data: Dataset, stem: Path) -> bool:
    """Write `stem`.pdf, .png and .csv. False if there is nothing to draw."""
    lacking = _save(view, data, stem, [])
    if lacking:
        families, missing = fonts.fallbacks(frozenset(lacking))
        if families:
            _save(view, data, stem, families)
        if missing:
            warnings.warn(fonts.advice(missing), PollbenchWarning, stacklevel=2)
    return lacking is not None
