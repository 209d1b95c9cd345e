"""The experiments of Walsh on stack and ring pools in a pipeline, and their claims."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from pollbench.analysis.findings.claims import Observation, PaperClaim, Precondition, below, within
from pollbench.analysis.findings.evidence import Evidence, LackingError, NoDataError, only
from pollbench.analysis.findings.searches import search_findings
from pollbench.analysis.statistics import points
from pollbench.analysis.statistics.stats import Estimate
from pollbench.analysis.store.records import Findings, Readings
from pollbench.scenarios.framework.experiment import Experiment, Keys
from pollbench.scenarios.framework.scale import Scale
from pollbench.scenarios.framework.study import Paper, Study
from pollbench.scenarios.framework.zero_loss import ZeroLoss, search_keys
from pollbench.scenarios.papers.mempool import findings as mempool
from pollbench.testbed.lab import Lab
from pollbench.testbed.links.table import LINKS
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.trials.bench import Bench
from pollbench.testbed.trials.plan import Settings

if TYPE_CHECKING:
    from pollbench.analysis.result import Result

# The paper's 5 Gbit/s of cable IMIX for each instance.
_PAPER_PPS = 425_000
_PIPELINE: Keys = {
    "mempool": ["ring", "stack"],
    "pipeline": "on",
    "size": "cable-imix",
    # The paper's pipeline holds up to 20,000 buffers at times.
    "mbufs": 32768,
}


class Pools(Experiment):
    """A ring pool against a stack pool in a two-stage pipeline: the memory each cycles through."""

    name = "pools"
    defaults = {**_PIPELINE, "finish_nf": ["aes", "crc+aes"], "footprint": "on"}

    def settings(self, lab: Lab, scale: Scale) -> Keys:
        quick = {"duration": "400ms", "warmup": "100ms", "repeats": 4}
        return scale.pick({"duration": "30s", "warmup": "2s", "repeats": 5}, quick)

    def defaults_for(self, lab: Lab, given: Settings) -> Mapping[str, object]:
        """A queue is an instance. Without cables, only `replay` can feed more than one."""
        links = given.get("link", ["cable" if lab.cabled else "replay"])
        cpus = len(lab.dut.cores)
        load: dict[str, object] = {"rate": ["5Gbps", "max"]}
        traits = LINKS[str(links[0])].traits if len(links) == 1 and links[0] in LINKS else ()
        if Trait.NO_GENERATOR in traits:
            cpus += 0 if lab.cabled else len(lab.generator.cores)
            # There is no generator to set a rate, so the first stage is held to one.
            load = {"throttle_pps": [_PAPER_PPS, 0]}
        elif Trait.CABLED not in traits:
            cpus = 0
        instances = [count for count in mempool.PUBLISHED_SAVING if 2 * count <= cpus] or [1]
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
        return mempool.mempool_findings(result)


class PoolThroughput(ZeroLoss):
    """The zero-loss throughput of one instance of the pipeline, with each pool."""

    name = "pool-zero-loss"
    defaults = {**_PIPELINE, "rate": "100%"}

    def settings(self, lab: Lab, scale: Scale) -> Keys:
        # The rule has to tell a change of 5 %.
        return {**search_keys(scale), "width": "1%", "repeats": 5}

    def conclude(self, result: "Result") -> Findings:
        return search_findings(result, self.name, "mempool")


def _stack_over_ring(
    evidence: Evidence, among: Sequence[points.Repeats], column: str
) -> Iterator[tuple[int, Estimate]]:
    """For each number of instances."""
    if not (stacks := points.select(among, mempool="stack")):
        raise NoDataError("this run has no valid trial of the stack pool at that load")
    for stack in stacks:
        count = int(str(stack.parameters["queues"]))
        ring = only(points.select(among, mempool="ring", queues=count))
        yield count, evidence.ratio(stack, ring, column)


def _without_crc(evidence: Evidence, *, saturated: bool) -> list[points.Repeats]:
    found = evidence.points(Pools.name, finish_nf="aes")
    return [point for point in found if mempool.saturates(point) == saturated]


def _bandwidth_falls(evidence: Evidence) -> Iterator[Observation]:
    paced = _without_crc(evidence, saturated=False)
    for count, ratio in _stack_over_ring(evidence, paced, mempool.BANDWIDTH):
        saving = mempool.PUBLISHED_SAVING.get(count)
        published = saving and 1 - saving
        yield below(f"bandwidth left with {count} running", ratio, 1, "%", published)


def _footprint(evidence: Evidence) -> Observation:
    paced = _without_crc(evidence, saturated=False)
    _, ratio = next(_stack_over_ring(evidence, paced, mempool.FOOTPRINT))
    return below("memory cycled through, stack over ring", ratio, 1, "%")


def _throughput_stays(evidence: Evidence) -> Observation:
    try:
        among, column, what = evidence.findings(PoolThroughput.name), "throughput_pps", "zero-loss"
    except LackingError:
        among, column, what = _without_crc(evidence, saturated=True), "rx_pps", "top"
    _, ratio = next(_stack_over_ring(evidence, among, column))
    return within(f"{what} throughput, stack over ring", ratio, 0.95, 1.05, "%", 1)


def _power_stays(evidence: Evidence) -> Observation:
    paced = _without_crc(evidence, saturated=False)
    column = "system_watts" if any(p.samples("system_watts") for p in paced) else "package_watts"
    _, ratio = next(_stack_over_ring(evidence, paced, column))
    return within("power, stack over ring", ratio, 0.95, 1.05, "%", 1)


def _why_not_on_siblings(evidence: Evidence) -> str | None:
    rows = (row for point in evidence.points(Pools.name) for row in point.rows)
    apart = any(row.get("stages_on_siblings") is False for row in rows)
    return "the stages had no sibling hyper-threads, so each buffer crossed between cores" * apart


_ON_SIBLINGS = Precondition("the two stages share a core's caches", _why_not_on_siblings)

PAPER = Paper(
    "Stack mempools",
    'Walsh, "Optimize Memory Usage in Multithreaded DPDK Applications".',
    (Pools, PoolThroughput),
    (
        PaperClaim(
            says="In a pipeline, a stack pool takes less memory bandwidth than a ring pool",
            published="95, 88, 81, 63 and 42 % less at 1, 2, 4, 8 and 12 instances (CRC off)",
            rule="At 5 Gbit/s with the CRC off, memory bandwidth is lower with the stack pool at "
            "every number of instances.",
            checks=(_bandwidth_falls,),
            preconditions=(_ON_SIBLINGS,),
            context=(_footprint,),
            needs="sibling hyper-threads, and memory controller counters or resctrl",
            figure="pool-footprint",
        ),
        PaperClaim(
            says="The stack pool changes neither zero-loss throughput nor power",
            published="no change in either",
            rule="With one instance, throughput and power are within 5 % of the ring pool's. Where "
            "no CPU is left for a generator, top throughput on link=replay stands in for the "
            "zero-loss one.",
            checks=(_throughput_stays, _power_stays),
            preconditions=(_ON_SIBLINGS,),
            needs="sibling hyper-threads, a CPU for the generator, and RAPL or a BMC",
            figure="pool-throughput",
        ),
    ),
)


class Mempool(Study):
    """A ring pool against a stack pool in a two-stage pipeline (Walsh)."""

    name = "mempool"
    needs = "two CPUs per instance; for memory bandwidth, memory controller counters or resctrl"
    papers = (PAPER,)
