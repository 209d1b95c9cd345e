"""veth pairs between two namespaces of the run's own. DPDK programs reach them through AF_XDP."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from pollbench.analysis.errors import InputError
from pollbench.testbed import eal
from pollbench.testbed.hosts.rig import Rig
from pollbench.testbed.kernel import dut as kernel_dut
from pollbench.testbed.kernel.core_time import core_time
from pollbench.testbed.kernel.layout import layout_of
from pollbench.testbed.kernel.network import Network, own_network
from pollbench.testbed.lab import Lab
from pollbench.testbed.links.interfaces import packet_devices
from pollbench.testbed.links.shared_memory import require_one_machine
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.parts import End, Link, LinkKind

# What DPDK's AF_XDP driver keeps in a port's fill and completion rings.
_HELD_MBUFS_PER_PORT = 8192
_AF_XDP_MTU = 1508


def _exceeds_af_xdp(point: Point) -> bool:
    return eal.mtu(point) > _AF_XDP_MTU


def _validate(lab: Lab, point: Point) -> None:
    require_one_machine(lab, point)
    layout_of(lab, point)
    if _exceeds_af_xdp(point) and not point.has("dut", Trait.IN_KERNEL):
        cause = f"size: dut={point['dut']} on link=veth takes no jumbo frames"
        raise InputError(cause, "Use link=memif or link=vhost.")
    if point.integer("queues") > 1:
        raise InputError("link=veth has one queue per port", "Set queues=1.")
    if point.integer("ring_size").bit_count() != 1:
        raise InputError(f"ring_size: {point['ring_size']} is not a power of two", "Try 2048.")


def _caveats(_: Rig, point: Point) -> list[str]:
    caveats = [
        "On veth, every DUT's cpu_cores takes in the softirqs and kernel threads on its CPUs, and "
        "so the work of handing frames back to the generator."
    ]
    if not point.has("dut", Trait.IN_KERNEL):
        caveats.append(
            "On veth, the generator's CPU copies frames into a DPDK DUT's AF_XDP ring, as a NIC's "
            "DMA would. gen_softirq_cores shows that work."
        )
    return caveats


def _end(network: Network, interfaces: list[str], launcher: tuple[str, ...] = ()) -> End:
    # With a busy budget, the driver would make a system call at each empty poll.
    devices = (
        f"--vdev=net_af_xdp{n},iface={name},busy_budget=0" for n, name in enumerate(interfaces)
    )
    return End(
        network.host,
        ("--no-pci", *devices),
        len(interfaces),
        interfaces=tuple(interfaces),
        # libxdp's dispatcher is pinned in /sys/fs/bpf, where it would outlive a killed program.
        launcher=("env", "LIBXDP_SKIP_DISPATCHER=1", *launcher, *network.launcher),
        held_mbufs=_HELD_MBUFS_PER_PORT * len(interfaces),
        namespace_pid=network.pid,
    )


@contextmanager
def _open(rig: Rig, point: Point) -> Iterator[Link]:
    with ExitStack() as stack:
        near, far = (stack.enter_context(own_network(host.root)) for host in rig.hosts)
        # NAPI threads are found by their interface's name, which all namespaces may share.
        names = [f"pb{near.pid}p{port}" for port in range(eal.port_count(rig.lab, point))]
        peers = [f"gen{port}" for port in range(len(names))]
        for name, peer in zip(names, peers, strict=True):
            mtu = f"mtu {eal.mtu(point)}"
            near.run(
                f"ip link add {name} up {mtu} type veth peer name {peer} {mtu} netns {far.pid}"
            )
            # A tag that is passed beside the frame would be lost to AF_XDP.
            near.run(f"ethtool -K {name} txvlan off tx-vlan-stag-hw-insert off")
            # veth passes frames through the receiver's NAPI only if the sender has no TSO.
            far.run(f"ethtool -K {peer} tso off")
            far.set_up(peer)
        meter = stack.enter_context(core_time(rig, layout_of(rig.lab, point).cpus))
        meter.may_use_the_kernel = point.has("dut", Trait.OPAQUE)
        generator = _end(far, peers)
        if _exceeds_af_xdp(point):
            generator = replace(generator, devices=packet_devices(peers, point))
        yield Link(_end(near, names, meter.launcher), generator, meter=meter)


KIND = LinkKind(
    open=_open,
    validate=_validate,
    needs=lambda rig, _: kernel_dut.needs(rig, "link=veth"),
    caveats=_caveats,
    keys=("directions",),
    help="the kernel's virtual Ethernet",
    traits=(Trait.THROUGH_KERNEL, Trait.PRIVILEGED, Trait.HAS_MTU),
    # The kernel's own ring is fixed.
    defaults={"ring_size": lambda point: 256 if point.has("dut", Trait.IN_KERNEL) else 2048},
    rank=3,
)
