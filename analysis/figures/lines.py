"""Sorts a view's rows into the lines that its figure shows."""

from collections.abc import Sequence
from dataclasses import dataclass

from pollbench.analysis.figures.canvas import Canvas
from pollbench.analysis.figures.style import FAMILY_KEYS, Look, looks
from pollbench.analysis.findings.dataset import Dataset
from pollbench.analysis.statistics.points import Repeats, distinguishing, in_order
from pollbench.analysis.views import Row, Value

# More cannot be told apart.
MOST_LINES = 12


@dataclass(frozen=True)
class Line:
    label: str
    look: Look
    points: list[Repeats]


def chosen_rows(data: Dataset, table: str, where: Row) -> list[Row]:
    return [
        row
        for row in data.rows(table)
        if row.get("valid") is not False and all(row.get(k) == v for k, v in where.items())
    ]


def split(points: Sequence[Repeats], by: Sequence[str] | None, along: Sequence[str]) -> list[Line]:
    """A line per combination of `by`, and of any key that `by` and `along` leave ambiguous."""
    keys = [*(by or ()), *distinguishing(points, given=[*(by or ()), *along])]
    # Each policy and DUT has its own line and name, even where another key would imply it.
    for key in () if "configuration" in (*keys, *along) else ("policy", "dut"):
        if key not in (*keys, *along) and len({p.parameters.get(key) for p in points}) > 1:
            keys.insert(0, key)
    grouped: dict[tuple[Value, ...], list[Repeats]] = {}
    # Runs stay in the order in which they were named.
    for point in in_order(points, [key for key in keys if key != "run"]):
        grouped.setdefault(tuple(map(point.parameters.get, keys)), []).append(point)
    members = list(grouped.values())
    return [
        Line(line[0].label(keys) or ("default" if len(members) > 1 else ""), look, line)
        for line, look in zip(members, looks([_shared(line) for line in members]), strict=True)
    ]


def _shared(points: Sequence[Repeats]) -> Row:
    return {
        key: value
        for key in FAMILY_KEYS
        if all(p.parameters.get(key) == (value := points[0].parameters.get(key)) for p in points)
    }


def drawable(lines: list[Line], canvas: Canvas, most: int = MOST_LINES) -> list[Line]:
    """All the lines, or an even spread of them with a note that says so."""
    if len(lines) <= most:
        return lines
    canvas.notes.append(f"Only {most} of {len(lines)} lines are drawn.")
    kept = [lines[i * (len(lines) - 1) // (most - 1)] for i in range(most)]
    new_looks = looks([_shared(line.points) for line in kept])
    return [Line(line.label, look, line.points) for line, look in zip(kept, new_looks, strict=True)]
