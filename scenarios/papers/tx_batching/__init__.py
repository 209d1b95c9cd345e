"""The experiments of Tang, Zeng and Song on adaptive Tx batching, and their claims."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pollbench.analysis.store.records import Findings, Readings
from pollbench.analysis.units import line_rate_pps, parse_rate
from pollbench.scenarios.framework.experiment import Experiment, Keys, Sliced
from pollbench.scenarios.framework.scale import Scale
from pollbench.scenarios.framework.study import Paper, Study
from pollbench.scenarios.papers.tx_batching import claims
from pollbench.scenarios.papers.tx_batching import model as batching
from pollbench.scenarios.papers.tx_batching.claims import FIXED
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.trials.bench import Bench
from pollbench.testbed.trials.plan import Plan

if TYPE_CHECKING:
    from pollbench.analysis.result import Result

_FLOWS_PER_PORT = 1000
_FRAME_BYTES = 512
_TRAFFIC: Keys = {"nf": "l4", "ip": 6, "protocol": "tcp", "size": _FRAME_BYTES}
# The paper's forwarder tops out near 16 Gbit/s. A shared machine's capacity can halve, so
# under `quick` it stands for about twice that.
_CAPACITY_GBPS = 30
_PAPER_TIMES: Keys = {"duration": "10s", "warmup": "3s", "repeats": 5}


def _grid(scale: Scale, keys: Keys) -> list[Keys]:
    """Each batch size in turn, with the other at 64."""
    sizes = scale.pick([4, 8, 16, 32, 64], [4, 16, 64])
    return [{**keys, **FIXED, key: sizes} for key in FIXED]


def _saturating(lab: Lab) -> Keys:
    """A generator that shares the machine is no faster than the DUT."""
    return {"rate": "max", "link": "cable" if lab.cabled else "replay", "ports": 1}


def _rate(lab: Lab, scale: Scale, gbps: int, **keys: object) -> str:
    """What stands for one of the paper's rates, as far as the link goes."""
    rate = scale.rate(f"{gbps}Gbps", gbps / _CAPACITY_GBPS, **_TRAFFIC, ports=1, **keys)
    most_pps = line_rate_pps(lab.line_rate_bps, _FRAME_BYTES)
    if (parse_rate(rate).pps(_FRAME_BYTES, lab.line_rate_bps) or 0) > most_pps:
        return f"{most_pps // 1e4 * 10:g}kpps"
    return rate


class BatchThroughput(Sliced):
    """Top throughput against the Rx burst and the Tx batch."""

    name = claims.THROUGHPUT
    defaults = _TRAFFIC

    def settings(self, lab: Lab, scale: Scale) -> Sequence[Keys]:
        times = scale.pick(_PAPER_TIMES, {"duration": "200ms", "warmup": "50ms", "repeats": 6})
        return _grid(scale, {**_saturating(lab), **times})

    def conclude(self, result: "Result") -> Findings:
        return batching.grid_findings(result, "rx_pps", "Top throughput")


class BatchLatency(Sliced):
    """Mean latency under load against the Rx burst and the Tx batch."""

    name = claims.LATENCY
    defaults = _TRAFFIC

    def settings(self, lab: Lab, scale: Scale) -> Sequence[Keys]:
        times = scale.pick(_PAPER_TIMES, {"duration": "250ms", "warmup": "50ms", "repeats": 5})
        # Near what the slowest setting forwards: under a lighter load no poll fills a burst.
        rate = _rate(lab, scale, scale.pick(12, 21), tx_batch=64, rx_burst=4)
        return _grid(scale, {"rate": rate, "ports": 1, **times})

    def conclude(self, result: "Result") -> Findings:
        return batching.grid_findings(result, batching.LATENCY, "Mean latency")


class BatchTrains(Sliced):
    """Mean latency against the Rx burst, when frames come in trains that fill the polls.

    Under even traffic a poll finds over four frames only once a burst of four is overloaded.
    """

    name = claims.TRAINS
    # Trains of 256 at 95 % of 10 Gbit/s. At 512 bytes, that link is slower than the forwarder.
    defaults = {
        **_TRAFFIC,
        **FIXED,
        "size": 128,
        "ports": 1,
        "rate": "1.6Mpps",
        "pattern": "bursts",
        "burst_on": "32us",
        "burst_off": "128us",
    }

    def settings(self, lab: Lab, scale: Scale) -> Keys:
        quick = {"duration": "250ms", "warmup": "50ms", "repeats": 5, "rx_burst": [4, 64]}
        return scale.pick({**_PAPER_TIMES, "rx_burst": [4, 8, 16, 32, 64]}, quick)

    def conclude(self, result: "Result") -> Findings:
        return batching.train_findings(result)


class BatchLoad(Experiment):
    """Mean latency and the useful share of cycles against the load, for each Tx batch."""

    name = "batch-load"
    defaults = {**_TRAFFIC, **FIXED}

    def settings(self, lab: Lab, scale: Scale) -> Keys:
        paper = {**_PAPER_TIMES, "tx_batch": list(batching.PUBLISHED_UTILISATION)}
        quick = {"duration": "200ms", "warmup": "50ms", "repeats": 3, "tx_batch": [4, 16, 64]}
        rates = [_rate(lab, scale, gbps) for gbps in scale.pick(range(1, 16), range(5, 11, 5))]
        return {"rate": rates, "ports": 1, **scale.pick(paper, quick)}

    def conclude(self, result: "Result") -> Findings:
        return batching.load_findings(result)


class BatchWindow(Experiment):
    """What the adaptive batcher's bookkeeping costs in top throughput, by its window."""

    name = claims.WINDOW
    defaults = {**_TRAFFIC, **FIXED, "tx_batch": [64, "adaptive"]}

    def settings(self, lab: Lab, scale: Scale) -> Keys:
        # The warm-up spans two windows. The long ones that `quick` omits are the cheaper ones.
        paper = {"batch_window": claims.WINDOWS, "warmup": "21s", "duration": "30s"}
        quick = {"batch_window": claims.WINDOWS[:3], "warmup": "210ms", "duration": "200ms"}
        return {**_saturating(lab), **scale.pick(paper, {**quick, "repeats": 8})}

    def measure(self, bench: Bench, point: Point, seed: int) -> Readings:
        readings = super().measure(bench, point, seed)
        if point["tx_batch"] == "adaptive":
            times_s = readings.series.get("batcher_q0", {}).get("t_s", ())
            readings.values[claims.DECISIONS] = len(times_s)
        return readings

    def conclude(self, result: "Result") -> Findings:
        return batching.window_findings(result)


class AdaptiveBatching(Experiment):
    """A fixed Tx batch against direct sending and adaptive batching, on one port and on four."""

    name = claims.ADAPTIVE
    defaults = {**_TRAFFIC, "tx_batch": [64, "direct", "adaptive"], "rx_burst": [64, "adaptive"]}
    optional = ("ports", "rate")

    def settings(self, lab: Lab, scale: Scale) -> Sequence[Keys]:
        paper = {**_PAPER_TIMES, "batch_window": "1s"}
        quick = {"duration": "250ms", "warmup": "100ms", "batch_window": "30ms", "repeats": 4}
        loads = scale.pick(list(range(1, 16)), [5, 12])
        return [
            {
                "ports": ports,
                "rate": [_rate(lab, scale, gbps) for gbps in loads],
                **scale.pick(paper, quick),
            }
            for ports in (1, 4)
        ]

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
        return batching.batching_findings(result)


PAPER = Paper(
    "Adaptive Tx batching",
    'Tang, Zeng and Song, "Forwarding Latency Optimization of the Software Data Plane Based on '
    'Spin-Polling", 2022.',
    (BatchThroughput, BatchLatency, BatchTrains, BatchLoad, BatchWindow, AdaptiveBatching),
    claims.CLAIMS,
)


class TxBatching(Study):
    """Batch sizes, and adaptive Tx batching against a fixed batch (Tang, Zeng and Song)."""

    name = "tx-batching"
    papers = (PAPER,)
