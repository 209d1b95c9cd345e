"""Our XDP router."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from pollbench.testbed.duts.talking import options
from pollbench.testbed.hosts.process import Command
from pollbench.testbed.hosts.rig import Rig, program
from pollbench.testbed.kernel import dut as kernel_dut
from pollbench.testbed.kernel import receive_paths
from pollbench.testbed.kernel.layout import layout_of
from pollbench.testbed.kernel.ports import kernel_ports
from pollbench.testbed.parameters import c_parts
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.parts import Dut, DutKind, Link


@contextmanager
def _start(rig: Rig, link: Link, point: Point, peer_macs: Sequence[str]) -> Iterator[Dut]:
    end, cpus = link.dut, layout_of(rig.lab, point).cpus
    with end.host.changes(), ExitStack() as stack:
        meter = kernel_dut.metered(stack, rig, link, point)
        ports = kernel_ports(end, point)
        argv = [
            *end.launcher,
            program(rig.dut, "xdp"),
            f"--interfaces={','.join(port.name for port in ports)}",
            *([f"--peer-mac={','.join(peer_macs)}"] if peer_macs else []),
            *options(end.host, point, "dataplane"),
        ]
        process = stack.enter_context(end.host.start("DUT", Command(argv)))
        dut = kernel_dut.KernelDut(rig, process, cpus, [meter])
        for port in ports:
            if not port.pci_address:
                # veth runs XDP in its NAPI, which only a thread can move off the sender's CPU.
                receive_paths.threaded(port, cpus)
            port.steer_interrupts(cpus)
        yield dut


def _caveats(_: Rig, point: Point) -> list[str]:
    return point.has("link", Trait.THROUGH_KERNEL) * [
        "On veth, XDP runs in a NAPI thread on the DUT's CPU, and pays to convert each frame from "
        "a socket buffer, which it does not on a NIC."
    ]


KIND = DutKind(
    help="our router in XDP",
    traits=(Trait.IN_KERNEL,),
    parameters=[*c_parts.group("routes").values()],
    rank=2,
    caveats=_caveats,
    start=_start,
    validate=kernel_dut.validate,
    needs=lambda rig, _: [*kernel_dut.needs(rig, "dut=xdp"), program(rig.dut, "xdp")],
    links=kernel_dut.LINKS,
)
