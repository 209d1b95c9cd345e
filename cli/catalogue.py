"""`pollbench list` and `pollbench show`."""

import inspect
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import TYPE_CHECKING, Annotated

import typer

from pollbench.analysis.errors import InputError, suggest
from pollbench.cli import options

if TYPE_CHECKING:
    from pollbench.scenarios.framework.base import Scenario
    from pollbench.testbed.parameters.point import Condition, Param


def list_scenarios() -> None:
    """List the scenarios."""
    from pollbench.scenarios.framework.table import SCENARIOS

    width = max(map(len, SCENARIOS))
    for name, scenario in SCENARIOS.items():
        print(f"{name:<{width}}  {scenario.description()}")


def default_text(param: "Param", chosen: object) -> str:
    if isinstance(chosen, list | tuple):
        return ",".join(map(str, chosen))
    default = param.default if chosen is None else chosen
    if isinstance(default, bool):
        return "on" if default else "off"
    return "-" if default is None else "(depends)" if callable(default) else str(default)


def _either(values: Sequence[str]) -> str:
    return " or ".join(filter(None, (", ".join(values[:-1]), values[-1])))


def _clauses(params: "Mapping[str, Param]", condition: "Condition") -> list[str]:
    """A trait is told by the parts that have it."""
    clauses = []
    for key, wanted in condition.items():
        known = getattr(params[key].kind, "known", {})
        names = [name for name, part in known.items() if set(part.traits) & set(wanted)]
        names += ["unset" if v is None else str(v) for v in wanted if not isinstance(v, Enum)]
        clauses.append(f"{key} is {_either(names)}" if names else "")
    return clauses


def _where(params: "Mapping[str, Param]", param: "Param") -> str:
    ways = [" and ".join(_clauses(params, each.when)) for each in (param, *param.also)]
    only = f" Only where {', or '.join(ways)}." if all(ways) else ""
    unless = " or ".join(_clauses(params, param.unless))
    return only + (f" Not where {unless}." if unless else "")


def explain(params: "Mapping[str, Param]", key: str) -> str:
    return f"{params[key].help} [{params[key].kind.describe()}].{_where(params, params[key])}"


def _sections(scenario: "type[Scenario]", topic: str | None, every: bool) -> dict[str, list[str]]:
    from pollbench.testbed.parameters.table import MAIN_KEYS, TOPICS

    if topic and topic not in TOPICS:
        raise InputError(f"there is no topic '{topic}'", suggest(topic, TOPICS))
    if topic:
        return {f"Keys of the topic {topic}": TOPICS[topic]}
    own = list(dict.fromkeys([*(param.key for param in scenario.parameters), *scenario.defaults]))
    main = [key for key in MAIN_KEYS if key not in own]
    others = {
        f"More keys of the topic {name}": [key for key in keys if key not in (*own, *main)]
        for name, keys in TOPICS.items()
    }
    return {"Its own keys and defaults": own, "Main keys": main, **(others if every else {})}


def show(
    scenario: options.ScenarioName,
    every: Annotated[bool, typer.Option("--all", help="Show every key.")] = False,
    topic: Annotated[
        str | None, typer.Option(metavar="NAME", help="Show the keys of one topic.")
    ] = None,
) -> None:
    """Show a scenario's main keys, their defaults, and what it needs."""
    import shutil
    import textwrap

    from pollbench.scenarios.framework.table import find_scenario
    from pollbench.testbed.parameters.table import TOPICS

    chosen = find_scenario(scenario)
    sections, params = _sections(chosen, topic, every), chosen.params()
    print(f"{chosen.title()}: {inspect.cleandoc(chosen.__doc__ or '')}")
    print(f"\nNeeds: {chosen.needs or 'a provisioned lab; the local one will do.'}")
    width = shutil.get_terminal_size().columns
    for heading, keys in sections.items():
        if keys:
            print(f"\n{heading}:")
        for key in keys:
            param = params[key]
            print(f"  {key} = {default_text(param, chosen.defaults.get(key))}")
            text = explain(params, key)
            print(textwrap.fill(text, width, initial_indent=" " * 6, subsequent_indent=" " * 6))
    if not every and not topic:
        more = f"For the other keys, add --all, or --topic with {_either(list(TOPICS))}."
        print(f"\n{textwrap.fill(more, width)}")
