"""Refuses what Ansible would misread, explain badly or take very long over.

No message quotes the file, since any line may hold a password.
"""

import math
import re
import unicodedata
from pathlib import Path
from string import ascii_letters

import yaml

from pollbench.analysis.errors import InputError
from pollbench.testbed.inventory.as_typed import Assignment, in_ini, in_yaml
from pollbench.testbed.text_files import read_text

MAX_RANGE_HOSTS = 2000
MAX_DEPTH = 32
MAX_VALUES = 100_000

_QUOTED_OR_COMMENT = re.compile(r""""[^"\n]*"|'[^'\n]*'|(?:^|[ \t])#.*|^;.*""", re.MULTILINE)
# Spaces that are none to a parser, and a word processor's quotes where a value begins.
_LOOKALIKE = re.compile(r"([\xa0\u2000-\u200d\u202f\u2060\u3000\ufeff])|[:=,\[] *([\u2018-\u201e])")
_RANGE = re.compile(r"\[(\d{0,99}|[a-zA-Z]):(\d{1,99}|[a-zA-Z])(?::(\d{1,99}))?\]")
# Those of Ansible's variables that pollbench reads too.
_READ = re.compile(
    r"pollbench_.*|ansible_(ssh_|become_|sudo_)?"
    r"(host|port|user|pass|password|timeout|\w*args|\w+_file|\w+_interpreter)"
)
_SYNTAX = "Indent with spaces, and quote a value that has a colon or begins with a sign."
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def _length(first: str, last: str, step: str) -> int:
    low, high = (ascii_letters.index(e) if e.isalpha() else int(e or 0) for e in (first, last))
    return abs(high - low) // max(int(step or 1), 1) + 1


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
            hosts += math.prod(_length(*each) for each in ranges)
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


def read(path: Path, *, is_yaml: bool, owner: str = "all") -> list[Assignment]:
    text = read_text(path)
    check_lines(path, text)
    if not is_yaml:
        return in_ini(path, text)
    try:
        _check_extent(path, text)
        _check_mappings(path, root := yaml.compose(text, _Loader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}:{line}: this is not YAML: {error.problem}", _SYNTAX) from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path}: {error.reason}", "Save it as plain text.") from None
    return list(in_yaml(path, root, owner))


def _change(each: Assignment) -> str:
    """What Ansible would do to the value, if its author cannot have meant that."""
    is_text = bool(re.search(r"pass|user|ansible_(ssh_)?host", each.key))
    for text, value in each.items:
        if isinstance(value, str) or text in (str(value), "" if not is_text else None):
            continue
        if is_text:
            return "make another value of it"
        if type(value) in (int, float) and not re.fullmatch(r"[\d:]+:\d+\.\d", text):
            mask = "; a core mask is not read either" * bool(re.search(r"cores", each.key))
            return f"change this number, as it makes 8 of 010 and 12 of 0xc{mask}"
    return each.loss


def check_values(typed: list[Assignment]) -> None:
    """Those that pollbench reads, and those that their templates name."""
    ours = [each for each in typed if _READ.fullmatch(each.key)]
    named = {name for each in ours for name in re.findall(r"\{\{\s*(\w+)", str(each.texts))}
    for each in (*ours, *(each for each in typed if each.key in named)):
        if change := _change(each):
            # On a host's line, the outer quotes are the shell's and the inner ones Python's.
            quotes = (
                "quotes" if each.is_yaml else """quotes; on a host's line in two pairs, "'…'\""""
            )
            fix = f"Put it in {quotes}. List CPUs as 2-5,8, and give a comment a line of its own."
            reader = "YAML" if each.is_yaml else "Ansible"
            raise InputError(f"{each.place}: {each.key}: {reader} would {change}", fix)
