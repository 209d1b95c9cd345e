"""Descriptions of a report's figures and tables: data that a scenario writes and a report draws."""

from dataclasses import dataclass, field
from typing import Literal

Value = str | int | float | bool | None
Row = dict[str, Value]


@dataclass(frozen=True, kw_only=True)
class Curve:
    """A line that was not measured here, such as a model or a theoretical limit."""

    label: str
    x: list[float]
    y: list[float]
    # Decides how it is drawn and what the legend calls it.
    source: Literal["model", "limit", "published", "base"] = "model"
    # The column whose panel it is drawn in, in that column's unit; None is the first panel.
    # Over a histogram, x is in microseconds and y is a share, or a share per microsecond.
    column: str | None = None
    # In place of x, for bars that stand for names.
    names: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class _View:
    # The file name under figures/.
    name: str
    title: str
    note: str = ""
    # Warnings that belong in this view's own files, beyond those of the whole result.
    caveats: list[str] = field(default_factory=list)
    # The heading that it stands under.
    section: str = ""


@dataclass(frozen=True, kw_only=True)
class _Figure(_View):
    # Only rows with these values are drawn.
    where: Row = field(default_factory=dict)
    # One line per combination of these columns; None takes every parameter that varies.
    by: list[str] | None = None
    references: list[Curve] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Plot(_Figure):
    """Columns against a column, a panel per `y`: means of repeats with confidence intervals."""

    x: str
    y: list[str]
    table: Literal["trials", "results"] = "trials"
    style: Literal["lines", "bars", "points"] = "lines"
    x_log: bool = False
    y_log: bool = False
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    # What the caption calls intervals that `results` brings along, if they are not the usual.
    interval: str = ""
    kind: Literal["plot"] = "plot"


@dataclass(frozen=True, kw_only=True)
class HistogramPlot(_Figure):
    """A stored histogram, merged over repeats."""

    histogram: str
    style: Literal["tail", "cdf", "density"] = "tail"
    kind: Literal["histogram"] = "histogram"


@dataclass(frozen=True, kw_only=True)
class SeriesPlot(_Figure):
    """Stored series over time, a panel per (series, column), from each point's first repeat."""

    panels: list[tuple[str, str]]
    kind: Literal["series"] = "series"


@dataclass(frozen=True, kw_only=True)
class Table(_View):
    """Rows to show as they are."""

    rows: list[Row]
    # Also printed in the terminal when the run ends.
    headline: bool = False
    kind: Literal["table"] = "table"


View = Plot | HistogramPlot | SeriesPlot | Table
