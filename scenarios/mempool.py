"""After Walsh, "Optimize Memory Usage in Multithreaded DPDK Applications"."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from pollbench.analysis.records import Findings, Readings
from pollbench.scenarios.base import Scenario
from pollbench.testbed.bench import Bench
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.plan import Settings

if TYPE_CHECKING:
    from pollbench.analysis.result import Result

_PAPER_INSTANCES = (1, 2, 4, 8, 12)
# The paper's 5 Gbit/s of cable IMIX for each instance.
_PAPER_PPS = 425_000


class Mempool(Scenario):
    """A ring pool against a stack pool in a two-stage pipeline: the memory each cycles through."""

    name = "mempool"
    needs = "two CPUs per instance; for memory bandwidth, memory controller counters or resctrl"
    defaults = {
        "mempool": ["ring", "stack"],
        "pipeline": "on",
        "finish_nf": ["aes", "crc+aes"],
        "size": "cable-imix",
        "footprint": "on",
        # The paper's pipeline holds up to 20,000 buffers at times.
        "mbufs": 32768,
        "duration": "500ms",
        "repeats": 3,
    }
    independent_keys = ("rate", "size", "queues", "finish_nf")

    def defaults_for(self, lab: Lab, given: Settings) -> Mapping[str, object]:
        """A queue is an instance. Without cables, only `replay` can feed more than one."""
        links = given.get("link", ["cable" if lab.cabled else "replay"])
        cpus = len(lab.dut.cores)
        load: dict[str, object] = {"rate": ["5Gbps", "max"]}
        if links == ["replay"]:
            cpus += 0 if lab.cabled else len(lab.generator.cores)
            # There is no generator to set a rate, so the first stage is held to one.
            load = {"throttle_pps": [_PAPER_PPS, 0]}
        elif links != ["cable"]:
            cpus = 0
        instances = [count for count in _PAPER_INSTANCES if 2 * count <= cpus] or [1]
        return {**self.defaults, **load, "link": links, "queues": instances}

    def measure(self, bench: Bench, point: Point, seed: int) -> Readings:
        readings = super().measure(bench, point, seed)
        taken, pool = readings.number("dut_rx_packets"), point["mbufs"]
        if point["footprint"] and taken is not None and isinstance(pool, int) and 0 < taken < pool:
            readings.invalid.append(
                f"{taken:.0f} frames cannot cycle through a pool of {pool}: raise the rate or the "
                "duration"
            )
        return readings

    def conclude(self, result: "Result") -> Findings:
        from pollbench.analysis.mempool import mempool_findings

        return mempool_findings(result)
