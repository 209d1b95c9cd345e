"""No generator: the DUT alone on valid frames that the pcap driver loops from memory."""

from collections.abc import Iterator
from contextlib import contextmanager

from pollbench.analysis.errors import InputError
from pollbench.testbed import eal
from pollbench.testbed.agent import processes
from pollbench.testbed.generators import builtin
from pollbench.testbed.hosts.rig import Rig, program
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.parts import End, Link, LinkKind, Ports
from pollbench.testbed.traffic import Traffic, addresses, traffic_of

# The driver keeps every frame in a buffer of the DUT's pool, which bounds their number.
_MAX_FRAMES = 65536
_MIN_FRAMES = 256


def _validate(_: Lab, point: Point) -> None:
    if (point["rate"], point["pattern"], point["directions"]) != ("max", "constant", 1):
        raise InputError(
            "link=replay has no generator, so it can only saturate one direction",
            "Set rate=max and leave `pattern` and `directions` out, or choose another link.",
        )
    if point.integer("flows") > _MAX_FRAMES:
        raise InputError(
            f"flows: link=replay holds at most {_MAX_FRAMES} frames", "Lower it, or use memif."
        )


def _frame_count(traffic: Traffic) -> int:
    if traffic.destinations == "random":
        return _MAX_FRAMES
    # Whole rounds of the sizes, so that the loop keeps their mix.
    wanted, period = max(traffic.flows, _MIN_FRAMES), len(traffic.sizes)
    return -(-wanted // period) * period


def _ports(lab: Lab, point: Point, path: str) -> Ports:
    streams, count = (
        ",".join([f"rx_pcap={path}"] * point.integer("queues")),
        eal.port_count(lab, point),
    )
    devices = (f"--vdev=net_pcap{n},{streams},infinite_rx=1" for n in range(count))
    return Ports(("--no-pci", *devices), count)


@contextmanager
def _open(rig: Rig, point: Point) -> Iterator[Link]:
    traffic = traffic_of(point, rig.lab, point.integer("seed"))
    path, frames = f"{rig.dut.scratch}/replay.pcap", _frame_count(traffic)
    writer = [program(rig.dut, "generator"), f"--write-pcap={path}", f"--count={frames}"]
    rig.dut.call(processes.check, [*writer, *builtin.frame_options(traffic)])
    ports = _ports(rig.lab, point, path)
    held_mbufs = frames * point.integer("queues") * ports.port_count
    yield Link(End(rig.dut, ports.devices, ports.port_count, held_mbufs=held_mbufs), None)


KIND = LinkKind(
    open=_open,
    validate=_validate,
    keys=("size", "ip", "protocol", "flows", "destinations", *(p.key for p in addresses.PARAMS)),
    preview=lambda lab, point: _ports(lab, point, "SCRATCH/replay.pcap"),
    automatic=False,
    help="the DUT alone, on frames that are looped from memory",
    traits=(Trait.NO_GENERATOR, Trait.PRIVATE_MEMORY),
    defaults={"rate": "max"},
    rank=4,
)
