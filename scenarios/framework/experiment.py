"""Scenarios that are made of experiments, and which of an experiment's points a lab can run."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar

from pollbench.analysis.errors import InputError, LabError
from pollbench.analysis.units import parse_seconds
from pollbench.analysis.views import Row
from pollbench.scenarios.framework.base import Scenario
from pollbench.scenarios.framework.scale import Scale
from pollbench.testbed.hosts.connection import ConnectionLostError
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Param
from pollbench.testbed.trials import slices
from pollbench.testbed.trials.bench import Bench, Checked
from pollbench.testbed.trials.plan import Plan, Settings, read_settings

if TYPE_CHECKING:
    from pollbench.testbed.trials.runner import Run

Keys = Mapping[str, object]


class Experiment(Scenario):
    """A scenario inside a composite. In a study, its `name` is the column `experiment`.

    `plan`, `check`, `run`, `measure` and `conclude` work as in any scenario, on its own trials. An
    InputError from `settings`, `plan` or `check`, or a LabError from `check`, skips it.
    """

    # Each value of these keys is planned and checked by itself, and skipped by itself.
    # For a value that the user named, what the hosts lack is an error.
    optional: ClassVar[Sequence[str]] = ()

    def settings(self, lab: Lab, scale: Scale) -> Keys | Sequence[Keys]:
        """Values for keys, on top of `defaults`. Several sets are run together, interleaved."""
        return {}


class Sliced(Experiment):
    """Its points take turns in slices, as the arms of `versus` do, wherever slices suit.

    Slices have only the readings that add up, and do not go through `measure`.
    """

    parameters: ClassVar[Sequence[Param]] = (slices.PARAM,)

    def plan(self, lab: Lab, given: Mapping[str, object]) -> Plan:
        plan = super().plan(lab, given)
        length = slices.default_slice(plan.points)
        if "slice" in given or slices.obstacle(lab, plan, parse_seconds(length)):
            return plan
        return replace(plan, points=tuple(point.replace(slice=length) for point in plan.points))


class Composite(Scenario):
    """Experiments that run in order on one lab, into one result. It has the keys of them all."""

    @classmethod
    def experiments(cls) -> dict[str, type[Experiment]]:
        raise NotImplementedError

    @classmethod
    def experiment_keys(cls) -> list[Param]:
        kinds = cls.experiments().values()
        return list({param.key: param for kind in kinds for param in kind.parameters}.values())

    def programme(self, plan: Plan) -> Sequence["Prepared"]:
        """The experiments to run, each with its points."""
        raise NotImplementedError

    def estimate_s(self, plan: Plan) -> Sequence[float]:
        planned = [(each.experiment, each.plan) for each in self.programme(plan)]
        return [s for experiment, own in planned if own for s in experiment.estimate_s(own)]

    def run_experiment(self, run: "Run", prepared: "Prepared") -> None:
        prepared.experiment.run(run)

    def run(self, run: "Run") -> None:
        for prepared in self.programme(run.plan):
            self.run_experiment(run, prepared)


def usable_keys(scenario: Scenario, given: Keys) -> dict[str, object]:
    """Those of the user's keys that can apply to a scenario."""
    params = scenario.keys_for(given)
    return {k: v for k, v in given.items() if k in params and all(params[k].when.values())}


@dataclass
class Prepared:
    """An experiment on one lab. Without a bench, nothing is asked of the hosts."""

    experiment: Experiment
    plans: list[Plan] = field(default_factory=list)
    # The optional keys' values that are left out, each with its `reason`.
    skipped: list[Row] = field(default_factory=list)
    checked: Checked = field(default_factory=Checked)

    @property
    def plan(self) -> Plan | None:
        settings: Settings = {}
        for key, values in (item for plan in self.plans for item in plan.settings.items()):
            settings[key] = list(dict.fromkeys([*settings.get(key, ()), *values]))
        points = dict.fromkeys(point for plan in self.plans for point in plan.points)
        return Plan(settings, tuple(points)) if points else None


def _variants(
    experiment: Experiment, sets: Sequence[Keys], given: Keys
) -> Iterator[tuple[Keys, Row]]:
    """Each set of keys, once for each combination of its optional keys' values."""
    for keys in sets:
        chosen = {**experiment.defaults, **keys, **given}
        optional = {key: chosen[key] for key in experiment.optional if key in chosen}
        values = read_settings(experiment.keys_for(optional), optional)
        for combination in itertools.product(*values.values()):
            yield keys, dict(zip(values, combination, strict=True))


def _plan(experiment: Experiment, lab: Lab, keys: Keys, given: Keys, variant: Row) -> Plan | str:
    """The plan, or why the lab cannot run it. What only the user's keys spoil is an error."""
    try:
        return experiment.plan(lab, {**keys, **given, **variant})
    except InputError as error:
        try:
            experiment.plan(lab, {**keys, **{k: v for k, v in variant.items() if k not in given}})
        except InputError:
            return error.cause
        raise InputError(f"experiment {experiment.name}: {error.cause}", error.fix) from None


def prepare(
    experiment: Experiment, lab: Lab, scale: Scale, given: Keys, bench: Bench | None = None
) -> Prepared:
    prepared, given = Prepared(experiment), usable_keys(experiment, given)
    try:
        sets = experiment.settings(lab, scale)
    except InputError as error:
        return Prepared(experiment, skipped=[{"reason": error.cause}])
    for keys, variant in _variants(
        experiment, [sets] if isinstance(sets, Mapping) else sets, given
    ):
        plan = _plan(experiment, lab, keys, given, variant)
        if bench and isinstance(plan, Plan):
            try:
                checked = experiment.check(bench, plan)
            except (InputError, LabError) as error:
                if isinstance(error, ConnectionLostError) or variant.keys() & given.keys():
                    raise
                plan = error.cause
            else:
                prepared.checked.hashes |= checked.hashes
                prepared.checked.caveats += checked.caveats
        if isinstance(plan, Plan):
            prepared.plans.append(plan)
        elif (row := {**variant, "reason": plan}) not in prepared.skipped:
            prepared.skipped.append(row)
    return prepared
