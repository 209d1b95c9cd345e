"""Compares two runs, or two builds that were interleaved in one run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pollbench.analysis import cautions
from pollbench.analysis.columns import number
from pollbench.analysis.compare.pairing import Pair, builds, pair_builds, pair_runs
from pollbench.analysis.compare.rules import Rule, rules_for
from pollbench.analysis.compare.verdict import Change, judge
from pollbench.analysis.errors import InputError
from pollbench.analysis.points import Point
from pollbench.analysis.result import Result

# The chance of one or more false regressions in a whole comparison is at most this.
FALSE_ALARM_CHANCE = 0.05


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

    def having(self, verdict: str) -> list[Change]:
        return [change for change in self.changes if change.verdict == verdict]


def _gaps(pair: Pair, metrics: Sequence[str]) -> list[Gap]:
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
        lacking = [m for m in metrics if other.samples(m) and not point.samples(m)]
        if lacking:
            failed = not any(map(point.samples, metrics))
            reason = f"{name} has no {', '.join(lacking)}"
            gaps.append(Gap(pair.label, "invalid" if failed else "missing", reason))
    return gaps


def _applies(metric: str, base: Point, new: Point) -> bool:
    # A saturated DUT loses whatever the generator offers beyond it: more loss says nothing.
    overload = metric == "loss_ratio" and new.parameters.get("rate") == "max"
    return not overload and bool(base.samples(metric) and new.samples(metric))


def judge_pairs(pairs: Sequence[Pair], rules: Mapping[str, Rule], paired: bool) -> list[Change]:
    """Judge every metric at every point that both sides have, with Bonferroni's correction."""
    tests = [
        (pair.label, pair.base, pair.new, metric)
        for pair in pairs
        for metric in rules
        if pair.base and pair.new and _applies(metric, pair.base, pair.new)
    ]
    # Only one end of each interval can raise an alarm, so each end gets the whole share.
    confidence = 1 - 2 * FALSE_ALARM_CHANCE / max(len(tests), 2)
    return [judge(*test, rules[test[3]], paired, confidence) for test in tests]


def _measured(pairs: Sequence[Pair]) -> list[str]:
    points = [point for pair in pairs for point in (pair.base, pair.new) if point]
    return list(
        {
            name: None
            for point in points
            for row in point.rows
            for name, value in row.items()
            if name not in point.parameters and number(value) is not None
        }
    )


def _folder_warnings(results: Sequence[Result]) -> list[str]:
    warnings = []
    for result in results:
        warnings += cautions.warnings(result)
        if invalid := sum(not trial.valid for trial in result.records):
            count = f"{invalid} of {len(result.records)}"
            warnings.append(f"{result.folder}: {count} trials are invalid and are left out")
    return list(dict.fromkeys(warnings))


def compare(
    base: Result,
    new: Result | None = None,
    thresholds: Sequence[str] = (),
    ignore: Sequence[str] = (),
) -> Comparison:
    """Without `new`, the two builds in `base` are compared, repeat by repeat."""
    results = [base, new] if new else [base]
    if new:
        names, pairing = [str(base.folder), str(new.folder)], pair_runs(base, new, ignore)
    else:
        names, pairing = [f"build={build}" for build in builds(base)], pair_builds(base, ignore)
    rules = rules_for(_measured(pairing.pairs), thresholds)
    changes = judge_pairs(pairing.pairs, rules, paired=new is None)
    gaps = [gap for pair in pairing.pairs for gap in _gaps(pair, list(rules))]
    if not changes and not any(gap.kind == "invalid" for gap in gaps):
        raise InputError(
            f"{names[0]} and {names[1]} have no metric to compare",
            "Name one that both measured, as in --threshold latency_mean_us=5%.",
        )
    warnings = [*_folder_warnings(results), *pairing.notes]
    return Comparison(
        names[0], names[1], rules, changes, gaps, warnings, cautions.caveats(*results)
    )
