"""Runs a mix as its profiles were taken, and sets it against their prediction."""

from collections.abc import Mapping

from pollbench.analysis.findings.claims import interval_text
from pollbench.analysis.result import Result
from pollbench.analysis.store.records import Findings
from pollbench.scenarios.papers.contention import observed
from pollbench.scenarios.papers.contention.accuracy import Accuracy, points
from pollbench.scenarios.papers.contention.experiments import DERIVED_KEYS, Entry, Flows
from pollbench.scenarios.papers.contention.findings import error_rows
from pollbench.scenarios.papers.contention.forecast import Forecast
from pollbench.scenarios.papers.contention.mixes import mix_text
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.trials.bench import Bench, Checked
from pollbench.testbed.trials.plan import Plan


class Verification(Flows):
    """A mix of flows, run to find the error of its prediction."""

    name = "predict"

    def __init__(self, profiled: Result, forecast: Forecast) -> None:
        self._profiled, self._forecast = profiled, forecast

    def entries(self, base: Point, cores: int) -> list[Entry]:
        return [("mix", mix_text(self._forecast.mix))]

    def plan(self, lab: Lab, given: Mapping[str, object]) -> Plan:
        params = self.keys_for(self._profiled.manifest.settings, given)
        # A function's keys are null in the trials that do not run it.
        inherited = {
            key: value
            for trial in observed.of_role(self._profiled.records, "ramp")
            for key, value in trial.point.items()
            if value is not None and key in params and key not in (*DERIVED_KEYS, "mix", "resource")
        }
        return super().plan(lab, {**inherited, **given})

    def check(self, bench: Bench, plan: Plan) -> Checked:
        checked = super().check(bench, plan)
        model = bench.rig.facts[bench.rig.dut.name]["cpu_model"]
        if all(host.get("cpu_model") != model for host in self._profiled.manifest.hosts.values()):
            checked.caveats.append("The profiles were taken on another model of CPU.")
        return checked

    def conclude(self, result: Result) -> Findings:
        accuracy = Accuracy(self._forecast.predictor, result.records)
        if not accuracy.outcomes:
            return Findings(summary=["No trial was valid, so there is no finding."])
        worst = accuracy.worst()
        summary = [
            f"Against the profiles in {self._profiled.folder}, the largest error is "
            f"{interval_text(points(worst.error), 'points')}, for {worst.case}.",
            *([f"{hidden}."] if (hidden := accuracy.why_hidden()) else []),
        ]
        return Findings(summary=summary, results=error_rows(accuracy), views=[accuracy.table()])
