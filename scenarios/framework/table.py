"""The scenarios that packages register, and those in a user's own file."""

import inspect
from collections.abc import Mapping
from pathlib import Path

from pollbench.analysis.errors import InputError, suggest
from pollbench.scenarios.framework.base import Scenario
from pollbench.scenarios.framework.experiment import Experiment
from pollbench.testbed.registry import Registry, load_module

SCENARIOS = Registry[type[Scenario]]("scenarios", Scenario)


def _load(path: Path) -> type[Scenario]:
    module = load_module(path)
    own = {
        value
        for value in vars(module).values()
        if inspect.isclass(value)
        and issubclass(value, Scenario)
        and value.__module__ == module.__name__
    }
    whole = {scenario for scenario in own if not issubclass(scenario, Experiment)}
    leaves = [scenario for scenario in whole if not whole & set(scenario.__subclasses__())]
    if len(leaves) != 1:
        raise InputError(
            f"{path} defines {len(leaves)} scenarios",
            "Define one subclass of pollbench.Scenario in it.",
        )
    if not isinstance(leaves[0].defaults, Mapping):
        raise InputError(f"{path}: `defaults` is no dict", 'Write defaults = {"rate": "1Mpps"}.')
    leaves[0].file = str(path)
    return leaves[0]


def find_scenario(name: str) -> type[Scenario]:
    if name.endswith(".py"):
        return _load(Path(name))
    if name not in SCENARIOS:
        raise InputError(f"there is no scenario '{name}'", suggest(name, SCENARIOS))
    return SCENARIOS[name]
