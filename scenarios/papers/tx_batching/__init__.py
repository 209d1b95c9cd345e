"""The experiments of Tang, Zeng and Song on adaptive Tx batching, and their claims."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from pollbench.analysis.findings.claims import Observation, PaperClaim, above, below
from pollbench.analysis.findings.evidence import Evidence, NoDataError, only
from pollbench.analysis.statistics.points import select
from pollbench.analysis.statistics.stats import Estimate
from pollbench.analysis.store.records import Findings, Readings
from pollbench.analysis.views import Row
from pollbench.scenarios.framework.experiment import Experiment, Keys
from pollbench.scenarios.framework.scale import Scale
from pollbench.scenarios.framework.study import Paper, Study
from pollbench.scenarios.papers.tx_batching import model as batching
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.trials import slices
from pollbench.testbed.trials.bench import Bench
from pollbench.testbed.trials.plan import Plan

if TYPE_CHECKING:
    from pollbench.analysis.result import Result

_FLOWS_PER_PORT = 1000
_TRAFFIC: Keys = {"nf": "l4", "ip": 6, "protocol": "tcp", "size": 512}
_FIXED: Row = {"tx_batch": 64, "rx_burst": 64}
_PAPER_TIMES: Keys = {"duration": "10s", "warmup": "3s", "repeats": 5}


def _grid(scale: Scale, keys: Keys) -> list[Keys]:
    """Each batch size in turn, with the other at 64."""
    sizes = scale.pick([4, 8, 16, 32, 64], [4, 16, 64])
    return [{**keys, **_FIXED, key: sizes} for key in _FIXED]


def _saturating(lab: Lab) -> Keys:
    """A generator that shares the machine is no faster than the DUT."""
    return {"rate": "max", "link": "cable" if lab.cabled else "replay", "ports": 1}


def _rate(scale: Scale, published: str, share: float) -> str:
    return scale.rate(published, share, **_TRAFFIC, ports=1)


class BatchThroughput(Experiment):
    """Top throughput against the Rx burst and the Tx batch."""

    name = "batch-throughput"
    defaults = _TRAFFIC
    parameters = (slices.PARAM,)

    def settings(self, lab: Lab, scale: Scale) -> Sequence[Keys]:
        times = scale.pick(_PAPER_TIMES, {"duration": "200ms", "warmup": "50ms", "repeats": 6})
        turns: Keys = {} if lab.cabled else {"slice": "10ms"}
        return _grid(scale, {**_saturating(lab), **times, **turns})

    def conclude(self, result: "Result") -> Findings:
        return batching.grid_findings(result, "rx_pps", "Top throughput")


class BatchLatency(Experiment):
    """Mean latency under load against the Rx burst and the Tx batch."""

    name = "batch-latency"
    defaults = _TRAFFIC

    def settings(self, lab: Lab, scale: Scale) -> Sequence[Keys]:
        times = scale.pick(_PAPER_TIMES, {"duration": "250ms", "warmup": "50ms", "repeats": 5})
        rate = _rate(scale, "12Gbps" if lab.line_rate_bps >= 12e9 else "90%", 0.4)
        return _grid(scale, {"rate": rate, "ports": 1, **times})

    def conclude(self, result: "Result") -> Findings:
        return batching.grid_findings(result, batching.LATENCY, "Mean latency")


class BatchWindow(Experiment):
    """What the adaptive batcher's bookkeeping costs in top throughput, by its window."""

    name = "batch-window"
    defaults = {**_TRAFFIC, **_FIXED, "tx_batch": [64, "adaptive"]}

    def settings(self, lab: Lab, scale: Scale) -> Keys:
        # The warm-up spans two windows. The long ones that `quick` omits are the cheaper ones.
        windows = ["1ms", "10ms", "100ms"]
        paper = {"batch_window": [*windows, "1s", "10s"], "warmup": "21s", "duration": "30s"}
        quick = {"batch_window": windows, "warmup": "210ms", "duration": "200ms", "repeats": 8}
        return {**_saturating(lab), **scale.pick(paper, quick)}

    def conclude(self, result: "Result") -> Findings:
        return batching.window_findings(result)


class AdaptiveBatching(Experiment):
    """A fixed Tx batch against direct sending and adaptive batching, on one port and on four."""

    name = "adaptive-batching"
    defaults = {**_TRAFFIC, "tx_batch": [64, "direct", "adaptive"], "rx_burst": [64, "adaptive"]}
    optional = ("ports", "rate")

    def settings(self, lab: Lab, scale: Scale) -> Sequence[Keys]:
        paper = {**_PAPER_TIMES, "batch_window": "1s"}
        quick = {"duration": "250ms", "warmup": "100ms", "batch_window": "30ms", "repeats": 4}
        loads = scale.pick(
            [(f"{gbps}Gbps", 0.0) for gbps in range(1, 16)], [("5Gbps", 0.1), ("12Gbps", 0.4)]
        )
        return [
            {
                "ports": ports,
                "rate": [_rate(scale, *load) for load in loads],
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


def _throughput_rises(evidence: Evidence) -> Iterator[Observation]:
    large = evidence.point(BatchThroughput.name, **_FIXED)
    for key, name in (("rx_burst", "Rx"), ("tx_batch", "Tx")):
        small = evidence.point(BatchThroughput.name, **_FIXED | {key: 4})
        yield above(f"throughput, {name} 64 over 4", evidence.ratio(large, small, "rx_pps"), 1)


def _latency_follows(evidence: Evidence) -> Iterator[Observation]:
    large = evidence.point(BatchLatency.name, **_FIXED)
    for key, name, side in (("tx_batch", "Tx", above), ("rx_burst", "Rx", below)):
        small = evidence.point(BatchLatency.name, **_FIXED | {key: 4})
        yield side(f"latency, {name} 64 over 4", evidence.ratio(large, small, batching.LATENCY), 1)


def _windows_are_free(evidence: Evidence) -> Iterator[Observation]:
    fixed = evidence.point(BatchWindow.name, tx_batch=64)
    for point in evidence.points(BatchWindow.name, tx_batch="adaptive"):
        ratio = evidence.ratio(point, fixed, "rx_pps")
        yield above(f"throughput kept at {point.parameters['batch_window']}", ratio, 0.95, "%", 1)


def _latency_over_fixed(
    evidence: Evidence, ports: int, key: str, gbps: int, end: int
) -> tuple[str, Estimate]:
    fixed = evidence.points(AdaptiveBatching.name, ports=ports, **_FIXED)
    paced = [point for point in fixed if point.parameters["rate"] != "max"]
    if not paced:
        raise NoDataError("this run has no valid trial of the fixed batch at a set rate")
    rate = str(batching.nearest_rate(paced, gbps, end).parameters["rate"])
    point = evidence.point(
        AdaptiveBatching.name, ports=ports, rate=rate, **_FIXED | {key: "adaptive"}
    )
    return rate, evidence.ratio(point, only(select(fixed, rate=rate)), batching.LATENCY)


def _latency_falls(ports: int, evidence: Evidence) -> Iterator[Observation]:
    for end, (gbps, cut) in zip((0, -1), batching.PUBLISHED_CUTS[ports], strict=True):
        rate, ratio = _latency_over_fixed(evidence, ports, "tx_batch", gbps, end)
        case = "one port" if ports == 1 else "four ports"
        yield below(f"latency left, {case} at {rate}", ratio, 1, "%", 1 - cut)


def _rx_alone_gains_nothing(evidence: Evidence) -> Observation:
    _, ratio = _latency_over_fixed(evidence, 1, "rx_burst", 12, -1)
    return above("latency left by adapting Rx alone (our own design)", ratio, 0.9, "%", 1)


PAPER = Paper(
    "Adaptive Tx batching",
    'Tang, Zeng and Song, "Forwarding Latency Optimization of the Software Data Plane Based on '
    'Spin-Polling", 2022.',
    (BatchThroughput, BatchLatency, BatchWindow, AdaptiveBatching),
    (
        PaperClaim(
            says="Top throughput rises with both batch sizes; latency rises with the Tx batch and "
            "falls with the Rx batch",
            published="for sizes 4 to 64, with the other size at 64 (Figs. 4, 5)",
            rule="From size 4 to 64, top throughput rises for Rx and for Tx, and mean latency "
            "under load rises for Tx and falls for Rx.",
            checks=(_throughput_rises, _latency_follows),
            figure="rx_pps-tx_batch",
        ),
        PaperClaim(
            says="The adaptive batcher's window costs no throughput",
            published="no change for windows of 1 ms to 10 s (Fig. 11)",
            rule="At every window, top throughput is above 95 % of that of a fixed batch of 64.",
            checks=(_windows_are_free,),
            figure="batch-window",
        ),
        PaperClaim(
            says="Adaptive Tx batching cuts mean latency; adapting the Rx burst alone does not",
            published="a cut of 3.56 % (light load) to 45 % on one port, and of 4.35 % to 55.54 % "
            "on four (Figs. 12, 14)",
            rule="At light and at heavy load, on one port and on four, mean latency is below that "
            "of a fixed batch of 64. With only the Rx burst adapted it stays above 90 % of it. "
            "That baseline is our own reading of Smart Batching, which the paper does not specify.",
            checks=(
                partial(_latency_falls, 1),
                partial(_latency_falls, 4),
                _rx_alone_gains_nothing,
            ),
            figure="latency-ports1",
        ),
    ),
)


class TxBatching(Study):
    """Batch sizes, and adaptive Tx batching against a fixed batch (Tang, Zeng and Song)."""

    name = "tx-batching"
    papers = (PAPER,)
