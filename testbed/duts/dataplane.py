"""Our forwarder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pollbench.analysis.records import Readings
from pollbench.testbed import eal
from pollbench.testbed.duts.talking import TalkingDut, options
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parts import Dut, DutKind, Link
from pollbench.testbed.process import Command
from pollbench.testbed.rig import Rig, program

# A ceiling, not a cost: without hugepages, memory is only taken as it is touched.
_MEMORY_MB = 1024


class Dataplane(TalkingDut):
    def read(self) -> Readings:
        readings = super().read()
        # The process reads its own threads' clocks, which is exact where a look from outside
        # lags by a tick.
        readings.values["cpu_cores"] = readings.values.pop("dut_cpu_cores")
        return readings


def _program(rig: Rig, point: Point) -> str:
    return program(rig.dut, "forwarder", point.text("build") if point["build"] else None)


def _validate(lab: Lab, point: Point) -> None:
    eal.dut_worker_cpus(lab, point)


@contextmanager
def _start(rig: Rig, link: Link, point: Point, peer_macs: Sequence[str]) -> Iterator[Dut]:
    end, cpus = link.dut, eal.dut_worker_cpus(rig.lab, point)
    argv = [
        *end.launcher,
        _program(rig, point),
        *eal.arguments(end, cpus, _MEMORY_MB),
        "--",
        f"--queues={point['queues']}",
        f"--ring-size={point['ring_size']}",
        *([f"--peer-mac={','.join(peer_macs)}"] if peer_macs else []),
        *([f"--mbufs={end.held_mbufs + 8192}"] if end.held_mbufs else []),
        *options(end.host, point, "pace", "dataplane"),
    ]
    with end.host.start("DUT", Command(argv, eal.environment(end))) as process:
        yield Dataplane(rig, process, sorted(set(cpus)), {})


KIND = DutKind(start=_start, validate=_validate, needs=lambda rig, point: [_program(rig, point)])
