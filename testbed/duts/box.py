"""A box that we cannot log in to: a switch, a router or an appliance."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pollbench.analysis.store.records import Readings
from pollbench.testbed.hosts.process import Command, Process
from pollbench.testbed.hosts.rig import Rig
from pollbench.testbed.parameters.kinds import CommandLine
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.parts import Dut, DutKind, Link
from pollbench.testbed.traffic import addresses

# The process of a DUT that has none. It lasts until its input closes.
STAND_IN = Command(["cat"])
NO_LOGIN = "the DUT is a box that we cannot log in to"
_LEARNING_FRAMES = 256


def across(macs: Sequence[str]) -> Sequence[str]:
    """Where each of the generator's ports sends through a bridge: to the other one of its pair."""
    return [macs[port ^ 1] for port in range(len(macs))] if len(macs) % 2 == 0 else ()


@dataclass
class Box:
    process: Process
    macs: Sequence[str]
    cpus: Sequence[int] = ()
    traffic_extra: Mapping[str, Any] = field(default_factory=dict)

    def mark(self) -> None:
        pass

    def stop(self) -> None:
        pass

    def read(self) -> Readings:
        return Readings(absent={"cpu_cores": NO_LOGIN})


@contextmanager
def _start(rig: Rig, _: Link, __: Point, peer_macs: Sequence[str]) -> Iterator[Dut]:
    with rig.generator.start("DUT", STAND_IN) as process:
        yield Box(process, across(peer_macs))


def _learning_frames(point: Point) -> int | None:
    most = max(_LEARNING_FRAMES, addresses.most_addresses(point, addresses.MAC_KEYS))
    return min(most, 65536) if point.has("generator", Trait.ANSWERS_ARP) else None


_POWER = "prints the box's watts; it runs once a second on the generator's host"
KIND = DutKind(
    help="a box that we cannot log in to; give `gateway` if it routes",
    traits=(Trait.UNREACHABLE,),
    parameters=[Param("power_command", CommandLine(), None, _POWER, "run")],
    defaults={"learning_frames": _learning_frames},
    rank=6,
    start=_start,
    links=("cable", "interfaces"),
)
