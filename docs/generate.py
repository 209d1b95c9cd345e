"""Writes the key reference and the API reference. `make docs` runs it."""

import dataclasses
import inspect
import re
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import Any

import pollbench
from pollbench.cli.catalogue import default_text, explain
from pollbench.scenarios.framework.table import SCENARIOS
from pollbench.testbed.parameters.table import common

_NOTE = "`make docs` writes this page from the code.\n"


def _keys(title: str, params: dict[str, pollbench.Param], keys: list[str]) -> Iterator[str]:
    yield f"\n## {title}\n\n| Key | Default | Meaning |\n|---|---|---|"
    for key in keys:
        text = explain(params, key).replace("|", "\\|")
        yield f"| `{key}` | {default_text(params[key], None)} | {text} |"


def key_reference() -> Iterator[str]:
    yield f"# Keys\n\n{_NOTE}A scenario may have other defaults, which `pollbench show` prints."
    params, topics = common()
    for topic, keys in topics.items():
        yield from _keys(f"Topic: {topic}", params, keys)
    listed = set(params)
    for name, scenario in SCENARIOS.items():
        own = [key for key in scenario.params() if key not in listed]
        listed |= set(own)
        yield from _keys(f"Scenario: {name}", scenario.params(), own) if own else ()


def _plain(text: object) -> str:
    text = str(text).replace("str | int | float | bool | None", "Value")
    return re.sub(r"\b(?:[a-z_]+\.)+(?=[A-Za-z])|['\"]|<class |(?<=['\"])>", "", text)


def _function(name: str, function: Any) -> str:
    signature = inspect.signature(function)
    parameters = [p for p in signature.parameters.values() if p.name != "self"]
    returned = inspect.formatannotation(signature.return_annotation)
    return f"`{name}({_plain(', '.join(map(str, parameters)))}) -> {_plain(returned)}`"


def _members(kind: type) -> Iterator[str]:
    if issubclass(kind, Enum):
        yield from (f"- `{member.name}`: {member.value}" for member in kind)
        return
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    for name, type_ in ({f.name: f.type for f in fields} or inspect.get_annotations(kind)).items():
        owner = next(base for base in kind.__mro__ if name in inspect.get_annotations(base))
        above = re.search(rf"((?:^    #.*\n)*)    {name}:", inspect.getsource(owner), re.M)
        comment = " ".join(above[1].replace("#", "").split()) if above else ""
        shown = re.sub(r"^ClassVar\[(.*)\]$", r"\1", _plain(inspect.formatannotation(type_)))
        if name[0] != "_" and (owner is kind or kind is pollbench.DutKind):
            yield f"- `{name}: {shown}` {comment}".rstrip()
        elif name == "help":
            yield "- The fields that every part has: see [DutKind](#dutkind)"
    for name, member in vars(kind).items():
        function = getattr(member, "fget", None) or getattr(member, "func", member)
        is_field = any(name == field.name for field in fields)
        if name[0] != "_" and inspect.isfunction(function) and not is_field:
            head = _function(name, function) if function is member else f"`{name}`"
            yield f"- {head} {' '.join((function.__doc__ or '').split())}".rstrip()


def api_reference() -> Iterator[str]:
    yield f"# Python API\n\n{_NOTE}"
    yield "Import every name from `pollbench`. A `Value` is text, a number, a flag or None."
    for name in pollbench.__all__:
        thing = getattr(pollbench, name)
        yield f"\n## {name}\n"
        if inspect.isfunction(thing):
            yield f"{_function(name, thing)}\n"
        yield inspect.cleandoc(thing.__doc__)
        if members := list(_members(thing)) if inspect.isclass(thing) else []:
            yield "\n" + "\n".join(members)


PAGES = {"keys.md": key_reference, "api.md": api_reference}

if __name__ == "__main__":
    for page, lines in PAGES.items():
        Path(__file__).with_name(page).write_text("\n".join(lines()) + "\n")
