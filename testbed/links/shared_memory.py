"""memif and vhost-user: rings in memory between two processes, with the generator as server."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from pollbench.analysis.errors import InputError
from pollbench.testbed import eal
from pollbench.testbed.agent import files
from pollbench.testbed.hosts.connection import ConnectionLostError
from pollbench.testbed.hosts.rig import Rig
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.parts import End, Link, LinkKind

# Takes the socket's path, the port's number and the point; gives the (DUT, generator) devices.
_Devices = Callable[[str, int, Point], tuple[str, str]]
_MOST_SLOTS = 16384


def require_one_machine(lab: Lab, point: Point) -> None:
    if lab.cabled:
        raise InputError(
            f"link={point['link']} joins two programs on one machine, and this lab has cables",
            "Leave `link` out, or leave --lab out.",
        )


def _validate(lab: Lab, point: Point) -> None:
    require_one_machine(lab, point)
    if point.integer("ring_size").bit_count() != 1:
        raise InputError(f"ring_size: {point['ring_size']} is not a power of two", "Try 4096.")
    if point.integer("ring_size") > _MOST_SLOTS:
        raise InputError(f"ring_size: link={point['link']} has up to {_MOST_SLOTS}", "Lower it.")
    if point.integer("queues") > 1:
        raise InputError(
            f"queues: link={point['link']} has no RSS, so the generator feeds only one",
            "Use link=replay with rate=max, or a cabled lab.",
        )


def _memif(socket: str, port: int, point: Point) -> tuple[str, str]:
    both = f"net_memif{port},socket={socket},socket-abstract=no"
    ring_log2 = point.integer("ring_size").bit_length() - 1
    return f"{both},role=client,rsize={ring_log2}", f"{both},role=server"


def _vhost(socket: str, port: int, point: Point) -> tuple[str, str]:
    return (
        f"net_virtio_user{port},path={socket},queue_size={point['ring_size']}",
        f"net_vhost{port},iface={socket}",
    )


@contextmanager
def _open(devices: _Devices, rig: Rig, point: Point) -> Iterator[Link]:
    # A folder of its own, because a program that crashes leaves its socket behind.
    folder = f"{rig.generator.scratch}/link"
    rig.generator.call(files.make_folder, folder)
    port_count = eal.port_count(rig.lab, point)
    pairs = [devices(f"{folder}/{port}", port, point) for port in range(port_count)]
    dut, generator = (
        End(host, ("--no-pci", *(f"--vdev={pair[side]}" for pair in pairs)), port_count)
        for side, host in enumerate(rig.hosts)
    )
    try:
        yield Link(dut, generator)
    finally:
        with suppress(ConnectionLostError):
            rig.generator.call(files.remove_folder, folder)


MEMIF = LinkKind(
    open=partial(_open, _memif),
    validate=_validate,
    keys=("directions",),
    help="DPDK's shared-memory rings",
    traits=(Trait.PRIVATE_MEMORY,),
    # A ring must ride out the stalls of a machine that isolates no core, and a policy may sleep no
    # longer than its ring would last at line rate.
    defaults={"ring_size": _MOST_SLOTS},
    rank=1,
)
VHOST = replace(
    MEMIF, open=partial(_open, _vhost), rx_interrupts=True, help="vhost-user", traits=(), rank=2
)
