"""The kind of a key that chooses parts: by name, or by the file that holds one."""

import copy
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from pollbench.analysis.errors import InputError, suggest
from pollbench.analysis.views import Value
from pollbench.testbed.parameters.kinds import Kind
from pollbench.testbed.parameters.point import Declared

_MOST_JOINED = 8


@dataclass(eq=False)
class Parts(Kind):
    # Where `show` lists the parts' own keys.
    topic: str
    known: Mapping[str, Declared]
    # Reads a part from a file whose name ends in one of `suffixes`.
    load: Callable[[str], Declared]
    suffixes: tuple[str, ...]
    # "+" joins parts; "/" separates such chains, one for each queue.
    joins: str = ""
    # Values that choose no part.
    words: tuple[str, ...] = ()
    _chains: dict[Value, list[list[str]]] = field(default_factory=dict, init=False)
    _parts: dict[Value, dict[str, Declared]] = field(default_factory=dict, init=False)

    def _split(self, text: str) -> list[list[str]]:
        if not self.joins:
            return [[text]]
        # A name comes first, so that l3/mine.c is two chains, and dir/mine.c is a file.
        names = "|".join(map(re.escape, self.known)) or "(?!)"
        ends = "|".join(map(re.escape, self.suffixes))
        member = rf"\s*((?:(?i:{names})|[^+]*?(?i:{ends}))(?:\s*:[^+/]*)?|[^+/]*)\s*([+/]|$)"
        chains: list[list[str]] = [[]]
        for found in re.finditer(member, text):
            chains[-1].append(found[1].strip())
            if not found[2]:
                break
            if found[2] == "/":
                chains.append([])
        return chains

    def chains(self, value: Value) -> list[list[str]]:
        if value not in self._chains:
            self._chains[value] = self._split(str(value))
        return self._chains[value]

    def _name(self, member: str) -> str:
        """Without the settings of this one instance, as in synthetic:ops=10."""
        name = member.partition(":")[0].strip() if self.joins else member
        return os.path.expanduser(name) if name.lower().endswith(self.suffixes) else name.lower()

    def members(self, value: Value) -> Sequence[Value]:
        return [None] if value is None else [m for chain in self.chains(value) for m in chain]

    def parts(self, value: Value) -> Mapping[str, Declared]:
        if value not in self._parts:
            names = (self._name(str(m)) for m in self.members(value) if m and m not in self.words)
            self._parts[value] = {name: self.known[name] for name in names}
        return self._parts[value]

    def files(self, text: str) -> Iterator[str]:
        names = (self._name(member) for chain in self._split(text.strip()) for member in chain)
        return (
            name
            for name in names
            if name.lower().endswith(self.suffixes) and name not in self.known
        )

    def knowing(self, more: Mapping[str, Declared]) -> Self:
        wider = copy.copy(self)
        wider.known, wider._chains, wider._parts = {**self.known, **more}, {}, {}
        return wider

    def _parse_member(self, member: str) -> str:
        name = self._name(member)
        if name not in self.known and name not in self.words:
            if name.lower().endswith(self.suffixes):
                raise InputError(f"{name} is not among this run's parts", "Name it with --set.")
            raise InputError(f"'{name}' is not known", suggest(name, [*self.words, *self.known]))
        words = [name]
        settings = self.known[name].settings if name in self.known else {}
        for setting in member.split(":")[1:] if self.joins else ():
            key, _, value = setting.strip().partition("=")
            if (key := key.lower().replace("_", "-")) not in settings:
                fix = suggest(key, settings) if settings else "Set its keys with --set."
                raise InputError(f"{name} has no setting '{key}'", fix)
            words.append(f"{key}={settings[key].parse(value)}")
        return ":".join(words)

    def parse(self, text: str) -> Value:
        chains = [list(map(self._parse_member, chain)) for chain in self._split(text)]
        if max(map(len, chains)) > _MOST_JOINED:
            raise InputError("the chain is too long", f"Join {_MOST_JOINED} at most.")
        if len(chains) > 1 and "/" not in self.joins:
            raise InputError(f"'{text}' has several chains, and this takes one", "Leave out the /.")
        return "/".join(map("+".join, chains))

    def describe(self) -> str:
        notes = {"+": "; a+b joins them", "/": "; a/b gives each queue its own"}
        names = ", ".join((*self.words, *self.known, *(f"FILE{end}" for end in self.suffixes[:2])))
        return names + "".join(map(notes.__getitem__, self.joins))

    def option(self, name: str, value: Value, libraries: Mapping[str, str] | None = None) -> str:
        """`libraries` says where each file's part has been built."""

        def there(member: str) -> str:
            own = self._name(member)
            return (libraries or {}).get(own, own) + member.removeprefix(own)

        return f"--{name}={','.join('+'.join(map(there, chain)) for chain in self.chains(value))}"
