"""Predictions against the mixes that were run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from pollbench.analysis.columns import describe
from pollbench.analysis.findings.claims import interval_text
from pollbench.analysis.statistics.stats import CONFIDENCE, INTERVAL_NAME, Estimate
from pollbench.analysis.store.records import Trial
from pollbench.analysis.views import Row, Table
from pollbench.scenarios.papers.contention import observed
from pollbench.scenarios.papers.contention.model import Predictor, jackknife, minus
from pollbench.scenarios.papers.contention.observed import ByRepeat, Case

# The published bound on the error, as a share of the rate alone.
ERROR_BOUND = 0.03
HIDDEN = "This machine's noise or cache hides the effect"
_SHARE = describe("drop_share")


@dataclass(frozen=True)
class Outcome:
    case: Case
    drops: ByRepeat
    predicted: Estimate
    at_least: bool
    confidence: float = CONFIDENCE

    @property
    def measured(self) -> Estimate:
        return observed.estimate(self.drops, self.confidence)

    @property
    def error(self) -> Estimate:
        return minus(self.predicted, self.measured)


def points(share: Estimate) -> Estimate:
    """In percentage points."""
    low, high = (None if end is None else 100 * end for end in (share.low, share.high))
    return Estimate(100 * share.mean, low, high, share.n)


def why_no_effect(drops: Iterable[ByRepeat]) -> str | None:
    measured = list(map(observed.estimate, drops))
    if any(drop.above(ERROR_BOUND) for drop in measured):
        return None
    largest = interval_text(max(measured, key=lambda drop: drop.mean), "%")
    return f"no drop is clearly above {100 * ERROR_BOUND:g} %, and the largest is {largest}"


class Accuracy:
    def __init__(self, predictor: Predictor, trials: Sequence[Trial]) -> None:
        self._predictor, profiles = predictor, predictor.profiles
        self.is_blind = profiles.why_blind() is not None
        mixes = [*observed.of_role(trials, "pair"), *observed.of_role(trials, "mix")]
        self.outcomes = [
            Outcome(
                case,
                drops,
                predictor.drop([case]),
                profiles.is_lower_bound(case),
                predictor.confidence,
            )
            for case, drops in observed.by_case(mixes, "drop_share").items()
            if not profiles.lacks(case)
        ]

    def _mean_error_without(self, repeat: int | None) -> float:
        profiles = self._predictor.profiles if repeat is None else self._predictor.without[repeat]
        return fmean(
            abs(profiles.predict(o.case) - fmean(d for r, d in o.drops.items() if r != repeat))
            for o in self.outcomes
        )

    def mean_error(self) -> Estimate:
        """The mean absolute error, where the mixes and the profiles are of one run."""
        bounded = all(outcome.error.high is not None for outcome in self.outcomes)
        parts = [self._mean_error_without(r) for r in self._predictor.without] if bounded else []
        error = jackknife(self._mean_error_without(None), parts)
        return replace(error, low=error.low and max(error.low, 0))

    def worst(self) -> Outcome:
        return max(self.outcomes, key=lambda outcome: abs(outcome.error.mean))

    def why_hidden(self) -> str | None:
        """A small error proves nothing where predicting no drop at all would do as well."""
        why = self._predictor.profiles.why_blind() or why_no_effect(o.drops for o in self.outcomes)
        return why and f"{HIDDEN}: {why}"

    def table(self) -> Table:
        rows: list[Row] = [
            {
                "flow": outcome.case.target,
                "beside": outcome.case.against,
                "n": outcome.measured.n,
                "Predicted drop (%)": "≥" * outcome.at_least + _SHARE.cell(outcome.predicted),
                "Measured drop (%)": _SHARE.cell(outcome.measured),
                "Error (points)": _SHARE.cell(outcome.error),
            }
            for outcome in self.outcomes
        ]
        note = (
            f"Means, with the {INTERVAL_NAME} in brackets; a prediction's is by jackknife over "
            "the repeats of its "
            "profiles. The error is predicted minus measured. ≥: the competitors press harder "
            "than the top of the synthetic ramp."
        )
        return Table(
            name="prediction-error", title="Prediction error", rows=rows, note=note, headline=True
        )
