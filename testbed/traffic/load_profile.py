"""Reads the shape of a load over time, from a file with a time and a load in each row."""

import re
from functools import lru_cache
from pathlib import Path

from pollbench.analysis.errors import InputError
from pollbench.testbed.text_files import read_text

# As in dataplane/apps/generator/schedule.h.
MAX_ROWS = 4096
Corners = tuple[tuple[float, float], ...]

_FIELD = re.compile(r'[^\s,;"]+')
_NUMBER = re.compile(r"(\d{1,18}(\.\d{0,18})?|\.\d{1,18})([eE][+-]?\d{1,2})?", re.A)
_PLAIN = (
    "Write two plain numbers in a row, with a point for a fraction. The file gives only the "
    "shape: `duration` sets its length, and `rate` its peak."
)


def _row(line: str, where: str) -> tuple[float, float]:
    fields = _FIELD.findall(line)
    if len(fields) != 2 or not all(map(_NUMBER.fullmatch, fields)):
        raise InputError(f"{where}: '{line.strip()[:60]}' is not a time and a load", _PLAIN)
    # Spreadsheets separate with semicolons where the point groups thousands.
    if ";" in line and any(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", field) for field in fields):
        raise InputError(
            f"{where}: the point could mark a fraction or thousands",
            "Leave thousands unseparated, or separate the columns with commas.",
        )
    return float(fields[0]), float(fields[1])


@lru_cache(maxsize=16)
def _parse(path: Path, text: str) -> Corners:
    lines = enumerate((line.partition("#")[0] for line in text.split("\n")), start=1)
    filled = [(number, line) for number, line in lines if _FIELD.search(line)]
    has_headings = bool(filled) and not re.search(r'(^|[,;\t"])\s*[-+.]?\d', filled[0][1])
    rows: list[tuple[float, float]] = []
    for number, line in filled[has_headings:]:
        if len(rows) == MAX_ROWS:
            raise InputError(f"{path} has over {MAX_ROWS} rows", "Average neighbouring rows.")
        row = _row(line, f"{path}:{number}")
        if rows and row[0] < rows[-1][0]:
            raise InputError(f"{path}:{number}: time runs backwards", "Sort the rows by time.")
        rows.append(row)
    if not rows or rows[-1][0] == rows[0][0]:
        raise InputError(f"{path} spans no time", "Give rows at two or more different times.")
    start, span, peak = rows[0][0], rows[-1][0] - rows[0][0], max(load for _, load in rows)
    if peak == 0:
        raise InputError(f"{path} has no load", "For an idle link, give rate=0 and no profile.")
    return tuple(((time - start) / span, load / peak) for time, load in rows)


def read_shape(path: Path) -> Corners:
    """(time, load) corners, both scaled so that they end at 1 and peak at 1."""
    return _parse(path, read_text(path))
