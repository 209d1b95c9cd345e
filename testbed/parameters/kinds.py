"""The kinds of value that a parameter can have: how each is read, and passed to a C program."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pollbench.analysis import units
from pollbench.analysis.errors import InputError, suggest
from pollbench.analysis.views import Value
from pollbench.testbed.text_files import check_size

if TYPE_CHECKING:
    from pollbench.testbed.parameters.point import Declared

PCI_ADDRESS = re.compile(r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")


class Kind:
    """Free text. Subclasses narrow it."""

    # Whether a comma separates values to sweep, or belongs to the value.
    sweeps_on_commas = True

    def parse(self, text: str) -> Value:
        """The one spelling that results store. Raises InputError."""
        return text

    def describe(self) -> str:
        return "text"

    def option(self, name: str, value: Value) -> str:
        return f"--{name}={value}"

    def members(self, value: Value) -> Sequence[Value]:
        """What a condition on the key is tested against."""
        return value.replace("/", "+").split("+") if isinstance(value, str) else [value]

    def parts(self, value: Value) -> Mapping[str, "Declared"]:
        return {}


class CommandLine(Kind):
    """Words as a shell would split them."""

    sweeps_on_commas = False

    def parse(self, text: str) -> Value:
        import shlex

        try:
            shlex.split(text)
        except ValueError as error:
            raise InputError(f"cannot split the command: {error}", "Check its quotes.") from None
        return text

    def describe(self) -> str:
        return "one command line; set the key again for another"


class Choice(Kind):
    """One of these names, which are in lower case."""

    def __init__(self, *names: str) -> None:
        self.names = names

    def parse(self, text: str) -> Value:
        if text.lower() not in self.names:
            raise InputError(f"'{text}' is not known", suggest(text.lower(), self.names))
        return text.lower()

    def describe(self) -> str:
        return ", ".join(self.names)


class Device(Choice):
    def parse(self, text: str) -> Value:
        if text.lower() not in self.names and not PCI_ADDRESS.fullmatch(text.lower()):
            raise InputError(f"'{text}' is not a device", f"Give {self.describe()}.")
        return text.lower()

    def describe(self) -> str:
        return f"{super().describe()}, a PCI address such as 0000:3d:01.0"


@dataclass(frozen=True)
class Count(Kind):
    """A whole number, or one of `words`."""

    low: int
    high: int
    words: tuple[str, ...] = ()

    def parse(self, text: str) -> Value:
        if text.lower() in self.words:
            return text.lower()
        # A word that is not known is better answered with the words that are.
        number = units.parse_count(text) if re.match(r"[+-]?\d", text) else None
        if number is None or not self.low <= number <= self.high:
            raise InputError(f"'{text}' is not a whole number in range", f"Give {self.describe()}.")
        return number

    def describe(self) -> str:
        return ", ".join((f"{self.low} to {self.high}", *self.words))


@dataclass(frozen=True)
class Number(Kind):
    """A real number in a range."""

    low: float
    high: float

    def parse(self, text: str) -> Value:
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not self.low <= number <= self.high:
            raise InputError(f"'{text}' is not a number in range", f"Give {self.describe()}.")
        return number

    def describe(self) -> str:
        return f"{self.low:g} to {self.high:g}"


class Flag(Kind):
    """On or off."""

    def parse(self, text: str) -> Value:
        if text.lower() in ("on", "true", "yes", "1"):
            return True
        if text.lower() in ("off", "false", "no", "0"):
            return False
        raise InputError(f"'{text}' is neither on nor off", "Give on or off.")

    def describe(self) -> str:
        return "on, off"

    def option(self, name: str, value: Value) -> str:
        return f"--{name}={int(bool(value))}"


@dataclass(frozen=True)
class Time(Kind):
    """A time with its unit, between two that are written so too."""

    low: str
    high: str

    def parse(self, text: str) -> Value:
        seconds = units.parse_seconds(text)
        if not units.parse_seconds(self.low) <= seconds <= units.parse_seconds(self.high):
            raise InputError(f"'{text}' is out of range", f"Give {self.describe()}.")
        return units.format_seconds(seconds)

    def describe(self) -> str:
        return f"{self.low} to {self.high}"

    def option(self, name: str, value: Value) -> str:
        return f"--{name}-ns={round(units.parse_seconds(str(value)) * 1e9)}"


@dataclass(frozen=True)
class PacketRate(Kind):
    low_pps: float
    high_pps: float

    def parse(self, text: str) -> Value:
        rate = units.parse_rate(text)
        if rate.unit != "pps" or not self.low_pps <= rate.amount <= self.high_pps:
            raise InputError(f"'{text}' is not a packet rate in range", f"Give {self.describe()}.")
        return str(rate)

    def describe(self) -> str:
        return " to ".join(str(units.Rate(end, "pps")) for end in (self.low_pps, self.high_pps))

    def option(self, name: str, value: Value) -> str:
        return f"--{name}-pps={units.parse_rate(str(value)).amount:.0f}"


@dataclass(frozen=True)
class PerQueue(Kind):
    """One value for all queues, or one for each with / between them."""

    each: Kind

    def parse(self, text: str) -> Value:
        return "/".join(str(self.each.parse(item.strip())) for item in text.split("/"))

    def describe(self) -> str:
        return f"{self.each.describe()}; a/b gives each queue its own"

    def option(self, name: str, value: Value) -> str:
        return super().option(name, str(value).replace("/", ","))


class Percentage(Kind):
    """From 0% to 100%."""

    def parse(self, text: str) -> Value:
        return units.format_ratio(units.parse_ratio(text))

    def describe(self) -> str:
        return "0% to 100%"


class Load(Kind):
    def parse(self, text: str) -> Value:
        return str(units.parse_rate(text))

    def describe(self) -> str:
        return "0, 250kpps, 10Gbps, 50% (of line rate), max"


class OfferedLoad(Load):
    def parse(self, text: str) -> Value:
        return "capture" if text.lower() == "capture" else super().parse(text)

    def describe(self) -> str:
        return f"{super().describe()}, capture (with its own timing)"


class FrameSize(Kind):
    def parse(self, text: str) -> Value:
        return units.parse_size(text)

    def describe(self) -> str:
        return f"{units.MIN_FRAME_BYTES} to {units.MAX_FRAME_BYTES}, imix, cable-imix, imix:GENOME"


@dataclass(frozen=True)
class File(Kind):
    """A file on the controller. It is hashed into the result and copied to the host."""

    limit_mb: int = 256

    def parse(self, text: str) -> Value:
        path = Path(os.path.expanduser(text))
        check_size(path, self.limit_mb)
        return str(path)

    def describe(self) -> str:
        return f"a file of up to {self.limit_mb} MB"


class Capture(File):
    # pcap in microseconds and nanoseconds, in either byte order, and pcapng.
    _MAGIC = (0xA1B2C3D4, 0xD4C3B2A1, 0xA1B23C4D, 0x4D3CB2A1, 0x0A0D0D0A)

    def parse(self, text: str) -> Value:
        from xopen import xopen

        path = str(super().parse(text))
        try:
            with xopen(path, "rb", threads=0) as file:
                magic = int.from_bytes(file.read(4))
        except Exception:  # each kind of compression has errors of its own
            magic = 0
        if magic not in self._MAGIC:
            raise InputError(f"{text} is not a pcap or pcapng file", "Save it as one of those.")
        return path
