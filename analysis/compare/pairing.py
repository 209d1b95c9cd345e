"""Pairs the points of two runs, or of two builds in one run, and notes what else differs."""

from collections.abc import Sequence
from dataclasses import dataclass

from pollbench.analysis.columns import number
from pollbench.analysis.errors import InputError, suggest
from pollbench.analysis.findings.dataset import Dataset, measured_table
from pollbench.analysis.result import Result
from pollbench.analysis.statistics.points import Repeats, distinguishing, group, in_order
from pollbench.analysis.store.facts import fact_notes, listed
from pollbench.analysis.views import Row, Value

# These name the thing under test or say how long it ran, so two runs may well differ in them.
_MAY_DIFFER = ("build", "dut_command", "duration", "warmup", "drain", "slice")


@dataclass(frozen=True)
class Pair:
    """A side is None if that run does not have the point."""

    label: str
    base: Repeats | None
    new: Repeats | None


@dataclass(frozen=True)
class Pairing:
    pairs: list[Pair]
    notes: list[str]
    # Columns that a scenario added to `results` and that its trials do not have.
    own_readings: Sequence[str] = ()


def _values(points: Sequence[Repeats], key: str) -> list[Value]:
    return list(dict.fromkeys(point.parameters.get(key) for point in points))


def _differences(base: Sequence[Repeats], new: Sequence[Repeats], keys: Sequence[str]) -> list[str]:
    def text(points: Sequence[Repeats], key: str) -> str:
        return listed(["unset" if v is None else str(v) for v in _values(points, key)], ",")

    return [
        f"{key} ({text(base, key)} against {text(new, key)})"
        for key in keys
        if set(_values(base, key)) != set(_values(new, key))
    ]


def _index(points: Sequence[Repeats], keys: Sequence[str]) -> dict[tuple[Value, ...], Repeats]:
    return {tuple(map(point.parameters.get, keys)): point for point in points}


def _ignored(
    base: Sequence[Repeats],
    new: Sequence[Repeats],
    keys: Sequence[str],
    asked: Sequence[str],
    added: Sequence[str],
) -> list[str]:
    """The keys left out of the pairing; never one that tells a run's own points apart."""
    ignored: list[str] = []
    for key in (*asked, *_MAY_DIFFER, *added):
        if key in asked and key not in keys:
            raise InputError(f"--ignore {key}: there is no such parameter", suggest(key, keys))
        kept = [k for k in keys if k != key and k not in ignored]
        if all(len(_index(side, kept)) == len(side) for side in (base, new)):
            ignored.append(key)
        elif key in asked:
            raise InputError(
                f"--ignore {key}: a run has points that differ only in {key}",
                "Ignore only keys that have one value in each run.",
            )
    return ignored


def _pair(
    base: list[Repeats], new: list[Repeats], ignore: Sequence[str], added: Sequence[str] = ()
) -> Pairing:
    every = list(base[0].parameters)
    ignored = _ignored(base, new, every, ignore, added)
    keys = [key for key in every if key not in ignored]
    sides = _index(base, keys), _index(new, keys)
    if not sides[0].keys() & sides[1].keys():
        raise InputError(
            f"BASE and NEW have no point in common: {listed(_differences(base, new, keys))}",
            "Run both with the same settings, or add --ignore KEY for each meant to differ.",
        )
    union = [Repeats(dict(zip(keys, values, strict=True))) for values in sides[0] | sides[1]]
    shown = distinguishing(union) or [key for key in ("policy", "rate", "size") if key in keys]
    pairs = [
        Pair(point.label(shown) or "all", *(s.get(tuple(point.parameters.values())) for s in sides))
        for point in in_order(union, shown)
    ]
    differing = _differences(base, new, [key for key in dict.fromkeys(ignored) if key != "build"])
    return Pairing(pairs, [f"Paired points differ in {listed(differing)}."] if differing else [])


def _points(result: Result, rows: list[Row], keys: Sequence[str]) -> list[Repeats]:
    if not rows:
        raise InputError(f"{result.folder} has no trials", "Complete it with --resume.")
    return group(rows, keys)


def _calibrations(base: Result, new: Result) -> list[str]:
    before, after = (
        {cost for trial in result.records if (cost := trial.number("dut_sleep_cost_us"))}
        for result in (base, new)
    )
    if not before or not after or before == after:
        return []
    return [
        "The runs did not use the same calibration of sleeps, so their policies were not set up "
        f"alike. Run NEW with --set calibration={base.folder}."
    ]


def pair_runs(base: Result, new: Result, ignore: Sequence[str]) -> Pairing:
    table = measured_table([base, new])
    data = Dataset([base, new], ["base", "new"])
    keys = [key for key in data.keys(table) if key != "run"]
    # A parameter that a later version added says nothing about the older run's points.
    added = [key for key in keys if (key in base.parameters) != (key in new.parameters)]
    base_points, new_points = (
        _points(result, [row for row in data.repeats(table) if row["run"] == name], keys)
        for name, result in data.runs.items()
    )
    pairing = _pair(base_points, new_points, ignore, added)
    notes = [*fact_notes(base, new), *_calibrations(base, new), *pairing.notes]
    own = {
        name: None
        for row in (data.results if table == "trials" else ())
        for name, value in row.items()
        if "invalid_trials" not in row
        and name not in (*keys, "repeat")
        and number(value) is not None
    }
    return Pairing(pairing.pairs, notes, list(own))


def builds(result: Result) -> list[Value]:
    """A run's two builds, in the order in which they were set."""
    run = [trial.point.get("build") for trial in result.records]
    found = list(dict.fromkeys([*result.manifest.settings.get("build", ()), *run]))
    found = [build for build in found if build in run]
    if len(found) != 2:
        raise InputError(
            f"{result.folder} does not hold exactly two builds, so it cannot be compared alone",
            "Name a second result folder, or run with --set build=OLD,NEW.",
        )
    return found


def pair_builds(result: Result, ignore: Sequence[str]) -> Pairing:
    table = measured_table([result])
    data = Dataset([result])
    base, new = (
        _points(
            result, [r for r in data.repeats(table) if r.get("build") == build], data.keys(table)
        )
        for build in builds(result)
    )
    return _pair(base, new, ignore)
