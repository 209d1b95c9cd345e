"""After Tang, Zeng and Song, "Forwarding Latency Optimization of the Software Data Plane Based on
Spin-Polling"."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from pollbench.analysis.records import Findings, Readings
from pollbench.scenarios.base import Scenario
from pollbench.testbed.bench import Bench
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.plan import Plan, Settings

if TYPE_CHECKING:
    from pollbench.analysis.result import Result

_FLOWS_PER_PORT = 1000


class TxBatching(Scenario):
    """A fixed Tx batch against direct sending and adaptive batching, on one port and on four."""

    name = "tx-batching"
    defaults = {
        "tx_batch": [64, "direct", "adaptive"],
        "rx_burst": [64, "adaptive"],
        "nf": "l4",
        "ip": 6,
        "protocol": "tcp",
        "size": 512,
        "rate": ["5%", "20%", "40%", "60%", "max"],
        "duration": "500ms",
        # Three of the adaptive batcher's windows, for it to settle.
        "warmup": "300ms",
        "repeats": 3,
    }
    independent_keys = ("rate", "size", "ports")

    def defaults_for(self, lab: Lab, given: Settings) -> Mapping[str, object]:
        four_ports = len(lab.dut.ports) in (0, 4)
        return {**self.defaults, "ports": [1, 4] if four_ports else [len(lab.dut.ports)]}

    def plan(self, lab: Lab, given: Mapping[str, object]) -> Plan:
        plan = super().plan(lab, given)
        points = list(plan.points)
        if "rx_burst" not in given:
            # An adaptive Rx burst is the paper's second baseline, with the fixed Tx batch.
            points = [
                p for p in points if p["rx_burst"] != "adaptive" or isinstance(p["tx_batch"], int)
            ]
        if "flows" not in given:
            points = [p.replace(flows=_FLOWS_PER_PORT * p.integer("ports")) for p in points]
        return replace(plan, points=tuple(points))

    def measure(self, bench: Bench, point: Point, seed: int) -> Readings:
        readings = super().measure(bench, point, seed)
        polls, elapsed_s = readings.number("dut_polls"), readings.number("dut_elapsed_s")
        sent, bursts = readings.number("dut_tx_packets"), readings.number("dut_tx_bursts")
        readings.set(
            "packets_per_tx_burst", sent / bursts if sent and bursts else None, "none left"
        )
        every = readings.number("dut_tx_flush_polls")
        if every and polls and elapsed_s:
            # Each thread counts its own polls.
            threads = readings.number("dut_threads") or 1
            pollers = min(threads, point.integer("queues"))
            readings.values["flush_interval_us"] = 1e6 * every * elapsed_s * pollers / polls
        return readings

    def conclude(self, result: "Result") -> Findings:
        from pollbench.analysis.batching import batching_findings

        return batching_findings(result)
