"""Refuses what Ansible would misread, explain badly or take very long over.

No message quotes the file, since any line may hold a password.
"""

import math
import re
import unicodedata
from contextlib import suppress
from pathlib import Path

import yaml

from pollbench.analysis.errors import InputError

MAX_RANGE_HOSTS = 2000
MAX_DEPTH = 32
MAX_VALUES = 100_000

_QUOTED_OR_COMMENT = re.compile(r""""[^"\n]*"|'[^'\n]*'|(?:^|[ \t])#.*|^;.*""", re.MULTILINE)
# Spaces that are none to a parser, and a word processor's quotes where a value begins.
_LOOKALIKE = re.compile(r"([\xa0\u2000-\u200d\u202f\u2060\u3000\ufeff])|[:=,\[] *([\u2018-\u201e])")
_RANGE = re.compile(r"\[(\d{1,18}):(\d{1,18})(?::\d+)?\]")
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def check_lines(path: Path, text: str) -> None:
    hosts = 0
    for number, line in enumerate(text.split("\n"), start=1):
        bare = _QUOTED_OR_COMMENT.sub("", line)
        if found := _LOOKALIKE.search(bare):
            character = found[1] or found[2]
            raise InputError(
                f"{path}:{number}: there is a {unicodedata.name(character).lower()} "
                f"(U+{ord(character):04X}), as text from a web page or a word processor has",
                "Type plain spaces and straight quotes.",
            )
        if re.match(r"\[[\w:]+\][,;]", bare):
            raise InputError(
                f"{path}:{number}: a separator follows the group's name, as from a spreadsheet",
                "Save it as plain text, with spaces or tabs between a host's variables.",
            )
        if ranges := _RANGE.findall(line.partition("#")[0]):
            hosts += math.prod(abs(int(last) - int(first)) + 1 for first, last in ranges)
        if hosts > MAX_RANGE_HOSTS:
            raise InputError(
                f"{path}:{number}: ranges name more than {MAX_RANGE_HOSTS:,} hosts",
                "List only the lab's hosts.",
            )


def _check_extent(path: Path, text: str) -> None:
    """An alias counts as all that it stands for. Nothing is built, so nothing can overflow."""
    values = 0
    # For each open collection: its anchor, the values before it, and its height so far.
    open_ones: list[tuple[str | None, int, int]] = [(None, 0, 0)]
    anchors: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(text, _Loader):
        size, height = 1, 0
        if isinstance(event, yaml.CollectionStartEvent):
            open_ones.append((event.anchor, values, 0))
            # Until it ends, an alias to it would nest without end.
            anchors[event.anchor] = (0, MAX_DEPTH)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before, inner = open_ones.pop()
            size, height = 0, inner + 1
            anchors[anchor] = (values - before, height)
        elif isinstance(event, yaml.AliasEvent):
            size, height = anchors.get(event.anchor, (1, 0))
        values += size
        open_ones[-1] = (*open_ones[-1][:2], max(open_ones[-1][2], height))
        assert event.start_mark
        place = f"{path}:{event.start_mark.line + 1}"
        if len(open_ones) - 1 + height > MAX_DEPTH:
            raise InputError(f"{place}: nested deeper than {MAX_DEPTH} levels", "Flatten it.")
        if values > MAX_VALUES:
            cause = f"more than {MAX_VALUES:,} values, with each alias written out"
            raise InputError(f"{place}: {cause}", "Keep only what the lab needs.")


def _check_pair(place: str, key: yaml.Node, value: yaml.Node, *, in_braces: bool) -> None:
    if in_braces and value.value == "" and re.match(r"\d+[\w/-]*$", key.value):
        raise InputError(
            f"{place}: within {{ }}, a comma ends a value, and the rest of this one is lost",
            'Put a list in quotes, as in "2-5,8", and write a fraction with a point.',
        )
    for item in value.value if isinstance(value, yaml.SequenceNode) else [value]:
        is_ours = key.value.startswith("pollbench_")
        if is_ours and item.tag.endswith(":int") and not re.fullmatch(r"0|-?[1-9]\d*", item.value):
            raise InputError(
                f"{place}: {key.value}: YAML would change this number, as it makes 8 of 010",
                "Put it in quotes.",
            )


def _check_mappings(path: Path, node: yaml.Node | None) -> None:
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _check_mappings(path, item)
    lines: dict[str, int] = {}
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        if isinstance(key, yaml.ScalarNode) and key.value != "<<":
            place = f"{path}:{key.start_mark.line + 1}"
            _check_pair(place, key, value, in_braces=bool(getattr(node, "flow_style", False)))
            if key.value in lines:
                cause = f"{key.value} is also on line {lines[key.value]}"
                raise InputError(f"{place}: {cause}", "Keep one of the two, or merge them.")
            lines[key.value] = key.start_mark.line + 1
        _check_mappings(path, value)


def check_yaml(path: Path, text: str) -> None:
    # Ansible explains mistakes of syntax.
    with suppress(yaml.YAMLError):
        _check_extent(path, text)
        _check_mappings(path, yaml.compose(text, _Loader))
