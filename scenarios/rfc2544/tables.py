"""Turns one test's rows of the table `results` into a table for people."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from pollbench.analysis.columns import describe
from pollbench.analysis.statistics.points import (
    Repeats,
    distinguishing,
    in_order,
    parameter_keys,
    table_points,
)
from pollbench.analysis.statistics.stats import INTERVAL_NAME
from pollbench.analysis.views import Row, Table, Value

if TYPE_CHECKING:
    from pollbench.analysis.result import Result

Cell = Callable[[Repeats], Value]


def phase_points(result: "Result", phase: str) -> list[Repeats]:
    rows = [row for row in result.findings.results if row["phase"] == phase]
    return table_points(rows, parameter_keys(result)) if rows else []


def naming_keys(points: Sequence[Repeats]) -> list[str]:
    return ["size", *distinguishing(points, given=["size"])]


def notes(point: Repeats) -> Value:
    noted = [str(row["note"]) for row in point.rows if row.get("note")]
    failed = [f"failed: {row['invalid_reason']}" for row in point.invalid[:1]]
    return "; ".join(dict.fromkeys([*noted, *failed])) or None


def mean_of(
    points: Sequence[Repeats], name: str, heading: str = "", unit_of: str = ""
) -> dict[str, Cell]:
    """A column of figures with their intervals, or no column if no point has the figure."""
    samples = [value for point in points for value in point.samples(name)]
    column = describe(name).fitted([v for p in points for v in p.samples(unit_of or name)])

    def cell(point: Repeats) -> Value:
        estimate = point.estimate(name)
        return ("≥" if point.limit(name) else "") + column.cell(estimate) if estimate else None

    title = column.heading.replace(column.quantity, heading or column.quantity)
    return {title: cell} if samples else {}


def table(
    name: str,
    title: str,
    points: Sequence[Repeats],
    counted: str,
    columns: Mapping[str, Cell],
    *,
    note: str = "",
    headline: bool = True,
) -> Table:
    """`counted` names the figure whose repeats make up n."""
    keys = naming_keys(points)
    cells = {**columns, **({"Note": notes} if any(map(notes, points)) else {})}
    rows: list[Row] = [
        {key: point.parameters.get(key) for key in keys}
        | {"n": len(point.samples(counted))}
        | {heading: cell(point) for heading, cell in cells.items()}
        for point in in_order(points, keys)
    ]
    note = f"From n repeats, with the {INTERVAL_NAME} in brackets. {note}".strip()
    return Table(name=f"{name}-table", title=title, rows=rows, note=note, headline=headline)
