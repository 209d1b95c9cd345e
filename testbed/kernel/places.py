"""Where the socket application runs: on the host, in a namespace, or in a guest."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace

from pollbench.testbed.agent import facts
from pollbench.testbed.hosts.rig import Rig
from pollbench.testbed.kernel.layout import Layout
from pollbench.testbed.kernel.network import own_network
from pollbench.testbed.kernel.ports import Port, guest_port
from pollbench.testbed.kernel.receive_paths import require, set_path
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parts import Meter

_BRIDGE, _INNER = "pollbench-br", "pollbench-in"


@dataclass(frozen=True)
class Place:
    # The interface that the application's packets arrive on.
    port: Port
    layout: Layout
    # Makes a program count as the DUT's.
    launcher: tuple[str, ...] = ()
    meters: list[Meter] = field(default_factory=list)
    emulated: bool = False


def _bridge(port: Port, inner: str) -> None:
    network = port.network
    # Without snooping, neighbour discovery is flooded, and the bridge sends nothing of its own.
    network.run(f"ip link add {_BRIDGE} type bridge mcast_snooping 0", f"ip link delete {_BRIDGE}")
    for name in (port.name, inner):
        network.run(f"ip link set {name} master {_BRIDGE} up")
    network.run(f"ip link set {_BRIDGE} up")


@contextmanager
def _host(rig: Rig, host: Place, point: Point) -> Iterator[Place]:
    yield host


@contextmanager
def _namespace(rig: Rig, host: Place, point: Point) -> Iterator[Place]:
    """As a container runtime does it: a veth pair from a bridge on the host."""
    port = host.port
    with own_network(port.network.host) as inside:
        port.network.run(f"ip link add {_INNER} type veth peer name eth0 netns {inside.pid}")
        _bridge(port, _INNER)
        inside.set_up("eth0")
        yield replace(host, port=Port(inside, "eth0"))


@contextmanager
def _guest(rig: Rig, host: Place, point: Point) -> Iterator[Place]:
    from pollbench.testbed.kernel.guest import running_guest

    port, cpus = host.port, host.layout.application
    port.network.ip_add("tuntap", f"dev {_INNER} mode tap vnet_hdr")
    _bridge(port, _INNER)
    with running_guest(rig.dut, port.network, _INNER, cpus, host.launcher) as guest:
        release = guest.host.call(facts.gather, [])["kernel"]
        require(guest.host, release, point.replace(frequency_control=False))
        inner = guest_port(guest.host)
        inside = Layout(*([cpu] for cpu in guest.host.node.cores))
        meters = set_path(inner, inside.receive, point, in_guest=True)
        yield Place(inner, inside, meters=[*meters], emulated=guest.emulated)


PLACES: Mapping[str, Callable[[Rig, Place, Point], AbstractContextManager[Place]]] = {
    "host": _host,
    "namespace": _namespace,
    "guest": _guest,
}
