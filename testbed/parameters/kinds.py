"""The kinds of value that a parameter can have: how each is read, and passed to a C program."""

import math
import os
import re
from dataclasses import dataclass
from pathlib import Path

from pollbench.analysis import units
from pollbench.analysis.errors import InputError, suggest
from pollbench.analysis.views import Value
from pollbench.testbed.text_files import check_size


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


class CommandLine(Kind):
    sweeps_on_commas = False

    def parse(self, text: str) -> Value:
        import shlex

        try:
            shlex.split(text)
        except ValueError as error:
            raise InputError(f"cannot split the command: {error}", "Check its quotes.") from None
        return text

    def describe(self) -> str:
        return "one command line"


class Choice(Kind):
    def __init__(self, *names: str) -> None:
        self.names = names

    def parse(self, text: str) -> Value:
        if text.lower() not in self.names:
            raise InputError(f"'{text}' is not known", suggest(text.lower(), self.names))
        return text.lower()

    def describe(self) -> str:
        return ", ".join(self.names)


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


class Percentage(Kind):
    def parse(self, text: str) -> Value:
        return units.format_ratio(units.parse_ratio(text))

    def describe(self) -> str:
        return "0% to 100%"


class Load(Kind):
    def parse(self, text: str) -> Value:
        return str(units.parse_rate(text))

    def describe(self) -> str:
        return "0, 250kpps, 10Gbps, 50% (of line rate), max"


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
        path = str(super().parse(text))
        with open(path, "rb") as file:
            if int.from_bytes(file.read(4)) not in self._MAGIC:
                raise InputError(
                    f"{text} is not a pcap or pcapng file", "Unpack it, or save it as one of those."
                )
        return path
