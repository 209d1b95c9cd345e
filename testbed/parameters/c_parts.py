"""Policies, functions and their keys, as their C files declare them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from pollbench.analysis import units
from pollbench.analysis.declarations import Declaration, built_in, declarations_in
from pollbench.analysis.errors import InputError, suggest
from pollbench.testbed.parameters import kinds
from pollbench.testbed.parameters.choosing import Parts
from pollbench.testbed.parameters.point import Declared, Param, Scope
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.text_files import read_text

_SCOPES: dict[str, Scope] = {"policy": "pace", "function": "dataplane"}
_TRAITS = {trait.name.lower(): trait for trait in Trait}
# The members of each level of a declaration, and their types.
_PART = {"policy": str, "function": str, "help": str, "knob": str, "traits": list, "uses": list}
_PART |= {"defaults": dict, "options": dict, "readings": dict}
_OPTION = {"unit": str, "range": list, "choices": list, "default": object, "help": str}
_OPTION |= {"when": dict, "unless": dict, "internal": bool, "setting": str, "per_queue": bool}
_READING = {"help": str, "worse": str}
_MEASURES = ("ns", "pps", "count", "number")
_UNITS = (*_MEASURES, "flag", "file", "text", "chain", "device")


@dataclass(frozen=True, kw_only=True)
class CPart(Declared):
    name: str
    # The time that trades latency for CPU, which searches vary.
    wait_key: str | None = None

    @property
    def sleeps(self) -> bool:
        return Trait.SLEEPS in self.traits


def _kind(option: Declaration) -> kinds.Kind:
    low, high = option.get("range", (0, 0))
    words = tuple(option.get("choices", ()))
    match option.get("unit"):
        case "ns":
            return kinds.Time(units.format_seconds(low / 1e9), units.format_seconds(high / 1e9))
        case "pps":
            return kinds.PacketRate(low, high)
        case "count":
            return kinds.Count(int(low), int(high), words)
        case "number":
            return kinds.Number(low, high)
        case "flag":
            return kinds.Flag()
        case "file":
            return kinds.File()
        case "chain":
            return Chains()
        case "device":
            return kinds.Device(*words)
        case "text":
            return kinds.Kind()
    return kinds.Choice(*words)


def _param(key: str, option: Declaration, scope: Scope) -> Param:
    kind, default = _kind(option), option.get("default")
    if isinstance(default, int | float) and not isinstance(default, bool):
        whole = int(default) if default == int(default) else default
        spelt = {"ns": f"{whole}ns", "pps": f"{whole}pps"}
        default = Param(key, kind, None, "").parse(spelt.get(option.get("unit", ""), whole))
    when, unless = (
        {other: tuple(values) for other, values in option.get(name, {}).items()}
        for name in ("when", "unless")
    )
    kind = kinds.PerQueue(kind) if option.get("per_queue") else kind
    return Param(key, kind, default, option.get("help", ""), scope, when, unless)


def _params(declaration: Declaration, scope: Scope) -> dict[str, Param]:
    options = declaration.get("options", {}).items()
    return {
        key: _param(key, option, scope) for key, option in options if not option.get("internal")
    }


def group(name: str, scope: Scope = "dataplane") -> dict[str, Param]:
    """The keys of a group of options, such as "batching"."""
    return _params(built_in("group")[name], scope)


def _part(role: str, declaration: Declaration) -> CPart:
    every = [declaration, *(built_in("group")[name] for name in declaration.get("uses", ()))]
    traits = {_TRAITS[name] for one in every for name in one.get("traits", ())}
    options = declaration.get("options", {}).values()
    return CPart(
        name=declaration[role],
        help=declaration.get("help", ""),
        wait_key=declaration.get("knob"),
        traits=traits | ({Trait.SLEEPS} if Trait.SHARES_QUEUES in traits else set()),
        defaults=declaration.get("defaults", {}),
        parameters=[param for one in every for param in _params(one, _SCOPES[role]).values()],
        settings={option["setting"]: _kind(option) for option in options if "setting" in option},
        readings={
            f"dut_{name}": reading.get("worse")
            for one in every
            for name, reading in one.get("readings", {}).items()
        },
    )


@cache
def parts_of(role: str) -> dict[str, CPart]:
    """Our own, with the baseline first."""
    parts = [_part(role, declaration) for declaration in built_in(role).values()]
    return {part.name: part for part in sorted(parts, key=lambda p: Trait.BASELINE not in p.traits)}


def _check_members(what: str, found: Any, types: Mapping[str, type]) -> None:
    if not isinstance(found, dict):
        raise InputError(f"{what} is no JSON object", 'Write it like {"help": "..."}.')
    for name, value in found.items():
        _check_among(f"{what} has no member", name, types)
        if not isinstance(value, types[name]):
            example = {str: '"text"', list: "[a, b]", dict: '{"name": ...}', bool: "true"}
            raise InputError(f"{what}: {name} is {value!r}", f"Write it as {example[types[name]]}.")


def _check_among(problem: str, name: object, known: Any) -> None:
    if not isinstance(name, str) or name not in known:
        raise InputError(f"{problem} '{name}'", suggest(str(name), known))


def _check_name(name: object, pattern: str = r"[a-z][a-z0-9_]{0,39}") -> None:
    if not isinstance(name, str) or not re.fullmatch(pattern, name):
        raise InputError(f"'{name}' is no name", "Use up to 40 lower-case letters, digits and _.")


def _check_option(key: str, option: Declaration, siblings: Mapping[str, object]) -> None:
    _check_name(key)
    _check_members(f"option {key}", option, _OPTION)
    for choice in option.get("choices", ()):
        _check_name(choice, r"[a-z0-9][a-z0-9_-]{0,39}")
    if "unit" in option or not option.get("choices"):
        _check_among(f"option {key} cannot have the unit", option.get("unit", ""), _UNITS)
    ends = option.get("range", ())
    numbers = len(ends) == 2 and all(isinstance(end, int | float) for end in ends)
    if (ends or option.get("unit") in _MEASURES) and not (numbers and ends[0] <= ends[1] < 2**63):
        raise InputError(f"option {key} has no sound range", 'Write "range": [LOW, HIGH].')
    if isinstance(option.get("default"), str) and numbers and not option.get("choices"):
        raise InputError(f"option {key}: its default is text", "Write a number, in its unit.")
    for other, values in (*option.get("when", {}).items(), *option.get("unless", {}).items()):
        _check_among(f"option {key} can depend only on an earlier option, not", other, siblings)
        if not isinstance(values, list):
            raise InputError(f"option {key}: {other} has no list", "Put its values in [ ].")
    param = _param(key, option, "pace")
    if param.default is not None:
        param.parse(param.default)


def _check(role: str, declaration: Declaration) -> None:
    _check_members("the declaration", declaration, _PART)
    _check_name(declaration[role], r"[a-z][a-z0-9_-]{0,39}")
    for trait in declaration.get("traits", ()):
        _check_among("there is no trait", trait, _TRAITS)
    for name in declaration.get("uses", ()):
        _check_among("there is no group", name, built_in("group"))
    earlier: dict[str, Declaration] = {}
    for key, option in declaration.get("options", {}).items():
        _check_option(key, option, earlier)
        earlier[key] = option
    if "knob" in declaration:
        times = [key for key, option in earlier.items() if option.get("unit") == "ns"]
        _check_among("the knob must be an option in ns, and is", declaration["knob"], times)
    for name, reading in declaration.get("readings", {}).items():
        _check_name(name)
        _check_members(f"reading {name}", reading, _READING)
        _check_among("worse cannot be", reading.get("worse", "higher"), ("higher", "lower"))


def load(role: str, path: str) -> CPart:
    """The policy or function in a user's file."""
    declared = declarations_in(read_text(Path(path)), path)
    own = [found for found in declared if isinstance(found, dict) and role in found]
    if len(own) != 1:
        raise InputError(
            f'{path} has {len(own)} PB_DECLARATIONs with a "{role}"',
            f"Give it one. `pollbench new {role} NAME` writes a file to start from.",
        )
    try:
        _check(role, own[0])
    except InputError as error:
        raise InputError(f"{path}: {error.cause}", error.fix) from None
    part = _part(role, own[0])
    # The baseline is never loaded into a program that is not ours, and a copy of it must be.
    traits = set(part.traits) - {Trait.BASELINE}
    return replace(part, traits=traits, source=Path(path).read_bytes())


class Chains(Parts):
    """Functions joined by +. Several chains, one for each queue, are separated by /."""

    def __init__(self) -> None:
        functions = parts_of("function")
        super().__init__("functions", functions, lambda path: load("function", path), (".c",), "+/")
