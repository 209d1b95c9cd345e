"""Times, rates and frame sizes as people type them, and the one spelling that results store."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from statistics import fmean
from typing import Literal

from pollbench.analysis.errors import InputError

# Preamble, start delimiter and inter-frame gap: on the wire, but in no frame size.
WIRE_OVERHEAD_BYTES = 20
MIN_FRAME_BYTES = 64
MAX_FRAME_BYTES = 9216

_QUANTITY = re.compile(r"(\d+(?:\.\d*)?|\.\d+)(?:[eE]([+-]?\d+))?\s*(.*)", re.A)
_SECONDS = {"ns": "1e-9", "us": "1e-6", "ms": "1e-3", "s": "1", "min": "60", "h": "3600"}
# Each may also have a plural s.
_TIME_WORDS = {
    "ns": ("nsec", "nanosecond"),
    "us": ("usec", "microsecond"),
    "ms": ("msec", "millisecond"),
    "s": ("sec", "second"),
    "min": ("min", "minute"),
    "h": ("hr", "hour"),
}
_TIME_ALIASES = {
    word + plural: unit
    for unit, words in _TIME_WORDS.items()
    for word in words
    for plural in ("", "s")
}
_PREFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}
_RATE_UNIT = re.compile(
    r"([kmg]?) ?(?:([pf]ps|(?:p|pkts?|packets|frames)/s(?:ec)?)|bps|(?:b|bits?)/s(?:ec)?|bit)"
)
_COUNT_UNITS = {"": 1, "k": 10**3, "K": 10**3, "M": 10**6, "G": 10**9} | {
    f"{prefix}i{end}": 1024 ** (n + 1) for n, prefix in enumerate("KMG") for end in ("", "B")
}
_GENOME_BYTES = dict(zip("abcdefg", (64, 128, 256, 512, 1024, 1280, 1518), strict=True))
_MIXES = {
    # The "simple IMIX", 7:4:1, interleaved so that every short stretch holds the mix.
    "imix": (64, 594, 64, 64, 594, 64, 1518, 64, 594, 64, 64, 594),
    # Walsh's cable traffic: 3 % of 68, 1 % of 932 and 96 % of 1520 bytes.
    "cable-imix": tuple(size for rare in (68, 68, 932, 68) for size in (rare, *[1520] * 24)),
}
# A plan asks for the same few values at each of its points.
_remembered = lru_cache(maxsize=1024)


def _split(text: str, example: str) -> tuple[Decimal, str]:
    plain = " ".join(text.split()).replace("\u00b5", "u").replace("\u03bc", "u")
    match = _QUANTITY.fullmatch(plain)
    if not match:
        raise InputError(f"'{text}' is not a number of zero or more", f"Write it like {example}.")
    if re.match(r"[,.'\u2019_]?\d", match[3]):
        raise InputError(
            f"'{text}' has a comma or another separator within its number",
            "Write a fraction with a point, and leave thousands unseparated: 1.5 or 1500.",
        )
    size = float(f"{match[1]}e{match[2] or 0}")
    if match[1].strip("0.") and not 1e-18 <= size < 1e18:
        cause = f"'{text}' is far too {'large' if size > 1 else 'small'}"
        raise InputError(cause, f"Check its digits and its exponent. An example: {example}.")
    return Decimal(f"{match[1]}e{match[2] or 0}" if size else 0), match[3]


def _digits(number: float) -> str:
    return format(Decimal(f"{number:.12g}").normalize(), "f")


@_remembered
def parse_count(text: str) -> int:
    """A whole number such as -5, 1_000, 1e6, 1.5M or 64MiB."""
    unsigned = re.sub(r"^[+-]|(?<=\d)_(?=\d)", "", text.strip())
    number, unit = _split(unsigned, "1000 or 1.5M")
    if re.fullmatch(r"[kKMG]B", unit):
        raise InputError(
            f"'{text}' could count in thousands or in 1024s",
            f"Write {unit[0]} for the first, or {unit[0].upper()}iB for the second.",
        )
    # In much of the world 1.000 is a thousand.
    if re.fullmatch(r"\d+\.\d{3}", unsigned):
        raise InputError(f"'{text}' is not a whole number", "Leave thousands unseparated.")
    count = number * _COUNT_UNITS.get(unit, 0)
    if unit not in _COUNT_UNITS or count != int(count):
        raise InputError(f"'{text}' is not a whole number", "Write it like 1000, 1.5M or 64Mi.")
    return -int(count) if text.strip().startswith("-") else int(count)


@_remembered
def parse_seconds(text: str) -> float:
    number, unit = _split(text, "500ms")
    unit = _TIME_ALIASES.get(unit.lower(), unit.lower())
    if not unit and number == 0:
        return 0.0
    if unit not in _SECONDS:
        raise InputError(
            f"'{text}' has no unit of time{' that is known' if unit else ''}",
            f"Use one of {', '.join(_SECONDS)}, as in 500ms.",
        )
    return float(number * Decimal(_SECONDS[unit]))


def format_seconds(seconds: float) -> str:
    for unit in ("s", "ms", "us"):
        scale = float(_SECONDS[unit])
        if seconds >= scale or seconds == 0:
            return f"{_digits(seconds / scale)}{unit}"
    return f"{_digits(seconds * 1e9)}ns"


def parse_ratio(text: str) -> float:
    """A share written in percent. A bare number could mean either, so only 0 may be bare."""
    number, unit = _split(text, "0.5%")
    if (unit != "%" and (unit or number != 0)) or number > 100:
        raise InputError(f"'{text}' is not a percentage", "Write 0% to 100%, as in 0.5%.")
    return float(number / 100)


def format_ratio(ratio: float) -> str:
    return f"{_digits(ratio * 100)}%"


def line_rate_pps(line_rate_bps: float, frame_bytes: float) -> float:
    return line_rate_bps / (8 * (frame_bytes + WIRE_OVERHEAD_BYTES))


@dataclass(frozen=True)
class Rate:
    """An offered load. Bits per second are counted on the wire, so 10Gbps fills a 10G link."""

    amount: float
    unit: Literal["pps", "bps", "%", "max"] = "pps"

    def pps(self, frame_bytes: float, line_rate_bps: float) -> float | None:
        """Frames per second, or None for "as fast as possible"."""
        match self.unit:
            case "pps":
                return self.amount
            case "bps":
                return line_rate_pps(self.amount, frame_bytes)
            case "%":
                return line_rate_pps(line_rate_bps, frame_bytes) * self.amount / 100
        return None

    def __str__(self) -> str:
        if self.unit == "max":
            return "max"
        if self.amount == 0:
            return "0"
        if self.unit != "%":
            for prefix, scale in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
                if self.amount >= scale:
                    return f"{_digits(self.amount / scale)}{prefix}{self.unit}"
        return f"{_digits(self.amount)}{self.unit}"


@_remembered
def parse_rate(text: str) -> Rate:
    if text.strip().lower() == "max":
        return Rate(0, "max")
    number, unit = _split(text, "250kpps, 10Gbps, 50% or max")
    if number == 0 and not unit:
        return Rate(0)
    if unit == "%":
        return Rate(parse_ratio(text) * 100, "%")
    # Link speeds are the only rates that people write with a bare G.
    match = _RATE_UNIT.fullmatch("gbps" if unit in ("G", "g") else unit.lower())
    if not match:
        raise InputError(
            f"'{text}' does not say whether it counts packets or bits",
            "Write it like 250kpps, 1.5Mpps, 10Gbps, 50% or max.",
        )
    if re.search(r"B(?i:ps|/s)", unit):
        raise InputError(f"'{text}' could be bits or bytes", "Give bits per second, as in 10Gbps.")
    return Rate(float(number * _PREFIXES[match[1]]), "pps" if match[2] else "bps")


def parse_size(text: str) -> int | str:
    """A frame size with its FCS, the name of a mix, or an RFC 6985 genome such as imix:aaag."""
    name = " ".join(text.lower().split())
    if name in _MIXES or re.fullmatch(r"imix:[a-g]{1,256}", name):
        return name
    match = re.fullmatch(r"(\d{1,9})\s*(b|bytes?)?", name, re.A)
    if not match or not MIN_FRAME_BYTES <= int(match[1]) <= MAX_FRAME_BYTES:
        raise InputError(
            f"'{text}' is not a frame size in range",
            f"Give {MIN_FRAME_BYTES} to {MAX_FRAME_BYTES} bytes (with the FCS), "
            f"{', '.join(_MIXES)}, or an RFC 6985 genome of the letters a to g, as in imix:aaafg.",
        )
    return int(match[1])


@_remembered
def frame_sizes(size: int | str) -> tuple[int, ...]:
    """The sequence of sizes that is sent over and over."""
    size = parse_size(str(size))
    if isinstance(size, int):
        return (size,)
    return _MIXES.get(size) or tuple(_GENOME_BYTES[letter] for letter in size.partition(":")[2])


def mean_frame_bytes(size: int | str) -> float:
    return fmean(frame_sizes(size))
