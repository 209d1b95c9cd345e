"""The error of predicted drops, for pairs of workloads that were not used for profiling."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pollbench
from benchmarks import Figure
from pollbench.analysis.findings.claims import interval_text
from pollbench.scenarios.papers.contention.accuracy import ERROR_BOUND, Accuracy, points
from pollbench.scenarios.papers.contention.model import UNIT_NAMES, Predictor

# The paper's most sensitive workload and its most aggressive.
SETTINGS: dict[str, Any] = {"experiment": "prediction", "workloads": "MON/RE", "repeats": 6}


def measure(folder: Path) -> Iterator[Figure]:
    trials = pollbench.run("contention", out=folder / "contention", **SETTINGS).records
    predictor = Predictor(trials)
    accuracy = Accuracy(predictor, trials)
    yield Figure("Competitors are rated by", UNIT_NAMES[predictor.profiles.unit])
    for outcome in accuracy.outcomes:
        yield Figure(
            f"Drop of {outcome.case}",
            f"measured {interval_text(outcome.measured, '%')}, "
            f"predicted {interval_text(outcome.predicted, '%')}",
        )
    error, hidden = accuracy.mean_error(), accuracy.why_hidden()
    settled = not hidden and (error.below(ERROR_BOUND) or error.above(ERROR_BOUND))
    doubt = f". {hidden}" if hidden else "" if settled else ". Noise leaves the target unsettled"
    yield Figure(
        "Mean absolute prediction error, noise included",
        interval_text(points(error), "points") + doubt,
        "under 3 points",
        error.below(ERROR_BOUND) if settled else None,
    )
