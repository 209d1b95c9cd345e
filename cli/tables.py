"""Prints findings in the terminal."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

    from pollbench.analysis.result import Result
    from pollbench.analysis.views import Table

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


def print_table(table: "Table") -> None:
    from rich import box
    from rich.table import Table as RichTable

    from pollbench.analysis.tables import cell_text, headings, is_numeric, printable

    rows = table.rows[:_MOST_ROWS]
    names = headings(rows)
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for name in names:
        right = is_numeric(rows, name)
        grid.add_column(printable(name), justify="right" if right else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(cell_text(row.get(name)) for name in names))
    print_lines(["", table.title])
    console = _console()
    roomy = console.options.update_width(1000)
    if console.measure(grid, options=roomy).maximum > console.width:
        # Units go under their headings, and the columns close up.
        grid.padding = (0, 0, 0, 0)
        for column in grid.columns:
            column.header = str(column.header).replace(" (", "\n(")
    if not console.is_terminal:
        console.width = max(console.width, console.measure(grid, options=roomy).maximum)
    console.print(grid)
    hidden = len(table.rows) - len(rows)
    print_lines(filter(None, [f"… and {hidden} more rows." if hidden else "", table.note]))


def print_findings(result: "Result") -> None:
    """The headline tables, the finding in words, and what a reader must know about them."""
    from pollbench.analysis import cautions
    from pollbench.analysis.dataset import findings_of
    from pollbench.analysis.views import Table

    findings = findings_of(result)
    for view in findings.views:
        if isinstance(view, Table) and view.headline and view.rows:
            print_table(view)
    if findings.claims:
        print_lines(["", *(f"{claim.verdict:<15} {claim.claim}" for claim in findings.claims)])
    lines = ["", *findings.summary]
    if invalid := sum(not trial.valid for trial in result.records):
        lines.append(
            f"Invalid trials, left out: {invalid} of {len(result.records)}; see the report."
        )
    notes = [*cautions.caveats(result), *cautions.power_notes(result)]
    print_lines([*lines, *(f"Note: {note}" for note in notes)])
    print_warnings(cautions.warnings(result))
