"""What the DUTs that work in the kernel have in common."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from pollbench.analysis.errors import InputError
from pollbench.analysis.store.records import Readings
from pollbench.testbed import eal
from pollbench.testbed.duts.talking import TalkingDut
from pollbench.testbed.hosts.process import Process
from pollbench.testbed.hosts.rig import Rig, program
from pollbench.testbed.kernel import receive_paths
from pollbench.testbed.kernel.core_time import CoreTime, core_time
from pollbench.testbed.kernel.layout import layout_of
from pollbench.testbed.kernel.network import Network, as_root, own_network, require_programs
from pollbench.testbed.kernel.ports import kernel_ports
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.forwarder import STANDARD_FRAME_BYTES
from pollbench.testbed.parameters.kinds import Choice
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.parts import End, Link, Meter

LINKS = ("cable", "veth")
# For the DUTs that `isolated` serves. Softirqs that wake an idle CPU are idle time to some kernels'
# own accounting, and veth has no interrupt that would call for them, so there a thread receives.
RECEIVE_PATH = Param(
    "receive_path",
    Choice("napi", "threaded"),
    lambda point: "threaded" if point.has("link", Trait.THROUGH_KERNEL) else "napi",
    "how the kernel receives",
    "dut",
)


class KernelDut(TalkingDut):
    """Its program's readings, with those of the meters that watch the kernel for it."""

    def __init__(
        self, rig: Rig, process: Process, cpus: Sequence[int], meters: Sequence[Meter]
    ) -> None:
        super().__init__(rig, process, cpus, {})
        self._meters = meters
        self.emulated = False

    def mark(self) -> None:
        super().mark()
        for meter in self._meters:
            meter.mark()

    def stop(self) -> None:
        for meter in reversed(self._meters):
            meter.stop()
        super().stop()

    def read(self) -> Readings:
        readings = super().read()
        for meter in self._meters:
            readings.update(meter.read())
        if self.emulated:
            readings.values["emulated"] = True
        return readings


def metered(stack: ExitStack, rig: Rig, link: Link, point: Point) -> CoreTime:
    if isinstance(link.meter, CoreTime):
        return link.meter
    return stack.enter_context(core_time(rig, layout_of(rig.lab, point).cpus))


def isolated(stack: ExitStack, end: End, point: Point, cpus: list[int]) -> Network:
    """A namespace of the run's own that has the ports, up, with their work steered to these CPUs.

    So the host's own routes and forwarding stay as they are. Call within `end.host.changes()`.
    """
    ports = kernel_ports(end, point)
    if not end.namespace_pid:
        own = stack.enter_context(own_network(end.host))
        for port in ports:
            usual_mtu = port.network.read(port.name, "mtu")
            port.network.run(f"ip link set {port.name} netns {own.pid}")
            # The kernel would give it back too, but only some time after the namespace ends.
            stack.callback(own.attempt, f"ip link set {port.name} mtu {usual_mtu} netns 1")
            own.run(f"ip link set {port.name} up mtu {eal.mtu(point)}")
        ports = [replace(port, network=own) for port in ports]
    for port in ports:
        receive_paths.PATHS[point.text("receive_path")].apply(port, cpus)
        port.steer_interrupts(cpus)
    return ports[0].network


def validate(lab: Lab, point: Point) -> None:
    layout_of(lab, point)
    for key in (key for key in ("vlan", "vxlan") if point[key] not in (None, "none")):
        raise InputError(f"dut={point['dut']} cannot take {key}", "Leave it out, or use dut=linux.")
    if max(point.frame_sizes) > STANDARD_FRAME_BYTES:
        raise InputError(
            f"size: dut={point['dut']} on link={point['link']} takes no jumbo frames",
            f"Give at most {STANDARD_FRAME_BYTES}.",
        )


def needs(rig: Rig, purpose: str) -> list[str]:
    as_root(rig.dut, purpose)
    require_programs(
        rig.dut, ip="iproute2", ethtool="ethtool", nsenter="util-linux", sysctl="procps"
    )
    return [program(rig.dut, "coretime")]
