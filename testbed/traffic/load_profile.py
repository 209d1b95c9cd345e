"""Finds the one series of loads over time in a table, and gives its shape."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, takewhile
from pathlib import Path
from statistics import fmean

from pollbench.analysis.errors import InputError
from pollbench.testbed.text_files import read_text
from pollbench.testbed.traffic import cells
from pollbench.testbed.traffic.cells import GAPS, Cell
from pollbench.testbed.traffic.sheets import Line, lines_of

# As in dataplane/apps/generator/schedule.h.
MAX_ROWS = 4096
Corners = tuple[tuple[float, float], ...]

_TIME_HEADING = re.compile(r"(?i)(time|date|hour|minute|second|elapsed|epoch|zeit|stunde|t\b)")
_SERIES_HEADING = re.compile(r"(?i)series|iface|interface|device|instance|host|port|name|metric")
_MOST_NAMED = 12


@dataclass(frozen=True)
class Profile:
    # (time, load), both scaled so that they end at 1 and peak at 1.
    corners: Corners
    # For the user to check.
    reading: str
    # What differs from the file.
    caveats: tuple[str, ...]


def _most(rows: Sequence[Line], column: int, test: Callable[[str], bool]) -> bool:
    filled = [text for row in rows if (text := row.cell(column)).lower() not in GAPS]
    return 2 * sum(map(test, filled)) >= len(filled) > 0


def _is_value(text: str) -> bool:
    return cells.is_number(text) or cells.is_clock(text) or cells.is_date(text)


def _is_row(line: Line) -> bool:
    return len(line.cells) > 1 and all(map(_is_value, line.cells))


def _heads_times(line: Line) -> bool:
    word = re.sub(r"\s*[(\[].*", "", line.cells[0])
    is_detail = any(map(cells.is_date, line.cells[1:2])) and not line.cells[2:]
    return bool(re.fullmatch(r"(?i)time(stamp)?|date|hours?|t", word)) and not (
        is_detail or line.is_comment
    )


def _split(path: Path, lines: Sequence[Line]) -> tuple[list[str], list[Line]]:
    """The columns' headings, and the rows below them. Titles are left out."""
    # A heading below a row of values begins no table: those rows would be lost.
    leading = takewhile(lambda line: line.is_comment or not _is_row(line), lines)
    top = next((n + 1 for n, line in enumerate(leading) if _heads_times(line)), 0)
    values = {n: sum(map(_is_value, lines[n].cells)) for n in range(top, len(lines))}
    starts = (n for least in (2, 1) for n in values if values[n] >= least)
    first = next((n for n in starts if not lines[n].is_comment), len(lines))
    # Rows with a gap or a mistake belong to the table too.
    while top < first < len(lines) and not (above := lines[first - 1]).is_comment:
        if not values[first - 1] or len(above.cells) > len(lines[first].cells):
            break
        first -= 1
    rows = [line for line in lines[first:] if not line.is_comment]
    if not rows:
        raise InputError(f"{path} spans no time", "Give a time and a load in two or more rows.")
    width = max(2, len(rows[0].cells))
    names = [
        line.cells for line in lines[:first] if not line.is_comment or line is lines[first - 1]
    ]
    # rrdtool has no heading over its times.
    if names and len(names[-1]) == width - 1 and re.fullmatch(r"\d{9,}", rows[0].cells[0]):
        names = [["time", *names[-1]]]
    if not names or len(names[-1]) < min(len(row.cells) for row in rows):
        return [f"column {n + 1}" for n in range(width)], rows
    # A row of units or of groups adds to the headings.
    stacked = [each for each in names[-2:] if len(each) == len(names[-1])]
    return [" ".join(column).strip() for column in zip(*stacked, strict=True)], rows


def _time_columns(headings: Sequence[str], rows: Sequence[Line]) -> list[int]:
    columns = range(len(headings))
    dates, clocks = (
        [c for c in columns if _most(rows, c, f)] for f in (cells.is_date, cells.is_clock)
    )
    if dates:
        return dates[:1] if ":" in rows[0].cell(dates[0]) else dates[:1] + clocks[:1]
    numbers = [c for c in columns if _most(rows, c, cells.is_number)]
    named = [c for c in numbers if _TIME_HEADING.match(headings[c])]
    return (clocks or named or (numbers if numbers[1:] else [0]))[:1]


def _names_series(heading: str, labels: Sequence[str]) -> bool:
    """Whether a column of text tells series apart, or only has remarks."""
    counts = Counter(labels)
    alternates = 2 * sum(a != b for a, b in pairwise(labels)) > len(labels)
    interleaved = alternates and min(counts.values()) > 1 and "" not in counts
    return len(counts) > 1 and (interleaved or bool(_SERIES_HEADING.match(heading)))


def _series(
    headings: Sequence[str], rows: Sequence[Line], time_columns: Sequence[int]
) -> dict[str, tuple[int, list[Line]]]:
    """By name, each with its column and its rows."""
    others = [c for c, name in enumerate(headings) if c not in time_columns and name != "interval"]
    numbers = [c for c in others if _most(rows, c, cells.is_number)]
    labels = [
        c
        for c in others
        if c not in numbers and _names_series(headings[c], [r.cell(c) for r in rows])
    ]
    groups: dict[str, list[Line]] = {}
    for row in rows:
        groups.setdefault(" ".join(row.cell(c) for c in labels), []).append(row)
    twice = {name for name, count in Counter(headings).items() if count > 1 or not name}
    return {
        f"{label} {headings[c]}{f' column {c + 1}' * (headings[c] in twice)}".strip(): (c, own)
        for label, own in groups.items()
        for c in numbers or others[:1]
    }


def _choose(path: Path, names: Sequence[str], wanted: str | None) -> str:
    words = (wanted or "").casefold().split()
    exact = [name for name in names if name.casefold().split() == (words or ["load"])]
    found = exact or [name for name in names if set(words) <= set(name.casefold().split())]
    if len(found) == 1:
        return found[0]
    if not names:
        raise InputError(f"{path} has no column of loads", "Give a time and a load in each row.")
    listed = ", ".join((found or names)[:_MOST_NAMED]) + ", …" * bool(
        (found or names)[_MOST_NAMED:]
    )
    raise InputError(
        f"{path} has {len(found) or 'no'} series{f' named {wanted!r}' * bool(wanted)}",
        f"Name one with --set load_column=NAME: {listed}",
    )


def _check_order(path: Path, rows: Sequence[Line], times: Sequence[float]) -> None:
    for row, (earlier, later) in zip(rows[1:], pairwise(times), strict=True):
        if later < earlier:
            raise InputError(
                f"{row.where}: time runs backwards",
                "Sort the rows by time, in UTC if the clocks changed, and keep one series.",
            )
    if times[-1] == times[0]:
        raise InputError(f"{path} spans no time", "Give rows at two or more different times.")
    counts = Counter(times)
    if min(counts.values()) > 1 and len(counts) > 2:
        raise InputError(
            f"{rows[1].where}: every time has several rows, as if there were several series",
            "Keep one, or add a column headed `series` that names them.",
        )


def _averaged(points: list[tuple[float, float]], each: int) -> list[tuple[float, float]]:
    groups = (points[at : at + each] for at in range(0, len(points), each))
    means = [(fmean(t for t, _ in group), fmean(load for _, load in group)) for group in groups]
    return [(points[0][0], means[0][1]), *means, (points[-1][0], means[-1][1])]


@lru_cache(maxsize=16)
def _parse(path: Path, text: str, wanted: str | None) -> Profile:
    headings, every = _split(path, lines_of(path, text))
    for row in every:
        if len(row.cells) > len(headings):
            raise InputError(
                f"{row.where}: this row has {len(row.cells)} cells, and the table {len(headings)}",
                "Where numbers have commas, separate the columns with semicolons.",
            )
    time_columns = _time_columns(headings, every)
    series = _series(headings, every, time_columns)
    name = _choose(path, list(series), wanted)
    column, own = series[name]
    # Those of gaps too, since a row of text is no gap.
    times, kind = cells.times([Cell(r.where, " ".join(map(r.cell, time_columns))) for r in own])
    if kind == "dates" and cells.runs_backwards(times):
        own, times = own[::-1], times[::-1]
    _check_order(path, own, times)
    kept = [n for n, row in enumerate(own) if row.cell(column).lower() not in GAPS]
    loads = cells.loads([Cell(own[n].where, own[n].cell(column)) for n in kept])
    if not any(loads):
        raise InputError(f"{path} has no load", "For an idle link, give rate=0 and no profile.")
    points = [(times[n], load) for n, load in zip(kept, loads, strict=True)]
    _check_order(path, [own[n] for n in kept], [time for time, _ in points])
    caveats = []
    if gaps := len(own) - len(kept):
        caveats.append(f"{path} has no load in {gaps} of {len(own)} rows, which are left out.")
    if len(points) > MAX_ROWS:
        points = _averaged(points, each := math.ceil(len(points) / (MAX_ROWS - 2)))
        caveats.append(f"Every {each} rows of {path} are averaged; `rate` is the peak of that.")
    start, span, peak = points[0][0], points[-1][0] - points[0][0], max(p[1] for p in points)
    corners = tuple(((time - start) / span, load / peak) for time, load in points)
    mean = sum((t1 - t0) * (a + b) / 2 for (t0, a), (t1, b) in pairwise(corners))
    reading = (
        f"{len(kept)} rows; times from '{' '.join(headings[c] for c in time_columns)}', as {kind}; "
        f"loads from '{name}', with a peak of {own[kept[loads.index(max(loads))]].cell(column)} "
        f"and a mean of {mean:.1%} of `rate`"
    )
    return Profile(corners, reading, tuple(caveats))


def read_profile(path: Path, column: str | None = None) -> Profile:
    return _parse(path, read_text(path), column)


def read_shape(path: Path) -> Corners:
    return read_profile(path).corners
