"""Which CPU and which memory each flow of a trial gets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pollbench.analysis.errors import LabError
from pollbench.scenarios.papers.contention.keys import chains_of
from pollbench.scenarios.papers.contention.mixes import Mix, mix_text, parse_mix
from pollbench.testbed import eal
from pollbench.testbed.agent import files
from pollbench.testbed.agent.meters.base import cpu_list
from pollbench.testbed.hosts.rig import Rig
from pollbench.testbed.parameters.point import Point

_CACHES = "/sys/devices/system/cpu/cpu[0-9]*/cache/index[0-9]/shared_cpu_list"
_MORE_CORES = "Give the DUT more cores in the inventory, on both sockets if it has two."


@dataclass(frozen=True)
class Socket:
    """The DUT's CPUs that share one last-level cache. A package may have several of these."""

    cpus: tuple[int, ...]
    node: int


@dataclass(frozen=True)
class Seating:
    mix: Mix
    cpus: Sequence[int]
    # Of each flow's tables; empty leaves them with their threads.
    nodes: Sequence[int] = ()

    def applied_to(self, point: Point) -> Point:
        return point.replace(
            nf=chains_of(mix_text(self.mix)),
            chain_cpus="/".join(map(str, self.cpus)),
            state_node="/".join(map(str, self.nodes)) or None,
        )


def group_cpus(
    cpus: Sequence[int], cache_lists: Mapping[str, str], node_lists: Mapping[str, str]
) -> list[Socket]:
    """The largest first, then those of other NUMA nodes. The lists are as in sysfs."""
    caches = [cpu_list(text) for text in set(cache_lists.values())]
    nodes = {
        cpu: int(name.removeprefix("node"))
        for name, text in node_lists.items()
        for cpu in cpu_list(text)
    }
    groups: dict[tuple[int, int], list[int]] = {}
    for cpu in cpus:
        widest = max((cache for cache in caches if cpu in cache), key=len, default=[0])
        groups.setdefault((widest[0], nodes.get(cpu, 0)), []).append(cpu)
    sockets = [Socket(tuple(members), node) for (_, node), members in groups.items()]
    first, *others = sorted(sockets, key=lambda socket: -len(socket.cpus))
    return [first, *sorted(others, key=lambda socket: socket.node == first.node)]


def sockets_of(rig: Rig, point: Point) -> list[Socket]:
    caches = rig.dut.call(files.read_matching, _CACHES)
    return group_cpus(eal.dut_cores(rig.lab, point), caches, rig.facts[rig.dut.name]["numa_cpus"])


def _seat_mix(sockets: Sequence[Socket], mix: Mix) -> Seating:
    if len(mix) > len(sockets):
        raise LabError(
            f"the mix needs {len(mix)} sockets, and the DUT's cores are on {len(sockets)}",
            _MORE_CORES,
        )
    mix = tuple(sorted(mix, key=len, reverse=True))
    seats = list(zip(mix, sockets, strict=False))
    for flows, socket in seats:
        if len(flows) > len(socket.cpus):
            raise LabError(
                f"{len(flows)} flows need as many cores on one cache, and the DUT has "
                f"{len(socket.cpus)}",
                _MORE_CORES,
            )
    return Seating(mix, [cpu for flows, socket in seats for cpu in socket.cpus[: len(flows)]])


def seat(sockets: Sequence[Socket], point: Point) -> Seating:
    mix, home = parse_mix(point.text("mix")), sockets[0]
    if point["role"] == "mix":
        return _seat_mix(sockets, mix)
    target, competitor = mix[0]
    count = max(1, min(point.integer("competitors"), len(home.cpus) - 1))
    together = _seat_mix(sockets, ((target, *count * [competitor]),))
    if point["resource"] == "both":
        return together
    away = next((s for s in sockets if s.node != home.node and len(s.cpus) >= count), None)
    if away is None:
        raise LabError(
            "the DUT has no second socket with its own memory and enough cores", _MORE_CORES
        )
    if point["resource"] == "cache":
        return Seating(together.mix, together.cpus, [home.node, *count * [away.node]])
    return Seating(together.mix, [home.cpus[0], *away.cpus[:count]], (1 + count) * [home.node])
