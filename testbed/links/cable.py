"""The ports that the inventory names, cabled in order."""

from collections.abc import Iterator
from contextlib import contextmanager

from pollbench.analysis.errors import InputError
from pollbench.testbed import eal
from pollbench.testbed.host import Host
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parts import End, Link, LinkKind
from pollbench.testbed.rig import Rig


def _validate(lab: Lab, point: Point) -> None:
    if not lab.cabled:
        raise InputError("link=cable needs a lab with ports", "Give --lab with an inventory.")
    if eal.port_count(lab, point) > len(lab.dut.ports):
        raise InputError(
            f"ports: {point['ports']} were asked for, and the lab has {len(lab.dut.ports)}",
            "Lower it, or list more ports in the inventory.",
        )


def _end(host: Host, port_count: int) -> End:
    devices = tuple(word for port in host.node.ports[:port_count] for word in ("-a", port))
    return End(host.root, devices, port_count, hugepages=True)


@contextmanager
def _open(rig: Rig, point: Point) -> Iterator[Link]:
    port_count = eal.port_count(rig.lab, point)
    yield Link(_end(rig.dut, port_count), _end(rig.generator, port_count), outlives_dut=True)


KIND = LinkKind(open=_open, validate=_validate, rx_interrupts=True)
