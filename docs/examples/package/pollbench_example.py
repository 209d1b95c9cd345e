"""A package that adds a scenario, a co-runner, a link and a probe to pollbench."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import pollbench as pb


def _checksum(_: pb.Host, point: pb.Point) -> pb.Job:
    return pb.Job(["sh", "-c", f"head -c {point['checksum_bytes']} /dev/zero | md5sum"])


CHECKSUM = pb.CoRunnerKind(
    job=_checksum,
    help="the MD5 of zeroes",
    parameters=[pb.Param("checksum_bytes", pb.Count(1, 10**12), "1G", "how many")],
)
SHORT_RINGS = replace(
    pb.LINKS["vhost"], help="vhost with short rings", defaults={"ring_size": 256}, automatic=False
)


class Load:
    def __init__(self, rig: pb.Rig) -> None:
        self.host = rig.dut

    def check(self, point: pb.Point) -> None:
        pass

    def watch(self, point: pb.Point, dut: pb.Dut | None) -> AbstractContextManager[pb.Meter]:
        return nullcontext(self)

    def mark(self) -> None:
        pass

    def stop(self) -> None:
        self.text = self.host.read("/proc/loadavg")

    def read(self) -> pb.Readings:
        readings = pb.Readings()
        readings.set("load_average", self.text and float(self.text.split()[0]), "it is not shown")
        return readings


LOAD = pb.ProbeKind(make=Load, help="the host's load average", readings={"load_average": "higher"})


class NoisyNeighbour(pb.Scenario):
    """Metronome with and without a checksum being computed on its CPU."""

    name = "noisy-neighbour"
    defaults = {
        "policy": "metronome",
        "corunner": ["none", "checksum"],
        "link": "short-rings",
        "probe": "load",
    }
