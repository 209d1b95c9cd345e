"""Draws the figures that views describe, and saves each with its caption and its numbers."""

import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import matplotlib.style

from pollbench.analysis.errors import PollbenchWarning
from pollbench.analysis.figures import fonts
from pollbench.analysis.figures.canvas import Canvas
from pollbench.analysis.figures.captions import point_shown
from pollbench.analysis.figures.details import draw_histogram, draw_series
from pollbench.analysis.figures.means import draw_means, zero_sentences
from pollbench.analysis.figures.style import RC
from pollbench.analysis.findings.cautions import EMULATED, power_notes
from pollbench.analysis.findings.dataset import Dataset
from pollbench.analysis.tables import figure_to_latex, save_csv
from pollbench.analysis.views import HistogramPlot, Plot, SeriesPlot

FigureView = Plot | HistogramPlot | SeriesPlot


def draw(view: FigureView, data: Dataset) -> Canvas | None:
    """The finished figure, or None if it would have nothing in it."""
    if isinstance(view, Plot):
        canvas = draw_means(view, data)
    elif isinstance(view, HistogramPlot):
        canvas = draw_histogram(view, data)
    else:
        canvas = draw_series(view, data)
    if canvas:
        if any(re.search("watts|joules", str(row.get("column"))) for row in canvas.data):
            canvas.notes += power_notes(*data.runs.values())
        # An image gets copied without its caption, and nothing else says that it is unfit.
        canvas.finish([caveat for caveat in data.caveats if caveat == EMULATED])
    return canvas


@dataclass(frozen=True)
class Saved:
    # Without the title. Where nothing was drawn, it says what there is to say.
    caption: str
    # 0 where nothing was drawn.
    height_inches: float = 0


def _caption(view: FigureView, data: Dataset, canvas: Canvas | None) -> str:
    zeros = zero_sentences(view, data) if isinstance(view, Plot) else []
    if canvas is None:
        return " ".join(zeros) or "Not drawn, since no valid trial has its readings."
    texts = (point_shown(view, data), *canvas.notes, *zeros, view.note, *view.caveats)
    return " ".join(filter(None, texts))


def _save(
    view: FigureView, data: Dataset, stem: Path, more_fonts: list[str]
) -> tuple[Canvas | None, set[str]]:
    """With the characters that the fonts lacked."""
    style = RC | {"font.family": [RC["font.family"], *more_fonts]}
    # Starting from the defaults keeps a user's matplotlibrc out of the one style.
    with matplotlib.style.context(["default", style]), warnings.catch_warnings(record=True) as said:
        warnings.filterwarnings("always", "Glyph .* missing")
        if canvas := draw(view, data):
            canvas.figure.savefig(f"{stem}.png")
            canvas.figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})
    lacking = set()
    for each in said:
        if found := re.match(r"Glyph (\d+)", str(each.message)):
            lacking.add(chr(int(found[1])))
        else:
            warnings.showwarning(each.message, each.category, each.filename, each.lineno)
    return canvas, set(filter(str.isprintable, lacking))


def save_with_caption(view: FigureView, data: Dataset, stem: Path) -> Saved:
    """Write `stem`.pdf, .png, .csv and .tex, unless there is nothing to draw."""
    canvas, lacking = _save(view, data, stem, [])
    caption = _caption(view, data, canvas)
    if canvas is None:
        return Saved(caption)
    if lacking:
        families, missing = fonts.fallbacks(frozenset(lacking))
        if families:
            _save(view, data, stem, families)
        if missing:
            warnings.warn(fonts.advice(missing), PollbenchWarning, stacklevel=2)
    save_csv(Path(f"{stem}.csv"), canvas.data, [*data.caveats, *view.caveats])
    whole = " ".join([f"{view.title}.", caption, *data.caveats])
    Path(f"{stem}.tex").write_text(figure_to_latex(f"{stem.name}.pdf", whole), "utf-8")
    return Saved(caption, canvas.figure.get_figheight())


def save_figure(view: FigureView, data: Dataset, stem: Path) -> bool:
    """False if there is nothing to draw."""
    return bool(save_with_caption(view, data, stem).height_inches)
