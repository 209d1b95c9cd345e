"""A scenario that is made of experiments, and judges papers' claims on their trials."""

import hashlib
import inspect
import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, ClassVar

from pollbench.analysis.errors import LabError
from pollbench.analysis.findings.claims import PaperClaim, judge, sized_parts
from pollbench.analysis.findings.evidence import Evidence
from pollbench.analysis.store.records import Findings
from pollbench.analysis.units import parse_seconds
from pollbench.analysis.views import Value
from pollbench.scenarios.framework.base import Scenario
from pollbench.scenarios.framework.experiment import (
    Composite,
    Experiment,
    Keys,
    Prepared,
    prepare,
    usable_keys,
)
from pollbench.scenarios.framework.scale import Scale
from pollbench.testbed.hosts.connection import ConnectionLostError
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.kinds import Choice, Time
from pollbench.testbed.parameters.point import Declared, Param, Point
from pollbench.testbed.trials.bench import Bench, Checked
from pollbench.testbed.trials.plan import Plan, read_settings

if TYPE_CHECKING:
    from pollbench.analysis.result import Result
    from pollbench.testbed.trials.runner import Further, Run

_PROFILE = Param(
    "profile",
    Choice("quick", "paper"),
    "quick",
    "paper: the published parameters; quick: shorter, and scaled to what this lab measures",
    "run",
)
_EXTRA_TIME = Param(
    "extra_time",
    Time("0s", "168h"),
    None,
    "the most time for further repeats where a verdict is open; default: 5min, 6h under "
    "profile=paper, and none if you set `repeats`, `precision` or `time_limit`",
    "run",
)
_LENGTH_KEYS = {"repeats", "precision", "time_limit"}
_OWN_KEYS = ("experiment", "profile", "extra_time")
# The user's keys that say what the lab is, and so hold for calibrations too.
_LAB_KEYS = ("generator", "link", "build", "seed", "retries")


@dataclass(frozen=True)
class Paper:
    """Experiments, and the published claims that their trials judge."""

    # Short, to head its claims.
    name: str
    citation: str
    experiments: Sequence[type[Experiment]]
    claims: Sequence[PaperClaim]


@dataclass(frozen=True)
class _Programme(Plan):
    """A point per experiment."""

    # By experiment, the keys that tell its points apart.
    own_keys: Mapping[str, Sequence[str]]

    # The experiments' own plans, which choose the parts.
    plans: Sequence[Plan]

    @property
    def parts(self) -> dict[str, Declared]:
        return {name: part for plan in self.plans for name, part in plan.parts.items()}

    def label(self, point: Mapping[str, Value]) -> str:
        keys = self.own_keys.get(name := str(point["experiment"]), ())
        return " ".join([name, *(f"{k}={point[k]}" for k in keys if point.get(k) is not None)])


def _of_the_lab(given: Keys) -> Keys:
    return {key: given[key] for key in _LAB_KEYS if key in given}


def _calibrate(
    run: "Run", given: Keys, scenario: Scenario, keys: Keys, columns: tuple[str, ...]
) -> list[float]:
    plan = scenario.plan(run.lab, {**keys, **usable_keys(scenario, _of_the_lab(given))})
    part = run.part("calibration", plan, scenario.measure)
    trials = [part.trial(point, repeat, afresh=True) for point, repeat in part.interleaved()]
    samples = [[v for t in trials if t.valid and (v := t.number(c)) is not None] for c in columns]
    if not all(samples):
        cause = trials[-1].invalid_reason or f"they lack {' or '.join(columns)}"
        raise LabError(f"its calibration has no usable trial: {cause}", "Run `pollbench doctor`.")
    return [median(values) for values in samples]


class Study(Composite):
    """Its plan has a point per experiment. Other keys that the user sets go to every experiment."""

    papers: ClassVar[Sequence[Paper]] = ()
    # Claims compare experiments, so all run on one pair of hosts.
    independent_keys = ()

    def __init_subclass__(cls) -> None:
        kinds = cls.experiments()
        cls.defaults = {"experiment": list(kinds)}
        cls.parameters = (
            Param("experiment", Choice(*kinds), None, "what to run; each has its own defaults"),
            _PROFILE,
            _EXTRA_TIME,
            *(replace(p, default=None) for p in cls.experiment_keys() if p.key != "profile"),
        )

    @classmethod
    def experiments(cls) -> dict[str, type[Experiment]]:
        return {kind.name: kind for paper in cls.papers for kind in paper.experiments}

    def plan(self, lab: Lab, given: Mapping[str, object]) -> Plan:
        params = self.keys_for(given)
        settings = read_settings(params, {"profile": "quick", "seed": 1, **self.defaults, **given})
        bare = {
            key: replace(params[key], default=None, when={}, unless={}, also=()) for key in settings
        }
        rows = itertools.product(*settings.values())
        plan = Plan(settings, tuple(Point(bare, dict(zip(settings, r, strict=True))) for r in rows))
        self._unscaled = self._prepare(lab, plan)
        own_keys = {p.experiment.name: p.plan.swept for p in self._unscaled if p.plan}
        plans = [plan for prepared in self._unscaled for plan in prepared.plans]
        return _Programme(settings, plan.points, own_keys, plans)

    @staticmethod
    def _given(plan: Plan) -> Keys:
        return {k: v for k, v in plan.settings.items() if k not in _OWN_KEYS}

    def _prepare(self, lab: Lab, plan: Plan, bench: Bench | None = None) -> list[Prepared]:
        scale = Scale(plan.points[0].text("profile"))
        return [
            prepare(kind(), lab, scale, self._given(plan), bench)
            for name, kind in self.experiments().items()
            if name in plan.settings["experiment"]
        ]

    def programme(self, plan: Plan) -> Sequence[Prepared]:
        return self._unscaled

    def check(self, bench: Bench, plan: Plan) -> Checked:
        # A lab that cannot forward at all is broken: that is no lack to report claim by claim.
        checked = bench.check(Scenario().plan(bench.rig.lab, _of_the_lab(plan.settings)).points)
        self._unscaled = self._prepare(bench.rig.lab, plan, bench)
        hashes = checked.hashes
        for prepared in self._unscaled:
            source = Path(inspect.getfile(type(prepared.experiment))).read_bytes()
            hashes[f"{prepared.experiment.name} source"] = hashlib.sha256(source).hexdigest()
            hashes |= prepared.checked.hashes
        return Checked(hashes)

    def _run_one(self, run: "Run", scale: Scale, prepared: Prepared) -> None:
        experiment = prepared.experiment
        if prepared.plan:
            prepared = prepare(experiment, run.lab, scale, self._given(run.plan), run.bench)
        if prepared.plan and prepared.plan.sources.items() - run.plan.sources.items():
            raise LabError("a file of yours changed during the run", "Start a new run.")
        tag = {"experiment": experiment.name}
        run.results += [{**tag, "status": "skipped", **row} for row in prepared.skipped]
        run.results += [
            {**tag, "status": "caveat", "reason": caveat}
            for caveat in dict.fromkeys(prepared.checked.caveats)
        ]
        if prepared.plan:
            self._measured[experiment.name] = experiment, prepared.plan
            self._measure(run, experiment.name)

    def _measure(self, run: "Run", name: str, further: "Further | None" = None) -> None:
        experiment, plan = self._measured[name]
        part = run.part(name, plan, experiment.measure, further)
        experiment.run(part)
        run.results += [{"experiment": name, **row} for row in part.results]
        if not further:
            run.failures += [f"{name}: {failure}" for failure in part.failures]

    @staticmethod
    @contextmanager
    def _by_itself(run: "Run", name: str) -> Iterator[None]:
        """An experiment that breaks stops no other."""
        try:
            yield
        except ConnectionLostError:
            raise
        except LabError as error:
            run.results.append({"experiment": name, "status": "stopped", "reason": error.cause})
            run.failures.append(f"{name} stopped: {error.cause}")
        # An experiment that starts its own programs must not find a DUT spinning on its core.
        run.bench.close()

    def run_experiment(self, run: "Run", prepared: Prepared) -> None:
        with self._by_itself(run, prepared.experiment.name):
            self._run_one(run, self._scale, prepared)

    def _settle(self, run: "Run") -> None:
        from pollbench.scenarios.framework.settling import settle

        def measure(name: str, further: "Further") -> None:
            with self._by_itself(run, name):
                self._measure(run, name, further)

        settings = run.plan.settings
        usual = "0s" if _LENGTH_KEYS & settings.keys() else self._scale.pick("6h", "5min")
        if extra_s := parse_seconds(str(settings.get("extra_time", [None])[0] or usual)):
            claims = [claim for paper in self.papers for claim in paper.claims]
            repeats = {name: plan.repeats for name, (_, plan) in self._measured.items()}
            settle(run, claims, repeats, extra_s, measure)

    def run(self, run: "Run") -> None:
        calibrate = partial(_calibrate, run, self._given(run.plan))
        self._scale = Scale(
            run.plan.points[0].text("profile"), calibrate, rate_given="rate" in run.plan.settings
        )
        self._measured: dict[str, tuple[Experiment, Plan]] = {}
        super().run(run)
        self._settle(run)
        run.results += [
            {"experiment": "calibration", "status": "scaled", "reason": note}
            for note in self._scale.notes
        ]

    def conclude(self, result: "Result") -> Findings:
        from pollbench.analysis.findings.study import farthest, study_findings

        evidence = Evidence(result)
        claims = [judge(c, evidence, paper.name) for paper in self.papers for c in paper.claims]
        parts = {}
        for name, kind in self.experiments().items():
            part = result.part(name)
            measured = any(trial.valid for trial in part.records)
            parts[name] = (kind.description(), kind().conclude(part) if measured else Findings())
        sizes = {
            f"{paper.name}: {label}" if self.papers[1:] else label: share
            for paper in self.papers
            for claim in paper.claims
            for label, share in farthest(sized_parts(claim, evidence)).items()
        }
        citations = [paper.citation for paper in self.papers]
        return study_findings(result, claims, parts, citations, sizes)
