"""The assignments in an inventory's files as they were typed, beside what Ansible makes of them."""

import ast
import re
import shlex
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import yaml

from pollbench.analysis.errors import InputError

# A word of a host's line. Unlike Ansible, it takes a # within the word as a part of it.
_WORD = re.compile(r"""#.*|(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|\S)+""")
_SYNTAX = "Put a value that has spaces or a quote in it in quotes."


@dataclass(frozen=True)
class Assignment:
    place: str
    # The host or the group.
    owner: str
    key: str
    # The value, or each item of a list.
    texts: list[str]
    value: object
    is_yaml: bool
    # What Ansible does to the text before it looks for a value in it.
    loss: str = ""

    @property
    def items(self) -> list[tuple[str, object]]:
        values = self.value if self.is_yaml and isinstance(self.value, list) else [self.value]
        return list(zip(self.texts, values, strict=False))

    @property
    def is_base_60(self) -> bool:
        return any(isinstance(value, float) and ":" in text for text, value in self.items)


def in_yaml(path: Path, node: yaml.Node | None, owner: str) -> Iterator[Assignment]:
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        name, place = str(key.value), f"{path}:{key.start_mark.line + 1}"
        items = value.value if isinstance(value, yaml.SequenceNode) else [value]
        if isinstance(value, yaml.MappingNode):
            yield from in_yaml(path, value, owner if name in ("vars", "<<") else name)
        elif all(isinstance(item, yaml.ScalarNode) for item in items):
            built = None
            with suppress(yaml.YAMLError, ValueError):  # Ansible's own tags, such as !vault
                built = yaml.constructor.SafeConstructor().construct_object(value, deep=True)
            texts = [item.value if item.tag[0] != "!" else "None" for item in items]
            yield Assignment(place, owner, name, texts, built, is_yaml=True)


def _literal(text: str) -> object:
    errors = (ValueError, SyntaxError, TypeError, MemoryError, RecursionError)
    with suppress(*errors), warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(text)
    return text


def _of_a_host(place: str, line: str) -> Iterator[Assignment]:
    host, *words = (word for word in _WORD.findall(line) if word[0] != "#")
    for key, equals, typed in (word.partition("=") for word in words):
        try:
            text = "".join(shlex.split(typed))
        except ValueError as error:
            raise InputError(f"{place}: {key}: {str(error).lower()}", _SYNTAX) from None
        if not equals:
            raise InputError(f"{place}: a word after the host is not KEY=VALUE", _SYNTAX)
        bare = re.sub(r""""[^"]*"|'[^']*'""", "", typed)
        loss = "cut it at the #" if "#" in bare.replace("\\#", "") else ""
        loss = loss or ("drop its backslash" if re.search(r"\\\w", bare) else "")
        yield Assignment(place, host, key, [text], _literal(text), False, loss)


def _of_a_group(place: str, group: str, line: str) -> Assignment:
    key, equals, text = (part.strip() for part in line.partition("="))
    if not equals:
        raise InputError(f"{place}: this line is not KEY=VALUE", "Put hosts under [dut], say.")
    value, loss = _literal(text), ""
    if value is text and re.search(r"\s[#;]", text):
        loss = "take the comment after it as a part of it"
    elif value is not text and "pass" not in key:
        text = re.sub(r"\s+#.*", "", text)
    return Assignment(place, group, key, [text], value, False, loss)


def in_ini(path: Path, text: str) -> list[Assignment]:
    found: list[Assignment] = []
    group, state = "ungrouped", None
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if section := re.match(r"\[([^:\]\s]+)(?::(\w+))?\]\s*(#|$)", line):
            group, state = section[1], section[2]
        elif line.startswith("[") and line.endswith("]"):
            raise InputError(f"{path}:{number}: this is no group's name", "Write it as [dut].")
        elif line and line[0] not in "#;" and state == "vars":
            found.append(_of_a_group(f"{path}:{number}", group, line))
        elif line and line[0] not in "#;" and state != "children":
            found += _of_a_host(f"{path}:{number}", line)
    firsts: dict[tuple[str, str], Assignment] = {}
    for each in found:
        if (first := firsts.setdefault((each.owner, each.key), each)).value != each.value:
            cause = f"{each.key} is also on line {first.place.rpartition(':')[2]}"
            raise InputError(f"{each.place}: {cause}", "Keep one of the two, or merge them.")
    return found
