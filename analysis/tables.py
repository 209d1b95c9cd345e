"""Writes rows as CSV, Markdown and LaTeX, in which every cell stays plain text."""

import csv
import re
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from pollbench.analysis.columns import ABSENT, digits
from pollbench.analysis.views import Row, Table, Value

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_SIGNED_NUMBER = re.compile(
    r"[+-][\d.,]+(e[+-]?\d+)?( ?[%\w/]*| ±[\d.,]+| \([-\d.,]+ to [-\d.,]+\))"
)
# What small type fits into a two-column paper, and the longest cell that is not wrapped.
_COLUMN_CHARS, _PAGE_CHARS, _PAGE_LINES, _PROSE_CHARS = 60, 120, 40, 24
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


def _latex_widths(grid: Sequence[Sequence[str]]) -> list[int]:
    """In characters. Headings wrap, and so does prose, which shares what the rest leaves."""
    widths = [
        max(*map(len, cells), *map(len, heading.split() or [""]))
        for heading, *cells in zip(*grid, strict=True)
    ]
    prose = sum(width**0.5 for width in widths if width > _PROSE_CHARS)
    left = _PAGE_CHARS - sum(width + 2 if width <= _PROSE_CHARS else 2 for width in widths)
    words = [max(map(len, " ".join(cells).split()), default=0) for cells in zip(*grid, strict=True)]
    return [
        # Symbols are wider than letters, and a word does not break.
        w
        if w <= _PROSE_CHARS
        else max(_PROSE_CHARS, round(1.5 * word), min(w, round(left * w**0.5 / prose)))
        for w, word in zip(widths, words, strict=True)
    ]


def _latex_pages(rows: Sequence[Sequence[str]], widths: Sequence[int]) -> list[list[Sequence[str]]]:
    """A float cannot break across pages."""
    pages: list[list[Sequence[str]]] = [[]]
    used = 0
    for cells in rows:
        lines = max(-(-len(cell) // max(w, 1)) for cell, w in zip(cells, widths, strict=True))
        if pages[-1] and used + lines > _PAGE_LINES:
            pages, used = [*pages, []], 0
        pages[-1].append(cells)
        used += lines
    return pages


def to_latex(table: Table, caveats: Sequence[str] = ()) -> str:
    """For a two-column paper. A table that is wider than a column spans both."""
    grid, numeric = _grid(table.rows)
    widths = _latex_widths(grid)
    environment = "table*" if sum(widths) + 2 * len(widths) > _COLUMN_CHARS else "table"
    layout = "".join(
        f"p{{{width / _PAGE_CHARS:.2f}\\textwidth}}" if wraps else "r" if right else "l"
        for width, right, (_, *cells) in zip(widths, numeric, zip(*grid, strict=True), strict=True)
        for wraps in [max(map(len, cells), default=0) > _PROSE_CHARS]
    )
    heading = " & ".join(
        r"\shortstack[l]{" + r"\\".join(map(latex_text, textwrap.wrap(name, max(width, 1)))) + "}"
        if len(name) > width
        else latex_text(name)
        for name, width in zip(grid[0], widths, strict=True)
    )
    caption = " ".join(filter(None, (f"{table.title}.", table.note, *caveats)))
    lines = [r"% Needs \usepackage{booktabs}. With graphicx too, it shrinks to fit."]
    for number, page in enumerate(_latex_pages(grid[1:], widths)):
        body = (" & ".join(map(latex_text, cells)) + r" \\" for cells in page)
        lines += [
            rf"\begin{{{environment}}}",
            r"\centering\sloppy\footnotesize\setlength{\tabcolsep}{3pt}",
            rf"\caption{{{latex_text(f'{table.title}, continued.' if number else caption)}}}",
            r"\providecommand{\resizebox}[3]{#3}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{layout}}}",
            *(r"\toprule", heading + r" \\", r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}}",
            rf"\end{{{environment}}}",
        ]
    return "\n".join([*lines, ""])


def figure_to_latex(file: str, caption: str) -> str:
    lines = (
        r"% Needs \usepackage{graphicx}, and this folder in \graphicspath.",
        r"\begin{figure}",
        r"\centering",
        rf"\includegraphics[width=\linewidth,height=0.8\textheight,keepaspectratio]{{{file}}}",
        rf"\caption{{{latex_text(caption)}}}",
        "\\end{figure}\n",
    )
    return "\n".join(lines)
