"""The class that every scenario derives from."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

from pollbench.analysis.store.records import Findings, Readings, RunKind
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.parameters.table import common, with_files
from pollbench.testbed.parts import DutKind
from pollbench.testbed.traffic import profile_of
from pollbench.testbed.trials import slices
from pollbench.testbed.trials.bench import Bench, Checked
from pollbench.testbed.trials.plan import Plan, Settings, make_plan, read_settings

if TYPE_CHECKING:
    from pollbench.analysis.result import Result
    from pollbench.testbed.trials.runner import Run


class Scenario:
    """An experiment. As it stands, it sweeps whichever keys are given several values.

    The first line of a subclass's docstring describes it in lists and reports.
    """

    # Defaults to the class's name.
    name: ClassVar[str] = ""
    # Its place in `pollbench list`.
    rank: ClassVar[int] = 100
    # Values for keys, as a user would type them; a list is swept. The user's own come first.
    defaults: ClassVar[Mapping[str, object]] = {}
    # Keys beyond the common ones.
    parameters: ClassVar[Sequence[Param]] = ()
    # What it takes beyond a provisioned lab.
    needs: ClassVar[str] = ""
    # "search" if its trials are only steps, and each repeat is a row of `run.results`.
    kind: ClassVar[RunKind] = "sweep"
    # Points that differ in these keys are not compared, so they may run on different pairs.
    independent_keys: ClassVar[Sequence[str]] = ("rate", "size")
    # The user's file that it was found in, if it was.
    file: ClassVar[str | None] = None

    @classmethod
    def title(cls) -> str:
        return vars(cls).get("name") or cls.__name__

    @classmethod
    def description(cls) -> str:
        return (cls.__doc__ or cls.title()).strip().partition("\n")[0]

    @classmethod
    def params(cls) -> dict[str, Param]:
        return common()[0] | {param.key: param for param in cls.parameters}

    def arguments(self) -> dict[str, object]:
        """Override if the constructor takes any, so that `rerun` can give them again."""
        return {}

    def keys_for(self, *givens: Mapping[str, object]) -> dict[str, Param]:
        """With the keys of the parts in the files that these settings or the defaults name."""
        return with_files(self.params(), self.defaults, *givens)

    def defaults_for(self, lab: Lab, given: Settings) -> Mapping[str, object]:
        """Override where defaults depend on the lab, or on what the user gave."""
        return self.defaults

    def plan(self, lab: Lab, given: Mapping[str, object]) -> Plan:
        """Override to refuse settings (raise InputError), or to leave out points."""
        params = self.keys_for(given)
        chosen = read_settings(params, given)
        params = with_files(params, defaults := self.defaults_for(lab, chosen))
        settings = read_settings(params, defaults) | chosen
        plan = make_plan(params, settings, lab)
        slices.validate(lab, plan)
        return plan

    def estimate_s(self, plan: Plan) -> Sequence[float]:
        """The expected length of each trial, for --dry-run and the progress bar."""
        return plan.sweep_s()

    def explain(self, lab: Lab, point: Point) -> list[str]:
        """Lines for --dry-run, below a point's name."""
        duts = (part for part in point.parts("dut").values() if isinstance(part, DutKind))
        runs_traffic = point.get("link") and point.get("ip")
        lines = [line for dut in duts if runs_traffic for line in dut.commands(lab, point)]
        if profile := profile_of(point):
            lines += [f"load_profile: {profile.reading}", *profile.caveats]
        return lines

    def check(self, bench: Bench, plan: Plan) -> Checked:
        """Refuse, before any traffic, what the hosts lack."""
        return bench.check(plan.points)

    def run(self, run: "Run") -> None:
        run.sweep()

    def measure(self, bench: Bench, point: Point, seed: int) -> Readings:
        return bench.measure(point, seed)

    def conclude(self, result: "Result") -> Findings:
        """The sentences, tables and figures of the report, from the stored data alone.

        `result.findings.results` holds the rows that `run` added to `run.results`.
        """
        from pollbench.analysis.findings.sentences import overall_sentence
        from pollbench.analysis.findings.summary import sweep_findings
        from pollbench.analysis.statistics.points import trial_points

        findings = sweep_findings(result)
        answer = overall_sentence(trial_points(result))
        return replace(
            findings,
            results=[*findings.results, *result.findings.results],
            answer=answer,
            lead_figure="cpu-latency" if answer else "",
        )
