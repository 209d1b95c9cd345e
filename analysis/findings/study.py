"""Joins the findings of a study's experiments, under its claims."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

from pollbench.analysis.findings.summary import headline_table
from pollbench.analysis.result import Result
from pollbench.analysis.statistics.points import label, trial_points
from pollbench.analysis.store.records import Claim, Findings, Verdict
from pollbench.analysis.views import Row, Table, View

_NOT_SETTINGS = ("experiment", "status", "reason")


def _notes(result: Result, experiment: str, *statuses: str) -> list[str]:
    """What the run noted of an experiment: a sentence per reason, naming the values it is about."""
    values: dict[str, list[str]] = {}
    for row in result.findings.results:
        if row.get("experiment") == experiment and row.get("status") in statuses:
            name = label({key: value for key, value in row.items() if key not in _NOT_SETTINGS})
            values.setdefault(str(row["reason"]).rstrip("."), []).extend(filter(None, [name]))
    return [f"{'; '.join(names)}: {why}." if names else f"{why}." for why, names in values.items()]


def _experiment_row(result: Result, name: str, description: str) -> Row:
    trials = result.part(name).records
    return {
        "experiment": name,
        "what it measures": description,
        "valid trials": sum(trial.valid for trial in trials),
        "left out": " ".join(_notes(result, name, "skipped", "stopped")) or None,
    }


def _own(view: View, experiment: str, caveats: list[str], *, alone: bool) -> View:
    view = replace(view, caveats=[*view.caveats, *caveats], section=experiment)
    if isinstance(view, Table):
        return replace(view, headline=view.headline and alone, title=f"{view.title}: {experiment}")
    return replace(view, where={**view.where, "experiment": experiment})


def _how(result: Result) -> list[str]:
    settings = result.manifest.settings
    quick = settings.get("profile") != ["paper"]
    sentences = [
        "Profile quick: trials are shorter and fewer than the published ones."
        if quick
        else "Profile paper: the published parameters.",
        *_notes(result, "calibration", "scaled"),
    ]
    changed = [
        f"{key}={','.join(map(str, values))}"
        for key, values in settings.items()
        if key not in ("experiment", "profile", "seed")
    ]
    return sentences + [f"Set for every experiment: {' '.join(changed)}."] * bool(changed)


def study_findings(
    result: Result,
    claims: Sequence[Claim],
    parts: Mapping[str, tuple[str, Findings]],
    citations: Sequence[str],
) -> Findings:
    """`parts` has each experiment's description and findings, by its name."""
    counts = Counter(claim.verdict for claim in claims)
    tally = (
        f"Verdicts on {len(claims)} claims: "
        + ", ".join(f"{verdict} {counts[verdict]}" for verdict in get_args(Verdict))
        + "."
    )
    if qualified := sum(claim.standing not in (claim.verdict, None) for claim in claims):
        tally += f" Of those that hold, {qualified} do so only in part or in direction."
    rows = [_experiment_row(result, name, description) for name, (description, _) in parts.items()]
    views: list[View] = [
        Table(name="experiments", title="Experiments", rows=rows, note=" ".join(citations))
    ]
    results = [row for row in result.findings.results if "status" in row]
    # The terminal has room for one paper's tables and omissions.
    alone = len(citations) == 1
    left_out = [f"Left out of {r['experiment']}: {r['left out']}" for r in rows if r["left out"]]
    for name, (_, findings) in parts.items():
        caveats = _notes(result, name, "caveat")
        views += [_own(view, name, caveats, alone=alone) for view in findings.views]
        results += [{"experiment": name, **row} for row in findings.results]
    return Findings(
        summary=[tally, *_how(result), *(left_out if alone else [])],
        results=results,
        claims=list(claims),
        views=views,
        sections={name: [text, *found.summary] for name, (text, found) in parts.items()},
    )


def unfinished_findings(result: Result) -> Findings:
    """A table per experiment. Verdicts and figures take the scenario's code, and so a resume."""
    views = [
        _own(headline_table(trial_points(result.part(name)), name=name), name, [], alone=False)
        for name in dict.fromkeys(str(trial.point["experiment"]) for trial in result.records)
    ]
    return Findings(summary=["Claims are judged when the run is complete."], views=views)
