"""The keys that change the DUT's host for a trial. Null leaves a setting alone."""

import re

from pollbench.analysis.errors import InputError
from pollbench.analysis.views import Value
from pollbench.testbed.parameters.kinds import Choice, Count, Flag, Kind
from pollbench.testbed.parameters.point import Param
from pollbench.testbed.parameters.traits import Trait


class Megahertz(Kind):
    """Stored in MHz, so that results sort and plot by it."""

    def parse(self, text: str) -> Value:
        if text.lower() in ("min", "max"):
            return text.lower()
        match = re.fullmatch(r"([0-9]{1,5}(?:\.[0-9]{1,3})?)\s*(mhz|ghz)?", text.lower())
        mhz = round(float(match[1]) * (1000 if match[2] == "ghz" else 1)) if match else 0
        if not 100 <= mhz <= 10_000:
            raise InputError(f"'{text}' is not a CPU frequency", f"Give {self.describe()}.")
        return mhz

    def describe(self) -> str:
        return "2.1GHz, 2100 (MHz), min, max"


class IdleState(Kind):
    """Which names exist depends on the host, which is asked before any traffic."""

    def parse(self, text: str) -> Value:
        word = {"true": "on", "false": "off"}.get(text.lower(), text.lower())
        return word if word in ("on", "off") else text.upper()

    def describe(self) -> str:
        return "on, off (nothing deeper than C1), or the deepest state allowed: POLL, C1E, C6..."


_GOVERNORS = Choice("performance", "powersave", "ondemand", "conservative", "schedutil")
_SCALED = {"policy": (Trait.SCALES_FREQUENCY,)}

PARAMS = (
    Param("governor", _GOVERNORS, None, "the DUT host's cpufreq governor", unless=_SCALED),
    Param(
        "frequency", Megahertz(), None, "holds the DUT host's CPUs at a frequency", unless=_SCALED
    ),
    Param("cstates", IdleState(), None, "the idle states that the DUT host's CPUs may enter"),
    Param("turbo", Flag(), None, "whether the DUT host's CPUs may exceed their base frequency"),
    # An ordinary user cannot lower a level again, so each level gets a new process.
    Param("nice", Count(-20, 19), None, "the nice level of the DUT's threads", "dut"),
)
