"""memif and vhost-user: rings in memory between two processes, with the generator as server."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pollbench.analysis.errors import InputError
from pollbench.testbed import eal
from pollbench.testbed.agent import files
from pollbench.testbed.hosts.connection import ConnectionLostError
from pollbench.testbed.hosts.rig import Rig
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.parts import End, Link, LinkKind, Ports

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


def _virtio(socket: str, port: int, point: Point) -> tuple[str, str]:
    """As with a guest: the generator has the virtio device, and the DUT connects to it."""
    return (
        f"net_vhost{port},iface={socket},client=1",
        f"net_virtio_user{port},path={socket},server=1,queue_size={point['ring_size']}",
    )


def _validate_virtio(lab: Lab, point: Point) -> None:
    _validate(lab, point)
    if not point.has("dut", Trait.VHOST_BACK_END):
        raise InputError(f"dut={point['dut']} is no vhost-user back end", "Use link=vhost.")


def _ports(devices: _Devices, side: int, folder: str, lab: Lab, point: Point) -> Ports:
    count = eal.port_count(lab, point)
    own = (devices(f"{folder}/{port}", port, point)[side] for port in range(count))
    return Ports(("--no-pci", *(f"--vdev={device}" for device in own)), count)


def _joining(devices: _Devices) -> dict[str, Any]:
    return {"open": partial(_open, devices), "preview": partial(_ports, devices, 0, "SCRATCH/link")}


@contextmanager
def _open(devices: _Devices, rig: Rig, point: Point) -> Iterator[Link]:
    # A folder of its own, because a program that crashes leaves its socket behind.
    folder = f"{rig.generator.scratch}/link"
    rig.generator.call(files.make_folder, folder)
    ends = (_ports(devices, side, folder, rig.lab, point) for side in range(2))
    dut, generator = (End(h, e.devices, e.port_count) for h, e in zip(rig.hosts, ends, strict=True))
    try:
        yield Link(dut, generator)
    finally:
        with suppress(ConnectionLostError):
            rig.generator.call(files.remove_folder, folder)


MEMIF = LinkKind(
    **_joining(_memif),
    validate=_validate,
    keys=("directions",),
    help="DPDK's shared-memory rings",
    traits=(Trait.PRIVATE_MEMORY,),
    # A ring must ride out the stalls of a machine that isolates no core, and a policy may sleep no
    # longer than its ring would last at line rate.
    defaults={"ring_size": _MOST_SLOTS},
    rank=1,
)
VHOST = replace(MEMIF, **_joining(_vhost), rx_interrupts=True, help="vhost-user", traits=(), rank=2)
VIRTIO = replace(
    MEMIF,
    **_joining(_virtio),
    validate=_validate_virtio,
    automatic=False,
    help="vhost-user with the DUT as its back end, as below a guest",
    traits=(Trait.DUT_FIRST,),
    rank=5,
)
