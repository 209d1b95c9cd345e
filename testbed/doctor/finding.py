"""What the doctor says of one thing."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from pollbench.analysis.errors import PollbenchError
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parameters.table import common
from pollbench.testbed.trials.plan import make_plan, read_settings

# absent: only the runs that ask for it are affected. warning: runs work, and their numbers may
# suffer. problem: no run is possible.
Status = Literal["ok", "absent", "warning", "problem"]


@dataclass(frozen=True)
class Finding:
    status: Status
    subject: str
    text: str
    fix: str = ""


def refusal(status: Status, subject: str, error: PollbenchError) -> Finding:
    return Finding(status, subject, error.cause, error.fix)


def point_with(lab: Lab, **settings: object) -> Point:
    """A light load that any lab can carry. Raises InputError if this lab cannot run it."""
    params, _ = common()
    return make_plan(params, read_settings(params, {"rate": "1kpps", **settings}), lab).points[0]


def listed(cpus: Iterable[int]) -> str:
    return ",".join(map(str, sorted(cpus)))
