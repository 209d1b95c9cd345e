"""The kernel as a router or a bridge, in a network namespace that ends with it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from pollbench.analysis.errors import InputError, LabError
from pollbench.analysis.store.records import Readings
from pollbench.analysis.views import Row
from pollbench.testbed import eal
from pollbench.testbed.duts.box import STAND_IN, across
from pollbench.testbed.hosts.process import Process
from pollbench.testbed.hosts.rig import Rig, build_prefix
from pollbench.testbed.kernel import dut as kernel_dut
from pollbench.testbed.kernel.layout import layout_of
from pollbench.testbed.kernel.network import Network
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.kinds import Choice
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.parts import Dut, DutKind, Link, Meter
from pollbench.testbed.traffic import addresses

# On each side, beyond the flows' own hosts: the generator as next hop, and the router.
_NEXT_HOP, _ROUTER = 0xFFFD, 0xFFFE
_PREFIX_BITS = {4: 16, 6: 49}
_OUTER_TAG = 0x8000


@dataclass
class Kernel:
    process: Process
    cpus: Sequence[int]
    meter: Meter
    macs: Sequence[str] = ()
    traffic_extra: Mapping[str, Any] = field(default_factory=dict)
    facts: Row = field(default_factory=dict)

    def mark(self) -> None:
        self.meter.mark()

    def stop(self) -> None:
        self.meter.stop()

    def read(self) -> Readings:
        readings = self.meter.read()
        readings.values |= self.facts
        return readings


def _tagged(network: Network, name: str, tags: Sequence[int], facts: Row) -> str:
    """The interface whose frames have these tags on the wire."""
    inner = name
    try:
        for at, tag in enumerate(tags):
            protocol = "802.1ad" if tags[at + 1 :] else "802.1Q"
            new = f"v{at}i{network.read(name, 'ifindex')}"
            network.run(f"ip link add {new} link {inner} up type vlan protocol {protocol} id {tag}")
            inner, facts["dut_vlan_by"] = new, "8021q"
    except LabError:
        library = f"{build_prefix(network.host)}/lib/vlan.bpf.o"
        marks = [tag | (_OUTER_TAG if tags[at + 1 :] else 0) for at, tag in enumerate(tags)]
        network.run(f"tc qdisc add dev {name} clsact")
        for way, section, order in (("ingress", "pop", marks), ("egress", "push", marks[::-1])):
            for number, mark in enumerate(order, start=1):
                where = f"tc filter add dev {name} {way} pref {number} bpf da"
                network.run(where, last=["obj", library, "sec", section, "classid", f"1:{mark:x}"])
        facts["dut_vlan_by"] = "tc filters, since the kernel has no 8021q"
    return inner


def _route(network: Network, names: Sequence[str], point: Point) -> list[str]:
    """Returns its address on each side. It finds each next hop by ARP or neighbour discovery."""
    gateways = []
    for version in (4, 6) if point["pcap"] else (point.integer("ip"),):
        if version == 6 and not all(map(network.enable_ipv6, names)):
            continue
        settings = ["ipv6.conf.all.forwarding=1"] * (version == 6) or ["ipv4.ip_forward=1"] + [
            f"ipv4.conf.{name}.{setting}=0"
            for name in ("all", *names)
            for setting in ("rp_filter", "send_redirects")
        ]
        network.run("sysctl -qw " + " ".join(f"net.{setting}" for setting in settings))
        for side, base in enumerate(addresses.SIDES[version]):
            name, own, bits = names[side % len(names)], base + _ROUTER, base.max_prefixlen
            network.run(f"ip address add {own}/{bits - 2} dev {name}" + " nodad" * (version == 6))
            prefixes = [f"{base}/{_PREFIX_BITS[version]}", *["default"] * side]
            if point[key := addresses.IP_KEYS[side]]:
                prefixes += addresses.networks(point.text(key))
            for prefix in prefixes:
                network.run(
                    f"ip -{version} route replace {prefix} via {base + _NEXT_HOP} dev {name}"
                )
            gateways += [str(own)] * (version == point["ip"])
    return gateways


def _bridge(network: Network, names: Sequence[str]) -> None:
    network.run("ip link add bridge0 up type bridge mcast_snooping 0")
    for name in names:
        network.run(f"ip link set {name} master bridge0")


@contextmanager
def _start(rig: Rig, link: Link, point: Point, peer_macs: Sequence[str]) -> Iterator[Dut]:
    cpus = layout_of(rig.lab, point).cpus
    with link.dut.host.changes(), ExitStack() as stack:
        meter = kernel_dut.metered(stack, rig, link, point)
        network = kernel_dut.isolated(stack, link.dut, point, cpus)
        dut = Kernel(stack.enter_context(network.host.start("DUT", STAND_IN)), cpus, meter)
        names = link.dut.interfaces
        if point["linux_mode"] == "bridge":
            _bridge(network, names)
            dut.macs = across(peer_macs)
            dut.traffic_extra = {"learn": addresses.most_addresses(point, addresses.MAC_KEYS)}
        else:
            tags = addresses.tags(point["vlan"])
            tagged = [_tagged(network, name, tags, dut.facts) for name in names]
            dut.traffic_extra = {"gateway": _route(network, tagged, point)}
        yield dut


def _validate(lab: Lab, point: Point) -> None:
    layout_of(lab, point)
    if point["linux_mode"] == "bridge" and eal.port_count(lab, point) != 2:
        raise InputError("linux_mode=bridge joins two ports", "Set ports=2.")
    if point["linux_mode"] == "bridge":
        return
    if eal.port_count(lab, point) > 2:
        raise InputError("the Linux router has one or two ports", "Set ports=2.")
    if not point.has("generator", Trait.ANSWERS_ARP):
        cause = f"generator={point['generator']} does not answer the router's ARP"
        raise InputError(cause, "Use generator=pollbench.")
    for key in (key for key in ("gateway", "vxlan") if point[key] is not None):
        raise InputError(f"the Linux router cannot take {key}", "Leave it out, or use a recipe.")


KIND = DutKind(
    help="the kernel as a router or a bridge",
    traits=(Trait.IN_KERNEL,),
    parameters=[
        Param("linux_mode", Choice("router", "bridge"), "router", "how it forwards", "dut"),
        kernel_dut.RECEIVE_PATH,
    ],
    defaults={"ports": 2},
    rank=5,
    start=_start,
    validate=_validate,
    needs=lambda rig, _: kernel_dut.needs(rig, "dut=linux"),
    keys=lambda _: ("ip", "pcap", "vlan", *addresses.IP_KEYS, *addresses.MAC_KEYS),
    links=kernel_dut.LINKS,
)
