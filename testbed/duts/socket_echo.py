"""A UDP echo program on plain sockets, behind one of the kernel's receive paths."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from pollbench.analysis.errors import InputError
from pollbench.testbed import eal
from pollbench.testbed.hosts.process import Command
from pollbench.testbed.hosts.rig import Rig, program
from pollbench.testbed.kernel import dut as kernel_dut
from pollbench.testbed.kernel import receive_paths
from pollbench.testbed.kernel.layout import Layout, layout_of
from pollbench.testbed.kernel.network import require_programs
from pollbench.testbed.kernel.places import PLACES, Place
from pollbench.testbed.kernel.ports import Port, kernel_ports
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.kinds import Choice, Count, Flag, Time
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.parts import Dut, DutKind, Link

# Per IP version: the DUT's address, the test traffic's destinations, the generator's address and
# the traffic's sources.
_ADDRESSES = {
    4: ("198.19.0.1/32", "198.19.0.0/16", "198.18.0.1", "198.18.0.0/16"),
    6: ("2001:2:0:8000::1/128", "2001:2:0:8000::/49", "2001:2::1", "2001:2::/49"),
}
_REQUIRED = {"protocol": "udp", "directions": 1, "ports": 1}
_EE_KBP = {"receive_path": ("ee-kbp",)}
_PREFERRED = "preferred-busy-poll"
_DEFERRING = {"receive_path": tuple(n for n, path in receive_paths.PATHS.items() if path.defers)}

PARAMS = (
    Param("receive_path", Choice(*receive_paths.PATHS), "napi", "how the kernel receives", "dut"),
    Param("place", Choice(*PLACES), "host", "where the echo program runs", "dut"),
    Param(
        "busy_poll",
        Time("1us", "1s"),
        "1ms",
        "how long the socket polls before it blocks",
        "dut",
        {"receive_path": ("busy-poll-socket", _PREFERRED)},
    ),
    Param(
        "defer_hard_irqs",
        Count(1, 1_000_000),
        2,
        "timed polls that must find nothing before the interrupt is on again",
        "dut",
        _DEFERRING,
    ),
    Param(
        "gro_flush_timeout",
        Time("1us", "1s"),
        "200us",
        "the time between those polls",
        "dut",
        _DEFERRING,
    ),
    Param(
        "frequency_control",
        Flag(),
        False,
        "the lowest CPU frequency while EE-KBP sleeps, the highest while it polls",
        "dut",
        _EE_KBP,
    ),
    Param(
        "linger",
        Time("0s", "100ms"),
        "0s",
        "how long EE-KBP keeps polling after a packet, while interrupts come that often",
        "dut",
        _EE_KBP,
    ),
)


def _validate(lab: Lab, point: Point) -> None:
    kernel_dut.validate(lab, point)
    for key, value in _REQUIRED.items():
        if point[key] not in (value, None):
            raise InputError(f"dut=socket cannot take {key}={point[key]}", f"Give {key}={value}.")
    if point["destinations"] == "random" or point["pcap"] or point["src_ip"] or point["dst_ip"]:
        raise InputError(
            "dut=socket answers only on its own addresses and port",
            "Use none of destinations=random, pattern=pcap, src_ip and dst_ip.",
        )
    if point["frequency_control"] and (point["governor"] or point["frequency"]):
        raise InputError(
            "frequency_control takes over the governor", "Leave governor and frequency unset."
        )
    if point["place"] == "guest" and lab.emulated:
        raise InputError("place=guest cannot run on a lab of guests", "Use place=host there.")


def _check_guest(rig: Rig, point: Point) -> None:
    from pollbench.testbed.guests.image import build_image

    release = build_image().kernel_release
    receive_paths.require_release(f"the guest on {rig.dut.name}", release, point)


def _needs(rig: Rig, point: Point) -> list[str]:
    programs = [*kernel_dut.needs(rig, "dut=socket"), program(rig.dut, "echo")]
    receive_paths.require(rig.dut, rig.facts[rig.dut.name]["kernel"], point)
    if point["place"] == "guest":
        require_programs(rig.dut, **{"qemu-system-x86_64": "qemu-system-x86"}, ssh="openssh-client")
        _check_guest(rig, point)
    return programs


def _address(port: Port, generator_mac: str | None) -> None:
    """Take every destination of the test traffic as local, and reply by way of the generator."""
    network = port.network
    for version, (own, destinations, generator, sources) in _ADDRESSES.items():
        if version == 6 and not network.enable_ipv6(port.name):
            continue
        network.ip_add("address", f"{own} dev {port.name}" + (" nodad" if version == 6 else ""))
        network.ip_add("route", f"local {destinations} dev {port.name}")
        network.ip_add("route", f"{sources} via {generator} dev {port.name} onlink")
        if generator_mac:
            network.ip_add("neighbour", f"{generator} lladdr {generator_mac} dev {port.name}")


def _shares_with_a_spinner(layout: Layout, point: Point) -> bool:
    spins = receive_paths.PATHS[point.text("receive_path")].spins
    return spins and layout.application == layout.receive


def _caveats(rig: Rig, point: Point) -> list[str]:
    if not _shares_with_a_spinner(layout_of(rig.lab, point), point):
        return []
    return [
        "The DUT has no CPU to spare, so the echo program shares one with the spinning kernel "
        "thread, and preempts it at real-time priority."
    ]


def _echo_command(place: Place, point: Point) -> Command:
    network, layout = place.port.network, place.layout
    # An ordinary task would wait out the spinner's time slices.
    priority = ("chrt", "--fifo", "1") if _shares_with_a_spinner(layout, point) else ()
    argv = [
        *place.launcher,
        *network.launcher,
        *priority,
        program(network.host, "echo"),
        f"--threads={len(layout.application)}",
    ]
    if point["busy_poll"]:
        argv.append(point.params["busy_poll"].kind.option("busy-poll", point["busy_poll"]))
    if point["receive_path"] == _PREFERRED:
        argv.append("--prefer-busy-poll=1")
    return Command(argv, eal.control_cpus(network.host), cpus=layout.application)


@contextmanager
def _start(rig: Rig, link: Link, point: Point, peer_macs: Sequence[str]) -> Iterator[Dut]:
    layout = layout_of(rig.lab, point)
    with link.dut.host.changes(), ExitStack() as stack:
        meter = kernel_dut.metered(stack, rig, link, point)
        port = kernel_ports(link.dut, point)[0]
        host = Place(port, layout, meter.launcher)
        place = stack.enter_context(PLACES[point.text("place")](rig, host, point))
        meters = [*place.meters, *receive_paths.set_path(port, layout.receive, point), meter]
        answers = point.has("generator", Trait.ANSWERS_ARP)
        _address(place.port, None if answers or not peer_macs else peer_macs[0])
        command = _echo_command(place, point)
        process = stack.enter_context(place.port.network.host.start("DUT", command))
        dut = kernel_dut.KernelDut(rig, process, layout.cpus, meters)
        dut.macs = [place.port.network.read(place.port.name, "address")]
        dut.emulated = place.emulated
        yield dut


KIND = DutKind(
    start=_start,
    validate=_validate,
    needs=_needs,
    caveats=_caveats,
    links=kernel_dut.LINKS,
    help="a UDP echo program behind one of the kernel's receive paths",
    traits=(Trait.IN_KERNEL, Trait.IS_HOST),
    parameters=PARAMS,
    defaults={"ports": 1},
    rank=3,
)
