"""Each metric's unit, its scale, and which way is worse. A name's ending is part of the format."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal


@dataclass(frozen=True)
class Metric:
    unit: str = ""
    worse: Literal["higher", "lower"] | None = None
    # log: its noise is a factor; linear: an amount that is never negative; signed: a difference.
    scale: Literal["log", "linear", "signed"] = "log"
    # A stored number times this is in `unit`.
    factor: float = 1


# By the end of a name. The first that matches applies.
ENDINGS = {
    "_joules_per_mpacket": Metric("J/Mpacket", "higher"),
    "_bits_per_joule": Metric("Mbit/J", "lower", factor=1e-6),
    "_bits_per_core_second": Metric("Mbit/s per core", "lower", factor=1e-6),
    "_bytes_per_s": Metric("B/s", "higher"),
    "_per_s": Metric("1/s", "higher"),
    "_pps": Metric("pps", "lower"),
    "_bps": Metric("bit/s", "lower"),
    "_ns": Metric("ns", "higher"),
    "_us": Metric("µs", "higher"),
    "_ms": Metric("ms", "higher"),
    "_s": Metric("s", "higher"),
    "_watts": Metric("W", "higher"),
    "_core_hours": Metric("core-hours", "higher"),
    "_kwh": Metric("kWh", "higher"),
    "_joules": Metric("J", "higher"),
    "_cores": Metric("cores", "higher"),
    "_bytes": Metric("bytes"),
    "_frames": Metric("frames"),
    "_mhz": Metric("MHz"),
    "_khz": Metric("kHz"),
    "_percent": Metric("%"),
    "_loss_ratio": Metric("%", "higher", "linear", 100),
    "_share": Metric("%", factor=100),
}
# What an ending does not tell, by the whole name. Each that matches applies, in order.
_NAMES: dict[str, dict[str, str]] = {
    r"sent|received|slices|(latency|gen|dut|thread|corunner|invalid)_\w+": {"scale": "log"},
    r"(?!dut_|gen_).*(drop_share|error|extra|saving|lead|change|diff|delta|gain).*": {
        "scale": "signed"
    },
    r"size": {"unit": "bytes", "scale": "log"},
    r"frequency": {"unit": "MHz", "scale": "log"},
    r"ring_size": {"unit": "slots", "scale": "log"},
    r"tx_batch|rx_burst": {"unit": "packets", "scale": "log"},
    r"\w*(_[nmu]?s|_watts|_cores|joules|cycles|drops|wakeups|misses)(_\w+)?": {"worse": "higher"},
    r"(misdelivered|cut|corrupted|duplicated)_frames": {"worse": "higher"},
    r"\w*(_[pb]ps|useful_cycle_share)|(burst|back_to_back)\w*_frames": {"worse": "lower"},
}


def ending(name: str) -> str:
    return next((each for each in ENDINGS if f"_{name}".endswith(each)), "")


@lru_cache(maxsize=4096)
def metric(name: str) -> Metric:
    found = ENDINGS.get(ending(name), Metric(scale="signed"))
    for pattern, more in _NAMES.items():
        if re.fullmatch(pattern, name):
            found = replace(found, **more)  # type: ignore[arg-type]
    return found


def never_negative(name: str) -> bool:
    return metric(name).scale != "signed"
