"""A parameter's declaration, and a point: one value for each parameter."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

from pollbench.analysis import units
from pollbench.analysis.errors import InputError, suggest
from pollbench.analysis.views import Row, Value
from pollbench.testbed.parameters.kinds import Kind

# What a change of value takes:
#   run        one value for the whole run
#   trial      nothing is restarted
#   link       the link and both of its ends are set up again
#   dut        the DUT is restarted
#   dataplane  the same, and the key is passed to the forwarder as an option
#   pace       the same, and to the preloaded library of `testpmd` and `command` too
Scope = Literal["run", "trial", "link", "dut", "dataplane", "pace"]


@dataclass(frozen=True)
class Param:
    key: str
    kind: Kind
    # As a user would type it. A function sees the keys declared before this one. None leaves
    # the choice to the part that uses the key.
    default: Value | Callable[["Point"], Value]
    help: str
    scope: Scope = "trial"
    # The key is null unless each of these earlier keys has one of the listed values. A member of
    # a chain such as l3+monitor counts.
    when: Mapping[str, tuple[Value, ...]] = field(default_factory=dict)

    def parse(self, value: object) -> Value:
        text = str(value).strip()
        try:
            if not text:
                raise InputError("the value is empty", f"Give {self.kind.describe()}.")
            return self.kind.parse(text)
        except InputError as error:
            raise InputError(f"{self.key}: {error.cause}", error.fix) from None

    def applies(self, point: "Point") -> bool:
        return all(point.has(key, *values) for key, values in self.when.items())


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
        for key, param in params.items():
            value = None
            if param.applies(self):
                value = chosen.get(key)
                if value is None:
                    default = param.default(self) if callable(param.default) else param.default
                    value = None if default is None else param.parse(default)
            self._values[key] = value

    def __getitem__(self, key: str) -> Value:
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

    def has(self, key: str, *values: Value) -> bool:
        value = self.get(key)
        members = value.replace("/", "+").split("+") if isinstance(value, str) else [value]
        return any(member in values for member in members)

    def scoped(self, *scopes: Scope) -> Row:
        """The keys of these scopes that are not null here."""
        return {
            key: value
            for key, value in self.items()
            if value is not None and self.params[key].scope in scopes
        }

    @property
    def setup(self) -> tuple[tuple[str, Value], ...]:
        """Equal for two points when nothing restarts between them."""
        return tuple(self.scoped("link", "dut", "dataplane", "pace").items())

    @property
    def frame_sizes(self) -> tuple[int, ...]:
        """Only the generator's host reads a capture, so for one this is a lower bound."""
        return units.frame_sizes(self.text("size") if self["size"] else units.MIN_FRAME_BYTES)

    def text(self, key: str) -> str:
        assert self[key] is not None, f"{key} does not apply to this point"
        return str(self[key])

    def integer(self, key: str) -> int:
        return int(self.text(key))

    def number(self, key: str) -> float:
        return float(self.text(key))

    def seconds(self, key: str) -> float:
        return units.parse_seconds(self.text(key))

    def ratio(self, key: str) -> float:
        return units.parse_ratio(self.text(key))

    def pps(self, line_rate_bps: float, key: str = "rate") -> float | None:
        """A rate in frames per second at this point's size; None for `max`."""
        return units.parse_rate(self.text(key)).pps(fmean(self.frame_sizes), line_rate_bps)
