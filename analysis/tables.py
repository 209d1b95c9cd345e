"""Writes rows as CSV, Markdown and LaTeX, in which every cell stays plain text."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from pollbench.analysis.columns import ABSENT, digits
from pollbench.analysis.views import Row, Table, Value

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_SIGNED_NUMBER = re.compile(
    r"[+-][\d.,]+(e[+-]?\d+)?( ?[%\w/]*| ±[\d.,]+| \([-\d.,]+ to [-\d.,]+\))"
)
_LATEX = {
    **{char: "\\" + char for char in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After the \\ that ends a row, these would be read as its options.
    "[": "{[}",
    "*": "{*}",
    "µ": r"$\mu$",
    "±": r"$\pm$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "\N{GREEK SMALL LETTER RHO}": r"$\rho$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    ABSENT: "--",
}


def printable(text: str) -> str:
    """Without the control characters that terminals obey and XML forbids."""
    return _UNPRINTABLE.sub("\ufffd", text)


def headings(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def cell_text(value: Value) -> str:
    if value is None:
        return ABSENT
    if isinstance(value, bool):
        return "yes" if value else "no"
    return digits(value, 4) if isinstance(value, float) else printable(str(value))


def is_numeric(rows: Iterable[Row], heading: str) -> bool:
    """Whether a column reads best aligned to the right."""
    cells = [cell_text(row[heading]) for row in rows if row.get(heading) is not None]
    return all(re.match(r"[≥<+-]? ?\d", cell) and len(cell) < 32 for cell in cells)


def _csv_cell(value: Value) -> Value:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe leads it."""
    if not isinstance(value, str):
        return value
    formula = value.lstrip().startswith(("=", "+", "-", "@"))
    return printable("'" + value if formula and not _SIGNED_NUMBER.fullmatch(value) else value)


def write_csv(file: TextIO, columns: Sequence[str], rows: Iterable[Row]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    if columns:
        writer.writerow(map(_csv_cell, columns))
    writer.writerows([_csv_cell(row.get(column)) for column in columns] for row in rows)


def save_csv(path: Path, rows: Sequence[Row], caveats: Sequence[str]) -> None:
    """Caveats go in a column, where they survive any tool that reads the file."""
    caveat: Row = {"caveat": " ".join(caveats)} if caveats else {}
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, headings([*rows, caveat]), (row | caveat for row in rows))


def markdown_text(text: str) -> str:
    # An underscore inside a word is no emphasis, and column names are full of them.
    special = r"[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", " ".join(printable(text).split()))


def latex_text(text: str) -> str:
    return "".join(_LATEX.get(char, char) for char in " ".join(printable(text).split()))


def _grid(rows: Sequence[Row]) -> tuple[list[list[str]], list[bool]]:
    names = headings(rows)
    cells = [[cell_text(row.get(name)) for name in names] for row in rows]
    return [names, *cells], [is_numeric(rows, name) for name in names]


def to_markdown(table: Table, caveats: Sequence[str] = ()) -> str:
    grid, numeric = _grid(table.rows)
    lines = [f"| {' | '.join(map(markdown_text, cells))} |" for cells in grid]
    lines.insert(1, f"|{'|'.join('--:' if right else '---' for right in numeric)}|")
    notes = [markdown_text(note) for note in (table.note, *caveats) if note]
    return "\n\n".join([f"**{markdown_text(table.title)}**", "\n".join(lines), *notes]) + "\n"


def to_latex(table: Table, caveats: Sequence[str] = ()) -> str:
    grid, numeric = _grid(table.rows)
    lines = [" & ".join(map(latex_text, cells)) + r" \\" for cells in grid]
    caption = " ".join(filter(None, (f"{table.title}.", table.note, *caveats)))
    # Prose has to wrap, or it runs off the page.
    prose = [max(map(len, column)) > 30 for column in zip(*grid, strict=True)]
    wrapped = rf"p{{{0.6 / max(1, sum(prose)):.2f}\linewidth}}"
    layout = (wrapped if w else "r" if r else "l" for w, r in zip(prose, numeric, strict=True))
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}.",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{latex_text(caption)}}}",
            rf"\begin{{tabular}}{{{''.join(layout)}}}",
            r"\toprule",
            lines[0],
            r"\midrule",
            *lines[1:],
            r"\bottomrule",
            r"\end{tabular}",
            "\\end{table}\n",
        ]
    )
