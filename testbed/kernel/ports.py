"""The DUT's ports as kernel interfaces, up, with their interrupts on the receiving CPUs."""

import re
from dataclasses import dataclass

from pollbench.testbed.agent import files, nic
from pollbench.testbed.hosts.host import Host
from pollbench.testbed.kernel.network import Network
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.parts import End


@dataclass(frozen=True)
class Port:
    network: Network
    name: str
    # None for veth, which has no interrupt: its receive work starts on the sender's CPU.
    pci_address: str | None = None

    def steer_interrupts(self, cpus: list[int]) -> None:
        """Call it last: a driver that rebuilds its queues asks for its interrupts anew."""
        if self.pci_address:
            self.network.host.call(nic.steer_interrupts, self.pci_address, cpus)


def _adjust(port: Port, show: str, change: str, key: str, heading: str, wanted: int) -> None:
    """Set an ethtool figure, if the driver has it, as near to `wanted` as the driver allows."""
    listing = port.network.attempt(f"ethtool {show} {port.name}")
    figures = [int(n) for n in re.findall(rf"^{heading}:\s+(\d+)$", listing, re.M)]
    if len(figures) == 2 and figures[0] and figures[1] != min(wanted, figures[0]):
        command = f"ethtool {change} {port.name} {key}"
        port.network.run(f"{command} {min(wanted, figures[0])}", undo=f"{command} {figures[1]}")


def guest_port(host: Host) -> Port:
    """The one test port of a guest that has just booted."""
    network, address = Network(host), host.node.ports[0]
    [path] = host.call(files.read_matching, f"/sys/bus/pci/devices/{address}/*/net/*/ifindex")
    name = path.split("/")[-2]
    network.set_up(name)
    return Port(network, name, address)


def kernel_ports(end: End, point: Point) -> list[Port]:
    """Call within `end.host.changes()`."""
    network = Network(end.host, end.namespace_pid)
    if point.has("link", Trait.THROUGH_KERNEL):
        return [Port(network, name) for name in end.interfaces]
    pairs = zip(end.interfaces, end.host.node.ports, strict=False)
    ports = [Port(network, name, address) for name, address in pairs]
    for port in ports:
        _adjust(port, "-l", "-L", "combined", "Combined", point.integer("queues"))
        _adjust(port, "-g", "-G", "rx", "RX", point.integer("ring_size"))
        # Whatever was on before, each receive path starts from the softirq.
        if network.read(port.name, "threaded") == "1":
            network.write(port.name, "threaded", "0")
    return ports
