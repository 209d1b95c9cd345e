"""Our XDP router."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from pollbench.testbed.duts.talking import options
from pollbench.testbed.kernel import dut as kernel_dut
from pollbench.testbed.kernel import receive_paths
from pollbench.testbed.kernel.layout import layout_of
from pollbench.testbed.kernel.ports import kernel_ports
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parts import Dut, DutKind, Link
from pollbench.testbed.process import Command
from pollbench.testbed.rig import Rig, program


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
            *(o for o in options(end.host, point, "dataplane") if o.startswith("--routes")),
        ]
        process = stack.enter_context(end.host.start("DUT", Command(argv)))
        dut = kernel_dut.KernelDut(rig, process, cpus, [meter])
        for port in ports:
            if not port.pci_address:
                # veth runs XDP in its NAPI, which only a thread can move off the sender's CPU.
                receive_paths.threaded(port, cpus)
            port.steer_interrupts(cpus)
        yield dut


KIND = DutKind(
    start=_start,
    validate=kernel_dut.validate,
    needs=lambda rig, _: [*kernel_dut.needs(rig, "dut=xdp"), program(rig.dut, "xdp")],
    links=kernel_dut.LINKS,
)
