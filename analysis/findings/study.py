"""Joins the findings of a study's experiments, under its claims."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pollbench.analysis.columns import interval_columns
from pollbench.analysis.findings.summary import headline_table, ratio_plot
from pollbench.analysis.result import Result
from pollbench.analysis.statistics.points import label, trial_points
from pollbench.analysis.statistics.stats import Estimate
from pollbench.analysis.store.records import Claim, Findings
from pollbench.analysis.views import Plot, Row, Table, View

_NOT_SETTINGS = ("experiment", "status", "reason")
_SIZE = "ours_over_published"
# {s} stands where a verb takes an s for one claim.
_STANDINGS = {
    "holds": "hold{s}",
    "holds in part": "hold{s} in part",
    "direction only": "hold{s} in direction only",
    "fails in part": "fail{s} in part",
    "fails": "fail{s}",
    "inconclusive": "inconclusive",
    "not-measurable": "not measurable on this lab",
}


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
        if key not in ("experiment", "profile", "extra_time", "seed")
    ]
    return sentences + [f"Set for every experiment: {' '.join(changed)}."] * bool(changed)


def _tally(claims: Sequence[Claim]) -> str:
    """By standing, so that "holds" is never said of more than was measured."""
    counts = Counter(str(claim.standing).partition(",")[0] for claim in claims)
    said = (
        f"{count} {words.format(s='s' * (count == 1))}"
        for name, words in _STANDINGS.items()
        if (count := counts[name])
    )
    return f"Of {len(claims)} claims: {', '.join(said)}."


def farthest(shares: Mapping[str, Estimate]) -> dict[str, Estimate]:
    """Of a claim's parts, the one that is least like the published value."""
    drawable = [item for item in shares.items() if item[1].mean > 0]
    return dict(sorted(drawable, key=lambda item: abs(math.log(item[1].mean)))[-1:])


def _size_row(part: str, share: Estimate) -> Row:
    return {"finding": "size", "part": part, "n": share.n, **interval_columns(_SIZE, share)}


def _size_plot(parts: Sequence[str]) -> Plot:
    return replace(
        ratio_plot(
            "sizes", "Our figures over the published ones", "part", _SIZE, parts, "published"
        ),
        note="For each judged claim that has published values, the part that is least like them, "
        "of those with the same sign.",
        interval="interval that its verdict rests on, which is at 95 % or more",
        where={"finding": "size"},
    )


def study_findings(
    result: Result,
    claims: Sequence[Claim],
    parts: Mapping[str, tuple[str, Findings]],
    citations: Sequence[str],
    sizes: Mapping[str, Estimate] | None = None,
) -> Findings:
    """`parts` has each experiment's description and findings, by its name."""
    rows = [_experiment_row(result, name, description) for name, (description, _) in parts.items()]
    views: list[View] = [
        Table(name="experiments", title="Experiments", rows=rows, note=" ".join(citations))
    ]
    results = [row for row in result.findings.results if "status" in row]
    if sizes:
        results += [_size_row(*item) for item in sizes.items()]
        views.append(_size_plot(list(sizes)))
    # The terminal has room for one paper's tables and omissions.
    alone = len(citations) == 1
    left_out = [f"Left out of {r['experiment']}: {r['left out']}" for r in rows if r["left out"]]
    for name, (_, findings) in parts.items():
        caveats = _notes(result, name, "caveat")
        views += [_own(view, name, caveats, alone=alone) for view in findings.views]
        results += [{"experiment": name, **row} for row in findings.results]
    return Findings(
        summary=[_tally(claims), *_how(result), *(left_out if alone else [])],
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
