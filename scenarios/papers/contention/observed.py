"""What the trials of a contention run say, flow by flow."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from pollbench.analysis.statistics.stats import CONFIDENCE, Estimate, mean_interval
from pollbench.analysis.store.records import Trial
from pollbench.scenarios.papers.contention.mixes import (
    Mix,
    competitors_of,
    flows_of,
    mix_text,
    parse_mix,
)

REFERENCES = "llc_references_per_s"
READS = "synthetic_reads_per_s"


@dataclass(frozen=True, order=True)
class Case:
    """A workload, and the flows that share its cache."""

    target: str
    competitors: tuple[str, ...]

    @property
    def against(self) -> str:
        return mix_text((self.competitors,)) or "nothing"

    def __str__(self) -> str:
        return f"{self.target} beside {self.against}"


# A figure for each repeat.
ByRepeat = dict[int, float]


def estimate(values: ByRepeat, confidence: float = CONFIDENCE) -> Estimate:
    found = mean_interval(values.values(), confidence)
    assert found
    return found


def of_role(trials: Iterable[Trial], role: str) -> list[Trial]:
    return [trial for trial in trials if trial.valid and trial.point.get("role") == role]


def cases_of(mix: Mix) -> list[Case]:
    pairs = zip(flows_of(mix), competitors_of(mix), strict=True)
    return [Case(flow, tuple(sorted(others))) for flow, others in pairs]


def flow_cases(trial: Trial) -> list[Case]:
    return cases_of(parse_mix(str(trial.values["flows_run"])))


def by_case(trials: Iterable[Trial], column: str) -> dict[Case, ByRepeat]:
    """A flow's column, such as `drop_share`. Flows of one case and repeat are averaged."""
    found: dict[Case, dict[int, list[float]]] = {}
    for trial in trials:
        # In a pair, the copies of the competitor are not measured.
        for index, case in enumerate(flow_cases(trial)):
            if (value := trial.number(f"flow{index}_{column}")) is not None:
                found.setdefault(case, {}).setdefault(trial.repeat, []).append(value)
    return {
        case: {repeat: fmean(values) for repeat, values in found[case].items()}
        for case in sorted(found)
    }


def ramp_steps(trial: Trial, unit: str) -> Iterator[tuple[float, float]]:
    """The competitors' total rate and the target's drop, from the gentlest step up."""
    for step in range(int(str(trial.point["ramp_steps"]))):
        rate, drop = (trial.number(f"step{step}_{name}") for name in (unit, "drop_share"))
        if rate is not None and drop is not None:
            yield rate, drop


def rate_unit(ramps: Sequence[Trial]) -> str:
    counted = all(trial.number(f"step0_{REFERENCES}") is not None for trial in ramps)
    return REFERENCES if ramps and counted else READS


def target_of(trial: Trial) -> str:
    return flow_cases(trial)[0].target
