"""`pollbench list` and `pollbench show`."""

import inspect
from typing import TYPE_CHECKING

from pollbench.cli import options

if TYPE_CHECKING:
    from pollbench.testbed.parameters.point import Param


def list_scenarios() -> None:
    """List the scenarios."""
    from pollbench.scenarios.table import SCENARIOS

    width = max(map(len, SCENARIOS))
    for name, scenario in SCENARIOS.items():
        print(f"{name:<{width}}  {scenario.description()}")


def _default(param: "Param", chosen: object) -> str:
    if isinstance(chosen, list | tuple):
        return ",".join(map(str, chosen))
    default = param.default if chosen is None else chosen
    if isinstance(default, bool):
        return "on" if default else "off"
    return "-" if default is None else "(depends)" if callable(default) else str(default)


def _condition(param: "Param") -> str:
    parts = (
        f"no {key}" if values == (None,) else f"{key}={'|'.join(map(str, values))}"
        for key, values in param.when.items()
    )
    return f" Only with {' and '.join(parts)}." if param.when else ""


def show(scenario: options.ScenarioName) -> None:
    """Show a scenario's parameters, their defaults, and what it needs."""
    import shutil
    import textwrap

    from pollbench.scenarios.table import find_scenario

    chosen = find_scenario(scenario)
    print(f"{chosen.title()}: {inspect.cleandoc(chosen.__doc__ or '')}")
    print(f"\nNeeds: {chosen.needs or 'a provisioned lab; the local one will do.'}")
    params = chosen.params()
    own = [*(param.key for param in chosen.parameters), *chosen.defaults]
    width = shutil.get_terminal_size().columns
    for heading, keys in (
        ("Its own keys and defaults", dict.fromkeys(own)),
        ("Common keys", [key for key in params if key not in own]),
    ):
        if keys:
            print(f"\n{heading}:")
        for key in keys:
            param = params[key]
            print(f"  {key} = {_default(param, chosen.defaults.get(key))}")
            text = f"{param.help} [{param.kind.describe()}].{_condition(param)}"
            print(textwrap.fill(text, width, initial_indent=" " * 6, subsequent_indent=" " * 6))
