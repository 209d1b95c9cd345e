"""Kernel interfaces of the generator's host that are joined to a box, by packet sockets."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pollbench.analysis.errors import InputError, LabError
from pollbench.analysis.views import Value
from pollbench.testbed.hosts.rig import Rig
from pollbench.testbed.kernel.network import Network, as_root
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.kinds import Kind
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.parts import End, Link, LinkKind
from pollbench.testbed.traffic import ETHERNET_BYTES

_SLOT_HEADER_BYTES, _SLOTS, _PAGE_BYTES = 96, 4096, 4096


def packet_devices(names: Sequence[str], point: Point) -> tuple[str, ...]:
    """EAL arguments. Unlike AF_XDP in DPDK 22.11, packet sockets take jumbo frames."""
    slot_bytes = (point.integer("max_frame_bytes") + _SLOT_HEADER_BYTES + 31) // 32 * 32
    # The driver takes the slots to follow one another with no gap at the end of a block.
    ring = f"framesz={slot_bytes},blocksz={math.lcm(slot_bytes, _PAGE_BYTES)},framecnt={_SLOTS}"
    return "--no-pci", *(
        f"--vdev=net_af_packet{n},iface={name},{ring}" for n, name in enumerate(names)
    )


class _Names(Kind):
    def parse(self, text: str) -> Value:
        if not re.fullmatch(r"[\w.@-]{1,15}(\+[\w.@-]{1,15})?", text, re.A):
            raise InputError(f"'{text}' does not name interfaces", f"Give {self.describe()}.")
        return text

    def describe(self) -> str:
        return "one name, or two as in eth1+eth2"


def _names(point: Point) -> list[str]:
    return point.text("interfaces").split("+") if point["interfaces"] else []


def _validate(_: Lab, point: Point) -> None:
    if not point.has("dut", Trait.UNREACHABLE):
        raise InputError("link=interfaces has no end for a DUT of ours", "Set dut=external.")
    if len(_names(point)) != point["ports"]:
        raise InputError(
            "dut=external needs the generator's ports that are cabled to it",
            "Add --set interfaces=eth1+eth2 and no `ports`, or give --lab with an inventory.",
        )


def _needs(rig: Rig, point: Point) -> list[str]:
    network = Network(as_root(rig.generator, "link=interfaces"))
    for name in _names(point):
        if not (flags := network.read(name, "flags")) or not int(flags, 16) & 1:
            state = "is down" if flags else "does not exist"
            raise LabError(f"{rig.generator.name}: {name} {state}", "Bring it up with `ip link`.")
        if (wanted := point.integer("max_frame_bytes") - ETHERNET_BYTES) > int(
            network.read(name, "mtu")
        ):
            cause = f"{rig.generator.name}: frames of this size are over the MTU of {name}"
            raise LabError(cause, f"Run `ip link set {name} mtu {wanted}`.")
    return []


@contextmanager
def _open(rig: Rig, point: Point) -> Iterator[Link]:
    names = _names(point)
    end = End(rig.generator.root, packet_devices(names, point), len(names), interfaces=tuple(names))
    yield Link(End(rig.dut, (), len(names)), end, outlives_dut=True)


KIND = LinkKind(
    open=_open,
    validate=_validate,
    needs=_needs,
    caveats=lambda *_: [
        "Frames pass through the generator's kernel, whose delay is in the latency."
    ],
    help="the generator's kernel interfaces, joined to a box",
    parameters=[Param("interfaces", _Names(), None, "where frames leave and come back", "link")],
    traits=(Trait.PRIVILEGED, Trait.HAS_MTU),
    defaults={"ports": lambda point: len(_names(point)) or 1},
    rank=6,
)
