"""Cuts what a spreadsheet, a monitoring tool or a person wrote into lines of cells."""

import csv
import json
import re
from pathlib import Path
from typing import NamedTuple

from pollbench.analysis.errors import InputError

# As in dataplane/nf/table_file.c. They look like comments.
_ERROR_CELL = re.compile(
    r"#(N/[ADB]|NV|NAME\?|(DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC|ERROR|WERT|BEZUG|ZAHL)!)"
    r'(?=[\s,;"]|$)'
)
# Neither between a date and its time, nor before a unit or a zone.
_BLANKS = re.compile(
    r"\s+(?!\s|(?<=[-/.]\d\d )\d+:\d\d|(?<=[/.]\d{4} )\d+:\d\d|(?<=\d )(?:%|[AP]M\b|UTC\b"
    r"|[kKMG]?i?[bBp]\w*(?:ps|/s)\b|[kKMG]\b|(?:m?s|min|h)\b))"
)


class Line(NamedTuple):
    # FILE:LINE, for messages.
    where: str
    cells: list[str]
    is_comment: bool = False

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def _cells(text: str) -> list[str]:
    unquoted = re.sub(r'"[^"]*"', "", text)
    if separator := next((each for each in ";\t," if each in unquoted), None):
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    else:
        cells = _BLANKS.split(text.strip())
    cells = [cell.strip().strip('",').strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _line(where: str, text: str) -> Line:
    content, _, comment = text.partition("#")
    if error := _ERROR_CELL.match(f"#{comment}"):
        cause = f"{where}: {error[0]} is a spreadsheet's error"
        raise InputError(cause, "Mend the formula, or empty the cell.")
    # rrdtool ends the time with a colon.
    cells = _cells(re.sub(r"^\s*(\d+):(?=\s)", r"\1", content.rstrip()))
    return Line(where, cells) if cells else Line(where, _cells(comment), is_comment=True)


def _prometheus(path: Path, text: str) -> list[Line]:
    lines = [Line(str(path), ["time", "series", "value"])]
    try:
        for series in json.loads(text)["data"]["result"]:
            labels = series["metric"]
            if labels.get("__name__", "").endswith("_total"):
                cause = f"{path}: {labels['__name__']} is a counter, and a load is a rate"
                raise InputError(cause, f"Query rate({labels['__name__']}[5m]).")
            name = " ".join(labels.values())
            lines += [
                Line(f"{path}: sample {number} of '{name}'", [str(time), name, str(value)])
                for number, (time, value) in enumerate(series["values"], start=1)
            ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is not Prometheus's answer to a range query: {error!r}",
            "Save the whole answer of /api/v1/query_range, or export CSV.",
        ) from None
    return lines


def lines_of(path: Path, text: str) -> list[Line]:
    """Those that hold anything."""
    if text.lstrip().startswith("{"):
        return _prometheus(path, text)
    try:
        lines = [
            _line(f"{path}:{number}", line)
            for number, line in enumerate(text.split("\n"), start=1)
            # sadf's mark of a reboot, and Markdown's fence.
            if "LINUX-RESTART" not in line and not line.startswith("```")
        ]
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}", "Save it as CSV.") from None
    return [line for line in lines if line.cells]
