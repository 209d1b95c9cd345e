"""Prints findings in the terminal."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table as RichTable

    from pollbench.analysis.result import Result
    from pollbench.analysis.views import Row, Table

_MOST_ROWS = 60


def _console(stderr: bool = False) -> "Console":
    from rich.console import Console

    # Labels and log text are printed as they are, never read as markup.
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def print_lines(lines: Iterable[str], stderr: bool = False) -> None:
    from pollbench.analysis.tables import printable

    console = _console(stderr)
    for line in lines:
        # A log keeps each sentence on one line, where it can be searched for.
        console.print(printable(line), soft_wrap=not console.is_terminal)


def print_warnings(warnings: Iterable[str]) -> None:
    print_lines((f"Warning: {warning}" for warning in dict.fromkeys(warnings)), stderr=True)


def _grid(rows: "Sequence[Row]", squeeze: int) -> "RichTable":
    """Squeezed once, units go under their headings; twice, intervals under their figures."""
    from rich import box
    from rich.table import Table as RichTable

    from pollbench.analysis.tables import cell_text, headings, is_numeric, printable

    def broken(text: str, at: int) -> str:
        return text.replace(" (", "\n(") if squeeze >= at else text

    names, padding = headings(rows), (0, 0 if squeeze else 1, 0, 0)
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=padding)
    for name in names:
        right = is_numeric(rows, name)
        grid.add_column(
            broken(printable(name), 1), justify="right" if right else "left", overflow="fold"
        )
    for row in rows:
        grid.add_row(*(broken(cell_text(row.get(name)), 2) for name in names))
    return grid


def print_table(table: "Table") -> None:
    rows, console = table.rows[:_MOST_ROWS], _console()
    # A log keeps each row on one line, however wide.
    for squeeze in range(3 if console.is_terminal else 2):
        grid = _grid(rows, squeeze)
        width = console.measure(grid, options=console.options.update_width(1000)).maximum
        if width <= console.width:
            break
    if not console.is_terminal:
        console.width = max(console.width, width)
    print_lines(["", table.title])
    console.print(grid)
    hidden = len(table.rows) - len(rows)
    print_lines(filter(None, [f"… and {hidden} more rows." if hidden else "", table.note]))


def print_findings(result: "Result") -> None:
    """The headline tables, the finding in words, and what a reader must know about them."""
    from pollbench.analysis.findings import cautions
    from pollbench.analysis.findings.dataset import findings_of
    from pollbench.analysis.views import Table

    findings = findings_of(result)
    for view in findings.views:
        if isinstance(view, Table) and view.headline and view.rows:
            print_table(view)
    if findings.claims:
        named = [(claim.standing or claim.verdict, claim.claim) for claim in findings.claims]
        width = max(len(verdict) for verdict, _ in named)
        print_lines(["", *(f"{verdict:<{width}}  {says}" for verdict, says in named)])
    lines = ["", *findings.summary]
    if invalid := sum(not trial.valid for trial in result.records):
        lines.append(
            f"Invalid trials, left out: {invalid} of {len(result.records)}; see the report."
        )
    notes = [*cautions.caveats(result), *cautions.power_notes(result)]
    notes += [
        f"Held against the calibration of {cited.pair} of {cited.measured_at}."
        for cited in result.manifest.calibrations
    ]
    print_lines([*lines, *(f"Note: {note}" for note in notes)])
    print_warnings(cautions.warnings(result))
