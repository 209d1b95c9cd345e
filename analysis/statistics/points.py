"""Groups a table's rows into points: the repeats of one combination of parameters."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pollbench.analysis.columns import number, quantity
from pollbench.analysis.declarations import baseline
from pollbench.analysis.result import Result
from pollbench.analysis.statistics.estimators import Figure
from pollbench.analysis.statistics.stats import CONFIDENCE, Estimate
from pollbench.analysis.store.disturbance import GENERATOR_STALL, disturbance
from pollbench.analysis.store.records import BUDGETED_LATENCY, DEFAULT_DUT
from pollbench.analysis.views import Row, Value

# These say how a point was measured, not what was measured.
BOOKKEEPING = (
    "repeats",
    "seed",
    "retries",
    "calibration",
    "precision",
    "time_limit",
    "thresholds",
)
# Where keys change together, the one that comes first here names the point.
_LEADING = ("run", "arm", "configuration", "dut", "policy", "build", "rate", "size", "ports")
# Their values need no key to be understood.
_SELF_EVIDENT = (
    "run",
    "arm",
    "configuration",
    "policy",
    "dut",
    "rate",
    "nf",
    "link",
    "receive_path",
    "sleep",
    "mempool",
    "finish_nf",
    "goal",
    "workload",
    "mix",
    "competitor",
    "metric",
    "part",
)
_ENOUGH_TRIALS = 3
_BARE = re.compile(r"0|max|[\d.]+%")


@dataclass(frozen=True)
class Repeats:
    """`rows` holds the repeats that make its figures. The other two lists are left out."""

    parameters: Row
    rows: list[Row] = field(default_factory=list)
    invalid: list[Row] = field(default_factory=list)
    disturbed: list[Row] = field(default_factory=list)

    def samples(self, column: str) -> list[float]:
        return [value for row in self.rows if (value := number(row.get(column))) is not None]

    def figure(self, column: str) -> Figure | None:
        rows = [row for row in self.rows if number(row.get(column)) is not None]
        return Figure(rows, column) if rows else None

    def estimate(self, column: str) -> Estimate | None:
        """The figure with its interval, or None if no valid repeat has the column."""
        figure = self.figure(column)
        if figure and len(self.rows) == 1 and "valid" not in (row := self.rows[0]):
            # A row that is a summary already brings its own interval.
            low, high = (number(row.get(f"{column}_ci_{end}")) for end in ("low", "high"))
            return Estimate(figure.value, low, high, int(number(row.get("n")) or 1))
        return figure.estimate() if figure else None

    def ratio(
        self, base: "Repeats", column: str, confidence: float = CONFIDENCE
    ) -> Estimate | None:
        """This point's figure over that of one that it was interleaved with."""
        ours, theirs = self.figure(column), base.figure(column)
        return ours.ratio(theirs, confidence) if ours and theirs else None

    def difference(
        self, base: "Repeats", column: str, confidence: float = CONFIDENCE
    ) -> Estimate | None:
        ours, theirs = self.figure(column), base.figure(column)
        return ours.difference(theirs, confidence) if ours and theirs else None

    def pairs(self, other: "Repeats", column: str) -> list[tuple[float, float]]:
        """(this point's value, the other's) for each repeat in which both have one."""
        return list(self.pairs_by_repeat(other, column).values())

    def pairs_by_repeat(self, other: "Repeats", column: str) -> dict[Value, tuple[float, float]]:
        ours, theirs = self.figure(column), other.figure(column)
        return ours.pairs(theirs) if ours and theirs else {}

    @property
    def budget_met(self) -> bool | None:
        """None without a budget, or without a latency to hold to it."""
        budget, latency = (
            quantity(self.parameters.get("latency_budget")),
            self.figure(BUDGETED_LATENCY),
        )
        return latency.value <= budget[0] if budget and latency else None

    def limit(self, column: str) -> str | None:
        """What held a rate down, if that was not the DUT: the figure is then "at least"."""
        if column == "rx_pps" or column.startswith(("throughput", "burst", "back_to_back")):
            for row in self.rows:
                if row.get("at_least") or row.get("limited_by") == "generator":
                    return str(row.get("limited_by") or "test's ceiling")
        return None

    def agrees(self, other: "Repeats", keys: Iterable[str]) -> bool:
        """A key that does not apply to one of the two does not tell them apart."""
        both = ((self.parameters.get(key), other.parameters.get(key)) for key in keys)
        return all(None in values or values[0] == values[1] for values in both)

    def shown(self, key: str) -> Value:
        return (key == "dut" and self.parameters.get("dut_label")) or self.parameters.get(key)

    def label(self, keys: Iterable[str]) -> str:
        return label({key: self.shown(key) for key in keys})


def label(parameters: Row) -> str:
    """A short name such as "metronome, 1Mpps, vacation=50us". Null keys are left out."""
    return ", ".join(
        str(value) if key in _SELF_EVIDENT and not _BARE.fullmatch(str(value)) else f"{key}={value}"
        for key, value in parameters.items()
        if value is not None and not (value == DEFAULT_DUT and parameters.get("policy"))
    )


def order(value: Value) -> tuple[int, str, float]:
    """A sort key: null, then amounts by unit and size, then names, with busy polling first."""
    if amount := quantity(value):
        return (1, amount[1] if amount[0] else "", amount[0])
    return (0, "", 0) if value in (None, baseline()) else (2, str(value), 0)


def _fill_up(point: Repeats) -> None:
    """Disturbed trials are better than none. The warnings say where they were used.

    A stall of the generator spoils little of a trial, so those are better than too few, too.
    """
    if len(point.rows) < _ENOUGH_TRIALS:
        stalled = [row for row in point.disturbed if disturbance(row, row) == GENERATOR_STALL]
        used = stalled if point.rows or stalled else point.disturbed
        point.rows.extend(used)
        point.disturbed[:] = [row for row in point.disturbed if row not in used]


def group(rows: Iterable[Row], keys: Iterable[str]) -> list[Repeats]:
    """A point per combination of `keys`, in order of appearance. Null is a value like any other."""
    names = [key for key in keys if key not in BOOKKEEPING]
    found: dict[tuple[Value, ...], Repeats] = {}
    for row in rows:
        values = tuple(map(row.get, names))
        if (point := found.get(values)) is None:
            point = found[values] = Repeats(dict(zip(names, values, strict=True)))
        if row.get("valid") is False:
            point.invalid.append(row)
        else:
            (point.disturbed if row.get("disturbed") else point.rows).append(row)
    for point in found.values():
        _fill_up(point)
    return list(found.values())


def distinguishing(points: Sequence[Repeats], given: Iterable[str] = ()) -> list[str]:
    """The keys that it takes to tell the points apart, beyond those `given`.

    A key that only follows another, as `vacation` is null under busy and set under metronome,
    is not one of them.
    """
    names = dict.fromkeys(key for point in points for key in point.parameters)
    values = {key: [point.parameters.get(key) for point in points] for key in names}
    known = [key for key in given if key in values]
    candidates = sorted(
        (key for key in values if key not in known and len(set(values[key])) > 1),
        key=lambda key: (
            key not in ("dut", "policy") and len(set(values[key]) - {None}) < 2,
            _LEADING.index(key) if key in _LEADING else len(_LEADING),
        ),
    )

    def count(keys: list[str]) -> int:
        return len(set(zip(*(values[key] for key in keys), strict=True))) or 1

    chosen: list[str] = []
    for key in candidates:
        if count([*known, *chosen, key]) > count([*known, *chosen]):
            chosen.append(key)
    # A point that none of these applies to would have no name.
    for key in candidates:
        nameless = (p for p in points if all(p.parameters.get(k) is None for k in chosen))
        if chosen and any(point.parameters.get(key) is not None for point in nameless):
            chosen.append(key)
    return chosen


def in_order(points: Sequence[Repeats], keys: Sequence[str]) -> list[Repeats]:
    return sorted(points, key=lambda point: [order(point.parameters.get(key)) for key in keys])


def parameter_keys(result: Result) -> list[str]:
    """Every column that may identify a point, in either of a result's tables."""
    return list(dict.fromkeys([*result.parameters, *result.manifest.settings, "goal"]))


def table_points(rows: Sequence[Row], parameters: Iterable[str]) -> list[Repeats]:
    """The points of a table, sorted, by those of `parameters` that it has."""
    present = set().union(*rows)
    points = group(rows, (key for key in parameters if key in present))
    return in_order(points, distinguishing(points))


def trial_points(result: Result) -> list[Repeats]:
    return table_points(result.trial_rows(), result.parameters)


def select(points: Iterable[Repeats], **parameters: Value) -> list[Repeats]:
    """The points that have these values, as in select(points, policy="busy")."""
    return [
        point
        for point in points
        if all(point.parameters.get(key) == value for key, value in parameters.items())
    ]
