"""DPDK's own example programs, which `provision` compiles from the distribution's package."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pollbench.analysis.errors import InputError
from pollbench.testbed import eal
from pollbench.testbed.agent import files
from pollbench.testbed.build import TOOLS_FOLDER
from pollbench.testbed.duts import calibration
from pollbench.testbed.duts.external import dpdk_dut
from pollbench.testbed.hosts.host import Host
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.parts import DutKind, End
from pollbench.testbed.traffic import addresses

_SPARE_MBUFS = 1024


def _path(name: str, host: Host) -> str:
    return f"{host.home}/{TOOLS_FOLDER}/examples/{name}"


def _command(name: str, end: End, point: Point, eal_words: list[str]) -> tuple[list[str], int]:
    """Up to the port mask, and how many lcores that has. The main one works, or it would spin."""
    at = eal_words.index("--lcores") + 1
    cpus = [lcore.partition("@")[2] for lcore in eal_words[at].split(",")[1:]]
    words = [*eal_words[:at], eal.lcores(cpus), *eal_words[at + 1 :]]
    own = ["-p", f"{2**end.port_count - 1:#x}"]
    # Virtual ports have no address filter, and some refuse to turn it off.
    own += ["-P"] * point.has("link", Trait.CABLED)
    return [_path(name, end.host), *words, "--", *own], len(cpus)


def _l2fwd(end: End, point: Point, eal_words: list[str], __: Sequence[str]) -> list[str]:
    argv, lcores = _command("l2fwd", end, point, eal_words)
    return [*argv, "-q", str(-(-end.port_count // lcores)), "-T", "0"]


def _router(name: str, end: End, point: Point, eal_words: list[str]) -> list[str]:
    argv, lcores = _command(name, end, point, eal_words)
    queues = ((port, q) for port in range(end.port_count) for q in range(point.integer("queues")))
    config = ",".join(f"({port},{queue},{queue % lcores})" for port, queue in queues)
    jumbo = [f"--max-pkt-len={point['max_frame_bytes']}"] * eal.is_jumbo(point)
    by_software = ["--parse-ptype"] * (not point.has("link", Trait.CABLED))
    return [*argv, f"--config={config}", *jumbo, *by_software]


def _l3fwd(end: End, point: Point, eal_words: list[str], peer_macs: Sequence[str]) -> list[str]:
    argv, ids = _router("l3fwd", end, point, eal_words), eal.port_ids(end)
    for version, bits in ((4, 16), (6, 49)):
        lines = []
        for side, base in enumerate(addresses.SIDES[version]):
            own = point[addresses.IP_KEYS[side]] if version == point["ip"] else None
            for prefix in [f"{base}/{bits}", *(addresses.networks(str(own)) if own else ())]:
                lines.append(f"R{prefix} {ids[side % end.port_count]}\n")
        path = f"{end.host.scratch}/l3fwd-ipv{version}.cfg"
        end.host.call(files.write_text, path, "".join(lines))
        argv.append(f"--rule_ipv{version}={path}")
    if held := end.held_mbufs // (end.port_count * point.integer("queues")):
        # It sizes its pool by the rings, and has no other option for that.
        argv.append(f"--rx-queue-size={min(held + _SPARE_MBUFS, 2**16 - 1)}")
    return argv + [f"--eth-dest={ids[port]},{mac}" for port, mac in enumerate(peer_macs)]


def _l3fwd_power(end: End, point: Point, eal_words: list[str], _: Sequence[str]) -> list[str]:
    return _router("l3fwd-power", end, point, eal_words)


def _validate_power(lab: Lab, point: Point) -> None:
    if eal.port_count(lab, point) > 1 and not str(point["dst_ip"]).startswith("2.1.1."):
        raise InputError(
            "l3fwd-power has fixed routes: 1.1.1.0/24 to port 0, and 2.1.1.0/24 to port 1",
            "Set src_ip=1.1.1.0/24 and dst_ip=2.1.1.0/24, or ports=1.",
        )


def _validate_l2fwd(_: Lab, point: Point) -> None:
    if point["queues"] != 1 or eal.is_jumbo(point):
        raise InputError("l2fwd has one queue per port, and no jumbo frames", "Use dut=testpmd.")
    calibration.validate(point)


def _kind(name: str, arguments: object, help: str) -> DutKind:
    fix = f"Run `pollbench provision --with {name}`, with the same --lab."
    make = partial(dpdk_dut, help=help, if_missing=fix)
    kind = make(lambda rig, _: _path(name, rig.dut), arguments)  # type: ignore[arg-type]
    return replace(kind, rank=8, keys=lambda _: ("ip", *addresses.IP_KEYS))


L2FWD = replace(_kind("l2fwd", _l2fwd, "DPDK's bridge example"), validate=_validate_l2fwd)
L3FWD = _kind("l3fwd", _l3fwd, "DPDK's router example")
L3FWD_POWER = replace(
    _kind("l3fwd-power", _l3fwd_power, "DPDK's router example that sleeps and scales by itself"),
    traits=(),
    # Where a port cannot check IPv4's checksum, 22.11's own check leaves it zeroed.
    defaults={"frame_check": lambda point: "whole" if point.has("link", Trait.CABLED) else "port"},
    validate=_validate_power,
    links=("cable", "vhost"),
)
