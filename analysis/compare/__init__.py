"""Compares two runs, or two builds or arms that were interleaved in one run."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pollbench.analysis.columns import number
from pollbench.analysis.compare.history import History
from pollbench.analysis.compare.pairing import Pair, builds, pair_builds, pair_runs
from pollbench.analysis.compare.rules import Allowance, Rule, rules_for, with_allowances
from pollbench.analysis.compare.verdict import Change, judge
from pollbench.analysis.errors import InputError
from pollbench.analysis.findings import cautions
from pollbench.analysis.result import Result
from pollbench.analysis.statistics.points import BOOKKEEPING, Repeats
from pollbench.analysis.store.records import FAULTY_FRAMES

# Shared out among the metrics and points of a comparison. It covers the noise of the repeats, and
# not what else differs between separate runs.
FALSE_ALARM_CHANCE = 0.05
_NO_READINGS = re.compile(r"trial|repeat|attempt|n|\w+_ci_(low|high)")


@dataclass(frozen=True)
class Gap:
    """Something that could not be compared. "invalid" means that it was run and failed."""

    point: str
    kind: Literal["missing", "invalid"]
    reason: str


@dataclass(frozen=True)
class Comparison:
    base_name: str
    new_name: str
    rules: Mapping[str, Rule]
    changes: list[Change]
    gaps: list[Gap]
    warnings: list[str]
    caveats: list[str]
    # How the intervals were made, and what was allowed for.
    method: str = ""
    # Readings that both sides may have, and that no rule applies to.
    unjudged: list[str] = field(default_factory=list)

    def having(self, verdict: str) -> list[Change]:
        return [change for change in self.changes if change.verdict == verdict]


def gaps_of(pair: Pair, metrics: Sequence[str]) -> list[Gap]:
    sides = {"BASE": pair.base, "NEW": pair.new}
    gaps = []
    for name, point in sides.items():
        if point is None:
            gaps.append(Gap(pair.label, "missing", f"{name} does not have this point"))
        elif not point.rows:
            why = point.invalid[-1].get("invalid_reason")
            gaps.append(Gap(pair.label, "invalid", f"{name} has no valid trial: {why}"))
    if gaps or pair.base is None or pair.new is None:
        return gaps
    for name, point, other in (("BASE", pair.base, pair.new), ("NEW", pair.new, pair.base)):
        lacking = [m for m in metrics if _worth_judging(m, other) and not point.samples(m)]
        if lacking:
            failed = not any(map(point.samples, metrics))
            reason = f"{name} has no {', '.join(lacking)}"
            gaps.append(Gap(pair.label, "invalid" if failed else "missing", reason))
    return gaps


def _worth_judging(metric: str, *points: Repeats) -> bool:
    """A count of faults matters only where there are some."""
    samples = [value for point in points for value in point.samples(metric)]
    return any(samples) if metric in FAULTY_FRAMES else bool(samples)


def _applies(metric: str, base: Repeats, new: Repeats) -> bool:
    # A saturated DUT loses whatever the generator offers beyond it: more loss says nothing.
    overload = metric == "loss_ratio" and new.parameters.get("rate") == "max"
    both = bool(base.samples(metric) and new.samples(metric))
    return both and not overload and _worth_judging(metric, base, new)


def tests_of(
    pairs: Sequence[Pair], rules: Mapping[str, Rule]
) -> list[tuple[Pair, Repeats, Repeats, str]]:
    """Every metric at every point that both sides have."""
    return [
        (pair, pair.base, pair.new, metric)
        for pair in pairs
        for metric in rules
        if pair.base and pair.new and _applies(metric, pair.base, pair.new)
    ]


def shared_confidence(test_count: int, chance: float = FALSE_ALARM_CHANCE) -> float:
    """Bonferroni's. Only one end of each interval can raise an alarm, so it has the whole share."""
    return 1 - 2 * chance / max(test_count, 2)


def judge_pairs(
    pairs: Sequence[Pair],
    rules: Mapping[str, Rule],
    paired: bool,
    allow: Callable[[Pair, str, float], Allowance] | None = None,
) -> list[Change]:
    """`allow` gives the allowance for a pair's metric, at a confidence."""
    tests = tests_of(pairs, rules)
    confidence = shared_confidence(len(tests))
    return [
        judge(
            *(pair.label, base, new, metric, rules[metric], paired, confidence),
            allow(pair, metric, confidence) if allow else None,
        )
        for pair, base, new, metric in tests
    ]


def measured_in(pairs: Sequence[Pair]) -> list[str]:
    points = [point for pair in pairs for point in (pair.base, pair.new) if point]
    return list(
        {
            name: None
            for point in points
            for row in point.rows
            for name, value in row.items()
            if name not in point.parameters
            and number(value) is not None
            and not _NO_READINGS.fullmatch(name)
            and name not in BOOKKEEPING
        }
    )


def folder_warnings(results: Sequence[Result]) -> list[str]:
    warnings = []
    for result in results:
        warnings += cautions.warnings(result)
        if invalid := sum(not trial.valid for trial in result.records):
            count = f"{invalid} of {len(result.records)}"
            warnings.append(f"{result.folder}: {count} trials are invalid and are left out")
    return list(dict.fromkeys(warnings))


def _between_runs(
    pairs: Sequence[Pair], rules: Mapping[str, Rule], history: History | None
) -> tuple[list[Change], str]:
    stated: dict[str, str] = {}
    learnt = []

    def allow(pair: Pair, metric: str, confidence: float) -> Allowance:
        if history and (found := history.allowance(pair, metric, confidence)):
            learnt.append(metric)
            return found
        stated[metric] = f"{metric} {rules[metric].allowance.text(metric)}"
        return rules[metric].allowance

    changes = judge_pairs(pairs, rules, False, allow)
    sources = [f"learnt from {len(history.runs)} runs"] if history and learnt else []
    if stated:
        why = "assumed where the history is too short" if history else "assumed without --history"
        sources.append(f"{why}: {'; '.join(stated.values())}")
    return changes, (
        "Separate runs differ by more than their repeats show, so a change counts only beyond an "
        f"allowance, {' and '.join(sources)}."
    )


def compare(
    base: Result,
    new: Result | None = None,
    thresholds: Sequence[str] = (),
    ignore: Sequence[str] = (),
    history: Sequence[Result] = (),
    allowances: Sequence[str] = (),
) -> Comparison:
    """Without `new`, the two builds or arms in `base` are compared, repeat by repeat."""
    if not new and (history or allowances):
        raise InputError("a history or an allowance is for two separate runs", "Name NEW too.")
    if not new and base.manifest.kind == "versus":
        from pollbench.analysis.compare.arms import compare_arms

        return compare_arms(base, thresholds)
    results = [base, new] if new else [base]
    if new:
        names, pairing = [str(base.folder), str(new.folder)], pair_runs(base, new, ignore)
    else:
        names, pairing = [f"build={build}" for build in builds(base)], pair_builds(base, ignore)
    measured = measured_in(pairing.pairs)
    worse = {name: way for result in results for name, way in result.manifest.worse.items()}
    rules = with_allowances(rules_for(measured, thresholds, worse), allowances)
    past = History.of(base, new, history, ignore) if new and history else None
    if new:
        changes, method = _between_runs(pairing.pairs, rules, past)
    else:
        changes, method = judge_pairs(pairing.pairs, rules, paired=True), ""
    gaps = [gap for pair in pairing.pairs for gap in gaps_of(pair, list(rules))]
    if not changes and not any(gap.kind == "invalid" for gap in gaps):
        raise InputError(
            f"{names[0]} and {names[1]} have no metric to compare",
            "Name one that both measured, as in --threshold latency_mean_us=5%.",
        )
    warnings = [*folder_warnings(results), *pairing.notes, *(past.notes if past else [])]
    unjudged = [
        name for name in dict.fromkeys([*measured, *pairing.own_readings]) if name not in rules
    ]
    return Comparison(
        *(names[0], names[1], rules, changes, gaps, warnings, cautions.caveats(*results)),
        method=method,
        unjudged=unjudged,
    )
