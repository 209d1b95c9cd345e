"""The comparison behind `pollbench versus`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pollbench.analysis.compare.arms import ARMS, Arms
from pollbench.analysis.compare.rules import rules_for, split_setting
from pollbench.analysis.errors import InputError
from pollbench.analysis.store.records import FAULTY_FRAMES, FIXED_COLUMNS, Findings
from pollbench.analysis.units import parse_seconds
from pollbench.analysis.views import Row
from pollbench.scenarios.framework.base import Scenario
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.kinds import Choice, Kind
from pollbench.testbed.parameters.point import Param, lookup
from pollbench.testbed.trials import slices
from pollbench.testbed.trials.bench import Bench, Checked
from pollbench.testbed.trials.plan import Plan, make_plan, read_settings

if TYPE_CHECKING:
    from pollbench.analysis.result import Result
    from pollbench.testbed.trials.runner import Run

_IN_SLICES = (
    *(column for column in FIXED_COLUMNS if not column.endswith("watts")),
    *(f"latency_{name}_us" for name in ("p90", "p999", "mean")),
    *FAULTY_FRAMES,
)
# Whether these exist is known only once the hosts have been read.
_OF_THE_HOSTS = re.compile(r"(dut|gen|thread|corunner)_\w+|\w*(watts|joules|_per_s|_cores)\w*")


class _Thresholds(Kind):
    sweeps_on_commas = False


class Versus(Scenario):
    """A base, a changed set-up and a twin of the base, in turns until the verdict is settled."""

    name = "versus"
    kind = "versus"
    defaults = {"duration": "500ms", "warmup": "50ms", "repeats": 5, "time_limit": "60s"}
    parameters = (
        Param("arm", Choice(*ARMS), None, "set by the scenario", "dut"),
        Param("thresholds", _Thresholds(), None, "METRIC=SIZE, with ; between them", "run"),
        slices.PARAM,
    )
    # The time limit and the chance of a false alarm are for the whole comparison.
    independent_keys = ()

    def __init__(
        self, base: Mapping[str, object] | None = None, new: Mapping[str, object] | None = None
    ) -> None:
        self._keys = {"base": base or {}, "new": new or {}, "twin": base or {}}
        self._why_whole_trials: str | None = None

    def arguments(self) -> dict[str, object]:
        return {arm: self._keys[arm] for arm in ("base", "new")}

    def _variant(self, params: Mapping[str, Param], arm: str) -> Row:
        settings = read_settings(params, self._keys[arm])
        for key, values in settings.items():
            if lookup(params, key).scope == "run" or key == "arm":
                raise InputError(f"--{arm} {key}: it is the same for both arms", "Use --set.")
            if len(values) > 1:
                raise InputError(
                    f"--{arm} {key} has {len(values)} values", "Give one, or sweep it with --set."
                )
        return {"arm": arm} | {key: values[0] for key, values in settings.items()}

    @staticmethod
    def _thresholds(plan: Plan) -> list[str]:
        first = plan.points[0]
        return first.text("thresholds").split(";") if first["thresholds"] else []

    def _needs_whole_trials(self, plan: Plan) -> str | None:
        """Also refuses a threshold that cannot be met with any result."""
        named = dict(map(split_setting, self._thresholds(plan)))
        misspelt = (name for name in named if name.startswith("cpu_"))
        of_hosts = {name for name in named if _OF_THE_HOSTS.fullmatch(name)} - set(misspelt)
        rules_for([*FIXED_COLUMNS, *_IN_SLICES, *of_hosts], self._thresholds(plan), plan.worse)
        slow = [name for name, size in named.items() if name not in _IN_SLICES and size != "off"]
        return f"{slow[0]} takes longer to measure" if slow else None

    def plan(self, lab: Lab, given: Mapping[str, object]) -> Plan:
        if refused := {"arm", "precision"} & given.keys():
            raise InputError(
                f"{refused.pop()}: versus sets its arms, and stops when its verdict is settled",
                "Use --base, --new, --threshold and --within.",
            )
        params = self.keys_for(given, *self._keys.values())
        whole = str(given.get("slice")).lower() == "off"
        chosen = {key: value for key, value in given.items() if not (whole and key == "slice")}
        settings = read_settings(params, {**self.defaults, **chosen})
        plan = make_plan(params, settings, lab, [self._variant(params, arm) for arm in ARMS])
        for arm, keys in self._keys.items():
            own = [point for point in plan.points if point["arm"] == arm]
            if idle := [key for key in keys if all(point[key] is None for point in own)]:
                raise InputError(
                    f"--{arm} {idle[0]} does not apply to that arm, so it would change nothing",
                    "`pollbench show sweep --all` says where each key applies.",
                )
        slices.validate(lab, plan)
        length = str(plan.points[0]["slice"] or slices.default_slice(plan.points))
        self._why_whole_trials = (
            self._needs_whole_trials(plan)
            or slices.obstacle(lab, plan, parse_seconds(length))
            or ("slice is off" if whole else None)
        )
        length_or_none = None if self._why_whole_trials else length
        return replace(plan, points=tuple(p.replace(slice=length_or_none) for p in plan.points))

    def estimate_s(self, plan: Plan) -> Sequence[float]:
        """Up to the time limit, though it may end sooner."""
        one_round_s = plan.sweep_s()[: len(plan.points)]
        return one_round_s * max(round(plan.points[0].seconds("time_limit") / sum(one_round_s)), 1)

    def check(self, bench: Bench, plan: Plan) -> Checked:
        checked = super().check(bench, plan)
        if self._why_whole_trials:
            how = f"whole trials, since slices do not suit: {self._why_whole_trials}."
        else:
            how = (
                f"slices of {plan.points[0]['slice']}, which are too short to measure power; a "
                "--threshold for it gives whole trials."
            )
        checked.caveats.append(f"The arms alternate in {how}")
        return checked

    def run(self, run: "Run") -> None:
        thresholds = self._thresholds(run.plan)
        run.sweep(until=lambda points: Arms(points, thresholds, run.plan.worse).settled())

    def conclude(self, result: "Result") -> Findings:
        from pollbench.analysis.findings.versus import versus_findings

        return versus_findings(result)
