"""An experiment that searches for each point's RFC 2544 throughput."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

from pollbench.scenarios.framework.experiment import Experiment, Keys
from pollbench.scenarios.framework.scale import Scale
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Param
from pollbench.testbed.search import throughput
from pollbench.testbed.search.loads import SearchError
from pollbench.testbed.trials.plan import Plan

if TYPE_CHECKING:
    from pollbench.testbed.trials.runner import Run


def search_keys(scale: Scale) -> Keys:
    paper = {"duration": "60s", "warmup": "2s", "drain": "2s", "repeats": 5}
    quick = {
        "duration": "300ms",
        "warmup": "50ms",
        "drain": "200ms",
        "repeats": 3,
        "search": "bisection",
        "width": "10%",
        "retries": 1,
    }
    return {"loss": "0%", **scale.pick(paper, quick)}


class ZeroLoss(Experiment):
    """Its rows have `throughput_pps`; `rate` is the ceiling."""

    parameters: ClassVar[Sequence[Param]] = throughput.PARAMS

    def plan(self, lab: Lab, given: Mapping[str, object]) -> Plan:
        plan = super().plan(lab, given)
        for point in plan.points:
            throughput.validate(lab, point)
        return plan

    def estimate_s(self, plan: Plan) -> Sequence[float]:
        lengths_s = [point.seconds("warmup") + point.seconds("duration") for point in plan.points]
        return lengths_s * plan.repeats * throughput.TRIALS_PER_SEARCH

    def run(self, run: "Run") -> None:
        for point, repeat in run.interleaved():
            try:
                found = throughput.find_throughput(run, point, repeat)
            except SearchError as error:
                run.failures.append(f"{run.plan.label(point)}: the search failed: {error}")
            else:
                run.results.append(found[0].row(run.lab, point, repeat))
