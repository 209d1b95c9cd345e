"""What a reader needs to judge the figures: the set-up, invalid trials and absent readings."""

import math
import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from statistics import median

from pollbench.analysis.columns import describe, digits
from pollbench.analysis.findings.calibration import sentences
from pollbench.analysis.result import Result
from pollbench.analysis.statistics.points import (
    Repeats,
    distinguishing,
    parameter_keys,
    table_points,
)
from pollbench.analysis.statistics.precision import widest
from pollbench.analysis.store.disturbance import disturbance
from pollbench.analysis.store.facts import flattened
from pollbench.analysis.views import Row

_LONGEST_CAUSE = 140
_LABS = {
    "local": "On the local lab, figures rank what is compared. They do not predict a NIC's.",
}


def set_up(result: Result) -> dict[str, list[tuple[str, str]]]:
    """Lists of facts by their heading."""
    manifest = result.manifest
    methods = {str(m) for trial in result.records if (m := trial.values.get("timestamp_method"))}
    run = {
        "scenario": manifest.scenario,
        "started": manifest.created_at,
        "lab": manifest.lab_kind,
        "seed": manifest.seed,
        "pollbench": manifest.pollbench_version,
        **({"latency timestamps": sorted(methods)} if methods else {}),
    }
    # The trials also have the defaults that were worked out for this lab.
    used = {
        key: dict.fromkeys(t.point.get(key) for t in result.records) for key in result.parameters
    }
    settings = {}
    for key, values in {**manifest.settings, **used}.items():
        given = [value for value in values if value is not None]
        if given:
            settings[key] = given if len(given) <= 24 else [*given[:24], f"… ({len(given)} values)"]
    sections = {
        "Run": run,
        "Parameters": settings,
        "Lab": manifest.lab[0] if len(manifest.lab) == 1 else manifest.lab,
        **{
            f"Calibration of {cited.pair}": {"measured": cited.measured_at, **sentences(cited.rows)}
            for cited in manifest.calibrations
        },
        **{f"Host {name}": facts for name, facts in manifest.hosts.items()},
        "SHA-256 hashes": manifest.hashes,
    }
    return {heading: list(flattened(facts)) for heading, facts in sections.items() if facts}


def _precision(result: Result, points: Sequence[Repeats]) -> str:
    if result.findings.claims:
        return "A verdict's intervals hold at 95 %, and each claim gives its rule and its figures."
    if result.manifest.kind == "search" or any(
        trial.point.get("phase") for trial in result.records
    ):
        searches = [row for row in result.findings.results if row.get("throughput_pps")]
        points = table_points(searches, parameter_keys(result))
    measured = [p for p in points if p.rows and p.parameters.get("stage") != "search"]
    starts = sorted({len(point.rows) for point in measured})
    if not starts:
        return ""
    if starts[-1] == 1:
        return "Each figure is from one start of the DUT, and so has no interval."
    counts = " to ".join(map(str, dict.fromkeys((starts[0], starts[-1]))))
    said = f"Each figure is from {counts} starts of the DUT"
    shares = [width.share for point in measured if (width := widest([point]))]
    if not shares or not math.isfinite(usual := median(shares)):
        return f"{said}."
    reach = f"{digits(100 * usual, 2)} %" if usual < 1 else f"a factor of {digits(1 + usual, 2)}"
    return (
        f"{said}. At a typical point, the 95 % intervals of its main figures reach up to {reach}."
    )


def trust(result: Result, points: Sequence[Repeats]) -> list[str]:
    """How far to trust the answer, in a few sentences."""
    invalid = sum(not trial.valid for trial in result.records)
    disturbed = sum(trial.disturbed for trial in result.records)
    counted = f"Of {len(result.records)} trials, {invalid} were invalid and {disturbed} disturbed."
    found = (_precision(result, points), counted, _LABS.get(result.manifest.lab_kind))
    return list(filter(None, found))


def invalid_trials(points: Sequence[Repeats]) -> list[Row]:
    keys = distinguishing(points)
    rows: list[Row] = [
        {
            "trial": trial["trial"],
            "point": point.label(keys) or None,
            "valid trials at this point": len(point.rows),
            "reason": trial["invalid_reason"],
        }
        for point in points
        for trial in point.invalid
    ]
    return sorted(rows, key=lambda row: int(str(row["trial"])))


def disturbed_trials(points: Sequence[Repeats]) -> list[Row]:
    keys = distinguishing(points)
    rows: list[Row] = [
        {
            "trial": trial["trial"],
            "point": point.label(keys) or None,
            "left out": left_out,
            "reason": disturbance(trial, trial),
            **{describe(name).heading: trial[name] for name in ("cpu_cores", "latency_p50_us")},
        }
        for point in points
        for left_out, trials in ((True, point.disturbed), (False, point.rows))
        for trial in trials
        if trial["disturbed"]
    ]
    return sorted(rows, key=lambda row: int(str(row["trial"])))


def _without_figures(reason: str) -> str:
    return re.sub(r"(?<!\w)\d([\d.,]*\d)?", "…", reason)


def by_cause(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Trials by their first reason without its figures, the most common first."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        cause = _without_figures(str(row["reason"]).partition("; ")[0])
        groups.setdefault(textwrap.shorten(cause, _LONGEST_CAUSE), []).append(row)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


def absent_readings(result: Result) -> list[Row]:
    """A row per reason, naming the readings that valid trials lack for it."""
    names: dict[str, dict[str, None]] = {}
    trials: Counter[str] = Counter()
    # The first of those that differ only in their figures stands for them all.
    examples: dict[str, str] = {}
    for trial in result.records:
        if trial.valid:
            absent = {
                name: examples.setdefault(_without_figures(reason), reason)
                for name, reason in trial.absent.items()
            }
            trials.update(set(absent.values()))
            for name, reason in absent.items():
                names.setdefault(reason, {})[name] = None
    return [
        {"readings": ", ".join(readings), "trials": trials[reason], "reason": reason}
        for reason, readings in names.items()
    ]
