"""The keys that all wait policies have in common."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from pollbench.analysis.declarations import baseline
from pollbench.analysis.errors import InputError
from pollbench.analysis.store.records import JOURNAL_FILE
from pollbench.analysis.views import Value
from pollbench.testbed.parameters import c_parts
from pollbench.testbed.parameters.choosing import Parts
from pollbench.testbed.parameters.kinds import Kind
from pollbench.testbed.parameters.point import Param
from pollbench.testbed.parameters.traits import Trait

POLICIES = c_parts.parts_of("policy")


class _Calibration(Kind):
    sweeps_on_commas = False

    def parse(self, text: str) -> Value:
        if text.lower() in ("stored", "fresh"):
            return text.lower()
        folder = os.path.expanduser(text)
        if not os.path.isfile(Path(folder, JOURNAL_FILE)):
            raise InputError(f"'{text}' is not a result folder", f"Give {self.describe()}.")
        return folder

    def describe(self) -> str:
        return "stored, fresh, or a folder that `pollbench run` wrote"


POLICY = Param(
    "policy",
    Parts("policy", POLICIES, partial(c_parts.load, "policy"), (".c",)),
    baseline(),
    "how the DUT waits for packets; a program that is not ours gets it from a preloaded library",
    "pace",
    {"dut": (Trait.TAKES_POLICY,)},
)
SLEEP = replace(c_parts.group("sleep", "pace")["sleep"], when={"policy": (Trait.SLEEPS,)})
PARAMS = (
    POLICY,
    SLEEP,
    Param(
        "calibration",
        _Calibration(),
        "stored",
        "where the policies get the costs of a sleep and a wake-up",
        "run",
    ),
)
