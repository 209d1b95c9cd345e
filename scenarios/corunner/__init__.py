"""After section 5.6 of Faltelli et al., "Metronome: adaptive and precise intermittent packet
retrieval in DPDK"."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from pollbench.analysis.store.records import Findings, Readings
from pollbench.scenarios.framework.base import Scenario
from pollbench.testbed.corunners.both_ways import measure_both_ways
from pollbench.testbed.corunners.probe import has_corunner
from pollbench.testbed.corunners.programs import default_corunner
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.trials.bench import Bench
from pollbench.testbed.trials.plan import RESTART_S, Plan, Settings

if TYPE_CHECKING:
    from pollbench.analysis.result import Result

# For estimates: the co-runner lasts about two windows alone, and up to twice that beside the DUT.
_WINDOWS_PER_TRIAL = 6


class CoRunning(Scenario):
    """The DUT and another program on the same CPUs: what each costs the other."""

    name = "co-runner"
    needs = "stress-ng, or the lab's PARSEC ferret; for corunner_place=guest, root and QEMU"
    defaults = {"policy": ["busy", "metronome"], "rate": "1Mpps", "repeats": 3}

    def defaults_for(self, lab: Lab, given: Settings) -> Mapping[str, object]:
        corunner = "command" if "corunner_command" in given else default_corunner(lab)
        return {**self.defaults, "corunner": [corunner]}

    def plan(self, lab: Lab, given: Mapping[str, object]) -> Plan:
        """The DUT alone is the baseline, so it is measured whichever co-runners are named."""
        named = super().plan(lab, given).settings["corunner"]
        return super().plan(lab, {**given, "corunner": ["none", *filter(None, named)]})

    def estimate_s(self, plan: Plan) -> Sequence[float]:
        return plan.repeats * [
            RESTART_S
            + (point.seconds("warmup") + point.seconds("duration"))
            * (_WINDOWS_PER_TRIAL if has_corunner(point) else 1)
            for point in plan.points
        ]

    def measure(self, bench: Bench, point: Point, seed: int) -> Readings:
        return measure_both_ways(bench, point, seed)

    def conclude(self, result: "Result") -> Findings:
        from pollbench.scenarios.corunner.findings import corunner_findings

        return corunner_findings(result)
