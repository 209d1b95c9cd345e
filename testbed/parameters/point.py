"""The declarations of a parameter and of a part, and a point: one value for each parameter."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Literal, TypeVar

from pollbench.analysis import units
from pollbench.analysis.errors import InputError, suggest
from pollbench.analysis.views import Row, Value
from pollbench.testbed.parameters.kinds import Kind
from pollbench.testbed.parameters.traits import Trait

# What a change of value takes:
#   run        one value for the whole run
#   trial      nothing is restarted
#   link       the link and both of its ends are set up again
#   dut        the DUT is restarted
#   dataplane  the same, and the key is passed to the forwarder as an option
#   pace       the same, and to the preloaded library of `testpmd` and `command` too
Scope = Literal["run", "trial", "link", "dut", "dataplane", "pace"]
Default = Value | Callable[["Point"], Value]
# For each key, values or traits. A member of a chain such as l3+monitor counts.
Condition = Mapping[str, tuple[Value | Trait, ...]]


@dataclass(frozen=True)
class Param:
    """A key. `scope` says what a change of its value restarts: "trial" nothing, "dut" the DUT."""

    key: str
    kind: Kind
    # As a user would type it, or a function of the point's other keys. None leaves the choice to
    # the part that uses the key.
    default: Default
    help: str
    scope: Scope = "trial"
    # The key is null unless all of `when` holds, and none of `unless`.
    when: Condition = field(default_factory=dict)
    unless: Condition = field(default_factory=dict)
    # The same key as other parts declare it.
    also: tuple["Param", ...] = ()

    def parse(self, value: object) -> Value:
        text, refusals = str(value).strip(), []
        for kind in (self.kind, *(other.kind for other in self.also)):
            try:
                if not text:
                    raise InputError("the value is empty", f"Give {kind.describe()}.")
                return kind.parse(text)
            except InputError as error:
                refusals.append(error)
        raise InputError(f"{self.key}: {refusals[-1].cause}", refusals[-1].fix)

    def applies(self, point: "Point") -> bool:
        return all(point.has(key, *values) for key, values in self.when.items()) and not any(
            point.has(key, *values) for key, values in self.unless.items()
        )


@dataclass(frozen=True, kw_only=True)
class Declared:
    """What any part says of itself."""

    help: str = ""
    # Its own keys. They apply only where it is chosen.
    parameters: Sequence[Param] = ()
    traits: Collection[Trait] = ()
    # Defaults for common keys where it is chosen, such as {"ports": 1}.
    defaults: Mapping[str, Default] = field(default_factory=dict)
    # Common keys that are null at the points where it is chosen and the test holds.
    voids: Mapping[str, Callable[["Point"], bool]] = field(default_factory=dict)
    # Its own columns, each with which way is worse: "higher", "lower" or None.
    readings: Mapping[str, str | None] = field(default_factory=dict)
    # Its place in lists. Of the links that suit a run, the first is taken.
    rank: int = 100
    # What one instance in a chain may set for itself.
    settings: Mapping[str, Kind] = field(default_factory=dict)
    # The user's file that it came from, which pollbench fills in.
    source: bytes | None = None


D = TypeVar("D", bound=Declared)


def lookup(params: Mapping[str, Param], key: str) -> Param:
    if key not in params:
        near = suggest(key, params)
        fix = near if near.startswith("Did") else "`pollbench show SCENARIO --all` lists the keys."
        raise InputError(f"there is no key '{key}'", fix)
    return params[key]


class Point(Mapping[str, Value]):
    """Immutable and hashable. Keys that were not chosen have their defaults."""

    def __init__(self, params: Mapping[str, Param], chosen: Mapping[str, Value]) -> None:
        self.params = params
        self._chosen = chosen
        self._values: Row = {}
        # What the parts chosen so far would have.
        self._defaults: dict[str, Default] = {}
        self._voids: dict[str, Callable[[Point], bool]] = {}
        # For each key, those whose values were worked out from it.
        self._readers: defaultdict[str, set[str]] = defaultdict(set)
        self._resolving: str | None = None
        self._values = {key: self[key] for key in params}

    def declaration(self, key: str) -> Param:
        """The key as the part chosen here declares it."""
        first = self.params[key]
        return next((each for each in first.also if each.applies(self)), first)

    def _resolve(self, key: str) -> Value:
        if not (param := self.declaration(key)).applies(self):
            return None
        if key in self._voids and self._voids[key](self):
            return None
        value = self._chosen.get(key)
        if value is None:
            default = self._defaults.get(key, param.default)
            default = default(self) if callable(default) else default
            value = None if default is None else param.parse(default)
        elif self.params[key].also:
            value = Param(key, param.kind, None, "").parse(value)
        for part in param.kind.parts(value).values():
            self._defaults = {**part.defaults, **self._defaults}
            self._voids = {**self._voids, **part.voids}
        return value

    def __getitem__(self, key: str) -> Value:
        if reader := self._resolving:
            self._readers[key].add(reader)
        # On demand, since a key may depend on one that is listed after it.
        if key not in self._values:
            self._resolving = key
            try:
                self._values[key] = self._resolve(key)
            finally:
                self._resolving = reader
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __hash__(self) -> int:
        return hash(tuple(self._values.values()))

    def __repr__(self) -> str:
        return f"Point({ {key: value for key, value in self.items() if value is not None} })"

    def replace(self, **changes: object) -> "Point":
        """Values are written as a user would type them; None goes back to the default."""
        parsed = {
            key: None if value is None else lookup(self.params, key).parse(value)
            for key, value in changes.items()
        }
        return Point(self.params, {**self._chosen, **parsed})

    def varied(self, changes: Mapping[str, Value]) -> "Point":
        """As `replace`, for parsed values. It works out only what follows from them, since a plan
        may have thousands of points.
        """
        chosen = {**self._chosen, **changes}
        other = Point.__new__(Point)
        vars(other).update(
            vars(self), setup=self.setup, _chosen=chosen, _values=self._values.copy()
        )
        stale = [key for key, value in changes.items() if value != self._chosen.get(key)]
        while stale:
            key = other._resolving = stale.pop(0)
            param, before, after = self.params[key], other._values[key], other._resolve(key)
            if before != after:
                # Parts bring defaults of their own.
                if param.kind.parts(before) or param.kind.parts(after):
                    return Point(self.params, chosen)
                if param.scope != "trial":
                    vars(other).pop("setup", None)
                other._values[key] = after
                stale += self._readers[key]
        other._resolving = None
        return other

    def has(self, key: str, *wanted: Value | Trait) -> bool:
        """Whether the key has one of these values, or chooses a part with one of these traits."""
        if (value := self.get(key)) is None:
            return None in wanted
        kind = self.params[key].kind
        traits = [trait for part in kind.parts(value).values() for trait in part.traits]
        return not {*kind.members(value), *traits}.isdisjoint(wanted)

    def parts(self, *keys: str) -> dict[str, Declared]:
        """By name, the parts that these keys choose; without keys, all."""
        chosen = (self.params[key].kind.parts(self[key]) for key in keys or self if key in self)
        return {name: part for parts in chosen for name, part in parts.items()}

    def part(self, key: str, of: type[D]) -> D:
        (part,) = self.params[key].kind.parts(self[key]).values()
        assert isinstance(part, of)
        return part

    @cached_property
    def own_parts(self) -> dict[str, Declared]:
        """Those from the user's files, by path."""
        return {name: part for name, part in self.parts().items() if part.source}

    def scoped(self, *scopes: Scope) -> Row:
        """The keys of these scopes that are not null here."""
        return {
            key: value
            for key, value in self._values.items()
            if value is not None and self.params[key].scope in scopes
        }

    @cached_property
    def setup(self) -> tuple[tuple[str, Value], ...]:
        """Equal for two points when nothing restarts between them."""
        return tuple(self.scoped("link", "dut", "dataplane", "pace").items())

    @property
    def frame_sizes(self) -> tuple[int, ...]:
        """Only the generator's host reads a capture, so for one this is a lower bound."""
        return units.frame_sizes(self.text("size") if self["size"] else units.MIN_FRAME_BYTES)

    def text(self, key: str) -> str:
        value = self[key]
        assert value is not None, f"{key} does not apply to this point"
        return str(value)

    def integer(self, key: str) -> int:
        return int(self.text(key))

    def number(self, key: str) -> float:
        return float(self.text(key))

    def seconds(self, key: str) -> float:
        return units.parse_seconds(self.text(key))

    def ratio(self, key: str) -> float:
        return units.parse_ratio(self.text(key))

    def pps(self, line_rate_bps: float, key: str = "rate") -> float | None:
        """A rate in frames per second at this point's size; None for `max` and `capture`."""
        if self[key] == "capture":
            return None
        return units.parse_rate(self.text(key)).pps(fmean(self.frame_sizes), line_rate_bps)
