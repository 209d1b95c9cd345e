"""Judges the arms of `versus`, by intervals that stay valid although the run looks at them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pollbench.analysis.columns import digits
from pollbench.analysis.compare import (
    FALSE_ALARM_CHANCE,
    Comparison,
    folder_warnings,
    gaps_of,
    measured_in,
    shared_confidence,
    tests_of,
)
from pollbench.analysis.compare.pairing import Pair
from pollbench.analysis.compare.rules import Rule, rules_for
from pollbench.analysis.compare.verdict import Change, judge
from pollbench.analysis.findings import cautions
from pollbench.analysis.result import Result
from pollbench.analysis.statistics.points import Repeats, distinguishing, select, trial_points
from pollbench.analysis.statistics.stats import Estimate, sequence_confidence
from pollbench.analysis.views import Row

ARMS = ("base", "new", "twin")


@dataclass(frozen=True)
class Judgement:
    change: Change
    new: Repeats
    # The twin over the base, which differ by noise alone.
    twin: Estimate | None


def _counterpart(point: Repeats, others: Sequence[Repeats], keys: Sequence[str]) -> Repeats | None:
    return next((other for other in others if point.agrees(other, keys)), None)


class Arms:
    def __init__(
        self,
        points: Sequence[Repeats],
        thresholds: Sequence[str],
        worse: Mapping[str, str] | None = None,
    ) -> None:
        bases, news, self._twins = (select(points, arm=arm) for arm in ARMS)
        self._keys = list(dict.fromkeys([*distinguishing(bases), *distinguishing(news)]))
        both: list[tuple[Repeats | None, Repeats | None]]
        both = [(_counterpart(new, bases, self._keys), new) for new in news]
        if len(bases) > len(news):
            both = [(base, _counterpart(base, news, self._keys)) for base in bases]
        self.pairs = [Pair(self._label(base, new), base, new) for base, new in both]
        self.measured = measured_in(self.pairs)
        self.rules: Mapping[str, Rule] = rules_for(
            self.measured, thresholds if self.measured else (), worse
        )

    def _label(self, *sides: Repeats | None) -> str:
        values: Row = {
            key: value
            for side in filter(None, sides)
            for key in self._keys
            if (value := side.parameters.get(key)) is not None
        }
        return Repeats(values).label(self._keys) or "all"

    def _judge(
        self, pair: Pair, base: Repeats, new: Repeats, metric: str, level: float
    ) -> Judgement:
        change = judge(pair.label, base, new, metric, self.rules[metric], True, level)
        twin = _counterpart(base, self._twins, self._keys)
        floor = twin.ratio(base, metric) if twin else None
        clear = floor and floor.mean > 0 and (floor.above(1) or floor.below(1))
        if (
            clear
            and floor
            and change.verdict in ("regressed", "improved")
            and change.ratio
            and change.ratio.mean > 0
            and abs(math.log(change.ratio.mean)) <= abs(math.log(floor.mean))
        ):
            remark = f"the base differs from its own twin by {digits(100 * (floor.mean - 1), 2)} %"
            change = replace(change, verdict="inconclusive", remark=remark)
        return Judgement(change, new, floor)

    def _judge_all(self, *, looking: bool) -> list[Judgement]:
        """Half of the chance of a false alarm is for the looks, and half for the time limit."""
        tests = tests_of(self.pairs, self.rules)
        level = shared_confidence(len(tests), FALSE_ALARM_CHANCE / 2)
        found = []
        for pair, base, new, metric in tests:
            n = max(len(new.pairs(base, metric)), 1)
            own_level = sequence_confidence(n, level) if looking else level
            found.append(self._judge(pair, base, new, metric, own_level))
        return found

    @staticmethod
    def _settle(found: Sequence[Judgement]) -> bool:
        """At each point, one regression is enough; else every metric must be decided."""
        verdicts: dict[str, set[str]] = {}
        for each in found:
            verdicts.setdefault(each.change.point, set()).add(each.change.verdict)
        return all("regressed" in own or "inconclusive" not in own for own in verdicts.values())

    def settled(self) -> bool:
        return self._settle(self._judge_all(looking=True))

    def judgements(self) -> list[Judgement]:
        found = self._judge_all(looking=True)
        return found if self._settle(found) else self._judge_all(looking=False)


def thresholds_of(result: Result) -> list[str]:
    (stored,) = result.manifest.settings.get("thresholds", [None])
    return str(stored).split(";") if stored else []


def arms_of(result: Result, thresholds: Sequence[str] = ()) -> Arms:
    return Arms(trial_points(result), [*thresholds_of(result), *thresholds], result.manifest.worse)


def compare_arms(result: Result, thresholds: Sequence[str] = ()) -> Comparison:
    arms = arms_of(result, thresholds)
    return Comparison(
        "base",
        "new",
        arms.rules,
        [each.change for each in arms.judgements()],
        [gap for pair in arms.pairs for gap in gaps_of(pair, list(arms.rules))],
        folder_warnings([result]),
        cautions.caveats(result),
        method="They allow for the run having stopped as soon as its verdict was settled.",
        unjudged=[name for name in arms.measured if name not in arms.rules],
    )
