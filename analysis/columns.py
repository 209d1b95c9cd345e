"""What a column's name says about it, and how its numbers are written for people."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from pollbench.analysis.metrics import ending, metric
from pollbench.analysis.statistics.stats import Estimate
from pollbench.analysis.views import Row, Value

_QUANTITIES = {
    "t_s": "Time",
    "size": "Frame size",
    "rate": "Offered rate",
    "rate_pps": "Offered rate",
    "offered_pps": "Measured offered rate",
    "rx_pps": "Forwarded rate",
    "loss_ratio": "Loss",
    "drop_share": "Drop",
    "mean_drop_share": "Mean drop",
    "measured_drop_share": "Measured drop",
    "predicted_drop_share": "Predicted drop",
    "latency_p50_us": "Median latency",
    "latency_p999_us": "Latency p99.9",
    "joules_per_mpacket": "Package energy",
    "system_joules_per_mpacket": "System energy",
    "latency_mean_us": "Mean latency",
    "latency_trimmed_mean_us": "Mean latency without the slowest tenth",
    "latency_max_us": "Worst latency",
    "latency_budgeted_us": "Latency at the budget's percentile",
    "net_rx_softirqs_per_s": "NET_RX softirqs",
    "dut_footprint_bytes": "Memory cycled through",
    "dut_footprint_buffers": "Buffers cycled through",
    "day_core_hours": "CPU",
    "day_package_kwh": "Package energy",
    "day_system_kwh": "System energy",
    "system_bits_per_joule": "System efficiency",
    "package_bits_per_joule": "Package efficiency",
    "bits_per_core_second": "CPU efficiency",
    "rho": "Load estimate \N{GREEK SMALL LETTER RHO}",
}
_WORDS = {word.lower(): word for word in ("CPU", "DUT", "DRAM", "NF", "Tx", "Rx", "IRQ", "LLC")}
_WORDS["rss"], _WORDS["nic"] = "RSS", "NIC"
_WORDS["gen"] = "generator"
_SETTING = re.compile(r"(\d+(?:\.\d+)?)(ns|us|ms|s|%|[kMG]?[pb]ps)")
_SETTING_UNITS = {
    "%": ("%", 1.0),
    **{name: ("µs", 1000.0**power) for power, name in enumerate(("ns", "us", "ms", "s"), -1)},
    **{
        prefix + name: (unit, 1000.0**power)
        for power, prefix in enumerate(("", "k", "M", "G"))
        for name, unit in (("pps", "pps"), ("bps", "bit/s"))
    },
}
# The ends of an interval that spans more than this factor are not worth their digits.
_WIDEST_SHOWN = 1e5
ABSENT = "\N{EN DASH}"


def number(value: Value) -> float | None:
    """A cell as a measurement: None for text, truth values, NaN and what is absent."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value if math.isfinite(value) else None


def interval_columns(name: str, estimate: Estimate | None) -> Row:
    """A figure as the table `results` stores it."""
    values = (estimate.mean, estimate.low, estimate.high) if estimate else (None, None, None)
    return dict(zip((name, f"{name}_ci_low", f"{name}_ci_high"), values, strict=True))


def quantity(value: Value) -> tuple[float, str] | None:
    """A number, or a stored setting such as "200us", as an amount and its unit ("" if none)."""
    if not isinstance(value, str):
        amount = number(value)
        return None if amount is None else (amount, "")
    if match := _SETTING.fullmatch(value):
        unit, factor = _SETTING_UNITS[match[2]]
        return float(match[1]) * factor, unit
    return (float(value), "") if re.fullmatch(r"\d{1,18}", value, re.A) else None


@lru_cache(maxsize=4096, typed=True)
def as_number(key: str, value: Value) -> tuple[str, float] | None:
    """A key's value under a name that ends in its unit: vacation="1ms" is vacation_us=1000."""
    amount, unit = quantity(value) or (0, "absent")
    ends = {"µs": "us", "pps": "pps", "bit/s": "bps", "%": "percent"}
    end = ends.get(unit) if unit else not ending(key) and metric(key).unit.lower()
    return (f"{key}_{end}", amount) if end else None


def digits(value: float, significant: int = 3) -> str:
    """A number rounded for reading; an exponent only where zeros would be hard to count."""
    if value == 0:
        return "0"
    if not 1e-5 <= abs(value) < 1e15:
        return f"{value:.{significant}g}"
    places = max(0, significant - 1 - math.floor(math.log10(abs(value))))
    text = f"{value:,.{places}f}" if abs(value) >= 1e4 else f"{value:.{places}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def rounded(value: float, significant: int = 2) -> float:
    """Unlike `digits`, it also rounds before the point: 1234 is 1200."""
    return float(f"{value:.{significant}g}")


def resolved(estimate: Estimate, factor: float = 1) -> str:
    """A figure times `factor`, without the digits that its interval leaves open."""
    value, significant = estimate.mean * factor, 3
    if value and estimate.low is not None and estimate.high is not None:
        # The last digit is at most one place finer than the interval's width.
        width = (estimate.high - estimate.low) * factor or value / 1e3
        spare = math.floor(math.log10(abs(value))) - math.floor(math.log10(abs(width)))
        significant = min(max(2 + spare, 2), 3)
    return digits(rounded(value, significant))


def time_text(seconds: float) -> str:
    """A rough length of time, as in "3.5 hours"."""
    units = (("days", 86400), ("hours", 3600), ("minutes", 60))
    name, size = next((unit for unit in units if seconds >= 2 * unit[1]), ("seconds", 1))
    return f"{digits(rounded(seconds / size))} {name}"


def outward(low: float, high: float) -> str:
    """An interval as "79 to 81", rounded so that it never looks narrower than it is."""
    ends = []
    for end, whole in ((low, math.floor), (high, math.ceil)):
        # Two digits, or three where two would widen it by much.
        step = 10.0 ** (math.floor(math.log10(abs(end) or 1)) - 1)
        step /= 10 if high - low < 2.5 * step else 1
        ends.append(whole(round(end / step, 9)) * step)
    return " to ".join(map(digits, ends))


@dataclass(frozen=True)
class Column:
    """A stored number times `factor` is in `unit`."""

    quantity: str
    unit: str = ""
    factor: float = 1

    @property
    def heading(self) -> str:
        return f"{self.quantity} ({self.unit})" if self.unit else self.quantity

    def fitted(self, values: Iterable[float]) -> "Column":
        """The same column with the SI prefix that suits these values, if it is a rate or bulk."""
        largest = max(map(abs, values), default=0)
        if self.unit == "bytes" and largest >= 1e6:
            return Column(self.quantity, "MB", self.factor / 1e6)
        if self.unit in ("pps", "bit/s", "B/s", "1/s"):
            for prefix, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
                if largest >= size * 0.9995:
                    return Column(self.quantity, prefix + self.unit.lstrip("1"), self.factor / size)
        return self

    def text(self, value: float, signed: bool = False) -> str:
        """One value with its unit, as in "1.5 Mpps"."""
        shown = self.fitted([value])
        sign = "+" if signed and value > 0 else ""
        return f"{sign}{digits(value * shown.factor)} {shown.unit}".rstrip()

    def resolved_text(self, estimate: Estimate) -> str:
        """The same, without the digits that its interval leaves open."""
        shown = self.fitted([estimate.mean])
        return f"{resolved(estimate, shown.factor)} {shown.unit}".rstrip()

    def bound_text(self, high: float) -> str:
        """An upper bound with its unit, rounded up."""
        return f"{outward(0, high * self.factor).partition(' to ')[2]} {self.unit}".rstrip()

    def cell(self, estimate: Estimate | None) -> str:
        """A figure and its interval, without the unit, as in "12.3 (9.8\N{EN DASH}16)"."""
        if estimate is None:
            return ABSENT
        value = resolved(estimate, self.factor)
        if estimate.low is None or estimate.high is None or estimate.low == estimate.high:
            return value
        if 0 < estimate.low * _WIDEST_SHOWN < estimate.high and self.unit != "%":
            return f"{value} (wide)"
        ends = outward(estimate.low * self.factor, estimate.high * self.factor)
        if estimate.mean == estimate.low == 0:
            return f"<{ends.partition(' to ')[2]}"
        return f"{value} ({ends if estimate.low < 0 else ends.replace(' to ', ABSENT)})"


@lru_cache(maxsize=4096)
def describe(name: str) -> Column:
    own, stem = metric(name), name.removesuffix(ending(name))
    if own.unit == "W" or own.factor != 1:
        stem = name.replace("watts", "power").replace("loss_ratio", "loss")
    words = " ".join(_WORDS.get(word, word) for word in stem.split("_"))
    return Column(_QUANTITIES.get(name, words[:1].upper() + words[1:]), own.unit, own.factor)
