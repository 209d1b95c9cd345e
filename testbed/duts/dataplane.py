"""Our forwarder."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from pollbench.analysis.errors import InputError
from pollbench.analysis.store.records import Readings
from pollbench.testbed import eal
from pollbench.testbed.duts import calibration, functions, own_code
from pollbench.testbed.duts.talking import TalkingDut, options
from pollbench.testbed.hosts.process import Command
from pollbench.testbed.hosts.rig import Rig, program
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters import c_parts, forwarder
from pollbench.testbed.parameters.forwarder import STANDARD_FRAME_BYTES, chains
from pollbench.testbed.parameters.kinds import Count, Kind, PerQueue
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.parts import Dut, DutKind, End, Link
from pollbench.testbed.traffic.addresses import tags
from pollbench.testbed.trials.siblings import dut_siblings

# Beside the pools. A ceiling, not a cost: without hugepages, memory is taken as it is touched.
_BASE_MEMORY_MB = 512
# Beside the rings: caches, bursts and batches.
_SPARE_MBUFS = 8192
# A buffer's header and headroom, and the rounding of its size.
_MBUF_OVERHEAD_BYTES = 1400
# Writing out a million flows takes longer than the program lives once its input closes.
_EXPORT_DEADLINE_S = 60


class Dataplane(TalkingDut):
    # Whether each pipeline's two stages share a core; None without a pipeline.
    on_siblings: bool | None = None
    # The costs of waiting that it was started with.
    given_costs: calibration.Costs = {}

    def read(self) -> Readings:
        readings = super().read()
        # The process reads its own threads' clocks, which is exact where a look from outside
        # lags by a tick.
        readings.values["cpu_cores"] = readings.values.pop("dut_cpu_cores")
        if self.on_siblings is not None:
            readings.values["stages_on_siblings"] = self.on_siblings
        readings.doubts += calibration.doubts(self.given_costs, readings)
        return readings


def _program(rig: Rig, point: Point) -> str:
    return program(rig.dut, "forwarder", point.text("build") if point["build"] else None)


def _validate(lab: Lab, point: Point) -> None:
    for key in ("nf", "throttle_pps", "state_node"):
        count = len(chains(point)) if key == "nf" else str(point[key]).count("/") + 1
        if count not in (1, point["queues"]):
            raise InputError(
                f"{key}: {point[key]} has {count} parts, and queues is {point['queues']}",
                "Give one part for all queues, or one for each.",
            )
    if len(chains(point, "finish_nf")) > 1:
        raise InputError("finish_nf: every second stage runs the same chain", "Leave out the /.")
    if point["pipeline"]:
        # Only the host can tell whether hyper-threads make up for too few cores.
        eal.dut_cores(lab, point)
    else:
        eal.dut_worker_cpus(lab, point)
    functions.validate(lab, point)
    calibration.validate(point)


def _siblings(rig: Rig, point: Point) -> dict[int, int]:
    return dut_siblings(rig) if point["pipeline"] else {}


def _needs(rig: Rig, point: Point) -> list[str]:
    eal.dut_worker_cpus(rig.lab, point, _siblings(rig, point))
    calibration.need_sleep_service(rig, point)
    return [_program(rig, point), *own_code.libraries(rig.dut, point).values()]


def _share_cores(cpus: Sequence[int], siblings: Mapping[int, int]) -> bool:
    stages = list(dict.fromkeys(cpus))
    return all(siblings.get(a) == b for a, b in zip(stages[::2], stages[1::2], strict=True))


def _mbufs_per_queue(end: End, point: Point) -> int | None:
    """None leaves it to the program, which knows what a driver's rings hold."""
    held = end.held_mbufs // (point.integer("queues") * end.port_count)
    if point["mbufs"] is not None:
        return held + point.integer("mbufs")
    return held + _SPARE_MBUFS + int(point["pipeline_ring_size"] or 0) if held else None


def _memory_mb(end: End, point: Point) -> int:
    rings = (1 + end.port_count) * point.integer("ring_size")
    most = rings + _SPARE_MBUFS + int(point["pipeline_ring_size"] or 0)
    mbufs = (_mbufs_per_queue(end, point) or most) * point.integer("queues") * end.port_count
    mbuf_bytes = point.integer("max_frame_bytes") + _MBUF_OVERHEAD_BYTES
    return _BASE_MEMORY_MB + (mbufs * mbuf_bytes >> 20)


def _port_options(end: End, point: Point, peer_macs: Sequence[str]) -> list[str]:
    largest = point.integer("max_frame_bytes")
    values = {
        "queues": point["queues"],
        "ring-size": point["ring_size"],
        "peer-mac": ",".join(peer_macs),
        "mbufs": _mbufs_per_queue(end, point),
        "max-frame-bytes": largest if largest > STANDARD_FRAME_BYTES else None,
    }
    return [f"--{name}={value}" for name, value in values.items() if value]


@contextmanager
def _start(rig: Rig, link: Link, point: Point, peer_macs: Sequence[str]) -> Iterator[Dut]:
    end, siblings = link.dut, _siblings(rig, point)
    cpus = eal.dut_worker_cpus(rig.lab, point, siblings)
    keeps_budget = point.has("policy", Trait.KEEPS_BUDGET)
    argv = [
        *end.launcher,
        _program(rig, point),
        *eal.arguments(end, cpus, _memory_mb(end, point), telemetry=keeps_budget),
        *functions.eal_arguments(rig.lab, point),
        "--",
        *_port_options(end, point, peer_macs),
        *options(end.host, point, "pace", "dataplane"),
        *functions.options(rig.lab, point),
    ]
    environment = eal.environment(end) | calibration.environment(rig, point)
    with end.host.start("DUT", Command(argv, environment)) as process:
        dut = Dataplane(rig, process, sorted(set(cpus)), {})
        dut.given_costs = calibration.costs(rig, point)
        if point["pipeline"]:
            dut.on_siblings = _share_cores(cpus, siblings)
        yield dut
        if point["monitor_export"] and process.wait(0) is None:
            process.request("stop", rig.deadline_s(_EXPORT_DEADLINE_S))


def _parameters() -> list[Param]:
    own = c_parts.group("forwarder")
    own["split_ports"] = replace(own["split_ports"], when={"link": (Trait.CABLED,)})
    # The program gets it together with what the link holds.
    own["mbufs"] = replace(own["mbufs"], scope="dut")
    bridge = next(k for k, nf in c_parts.parts_of("function").items() if Trait.BRIDGES in nf.traits)
    usual = own["nf"].default
    own["nf"] = replace(
        own["nf"], default=lambda point: bridge if tags(point["vlan"]) else str(usual)
    )
    common = {param.key for param in forwarder.PARAMS}
    sharing = {"policy": (Trait.SHARES_QUEUES,)}
    placing = "which of the DUT's CPUs each chain runs on; default: the first ones"
    return [
        Param("build", Kind(), None, "install prefix, on the DUT, of another build", "dut"),
        Param(
            "threads", Count(1, 32), 3, "Metronome's M, which may exceed the CPUs", "dut", sharing
        ),
        *c_parts.group("batching").values(),
        *(param for key, param in own.items() if key not in common),
        Param("chain_cpus", PerQueue(Count(0, 4095)), None, placing, "dut"),
    ]


KIND = DutKind(
    help="our DPDK forwarder",
    traits=(Trait.TAKES_POLICY,),
    parameters=_parameters(),
    rank=0,
    start=_start,
    validate=_validate,
    needs=_needs,
    caveats=calibration.caveats,
    keys=functions.traffic_keys,
)
