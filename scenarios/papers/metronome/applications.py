"""Section 5.7: an IPsec gateway and a flow monitor."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from pollbench.analysis.findings.claims import Observation, PaperClaim, above, below
from pollbench.analysis.findings.evidence import Evidence
from pollbench.analysis.store.records import Readings
from pollbench.analysis.views import Plot, View
from pollbench.scenarios.framework.experiment import Keys, Sliced
from pollbench.scenarios.papers.fairness import within_capacity
from pollbench.scenarios.papers.metronome import judging
from pollbench.scenarios.papers.metronome.base import LINE_RATE_PPS, POLICIES, Forwarding
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.trials.bench import Bench, Meters

if TYPE_CHECKING:
    from pollbench.analysis.result import Result

_IPSEC_PPS = 5.61e6
_KEPT = 0.9
_MISCOUNTED = "miscounted_frames"
# Where a frame that the monitor has counted may end up. The first is known to every generator
# that can take part.
_FATES = ("gen_total_received", "gen_rx_dropped", "dut_drops_tx_full")
# The monitor's CPU under Metronome, by the share of line rate.
_MONITOR_CORES = {0.5e6 / LINE_RATE_PPS: 0.2, 1: 0.5}


class Ipsec(Forwarding, Sliced):
    """The top rate of an IPsec gateway under busy polling and Metronome, and its CPU below that."""

    name = "ipsec-gateway"
    columns = ("rx_pps", *Forwarding.columns)
    published_pps = _IPSEC_PPS

    def capacity_keys(self, lab: Lab) -> Keys:
        return {"nf": "ipsec"}

    def variations(self, lab: Lab) -> Sequence[Keys]:
        below_top = self.scale.pick(self.rates(0.1, 0.25, 0.5), [])
        keys = {"nf": "ipsec", "policy": POLICIES, "threads": self.saturating_threads(lab)}
        return [{**keys, "rate": [*below_top, "max"]}]

    def views(self, result: "Result") -> Iterator[View]:
        yield Plot(
            name=self.name,
            title="Top rate of the IPsec gateway",
            x="policy",
            y=["rx_pps"],
            where={"rate": "max"},
            style="bars",
            references=[
                judging.published_bars("published", "rx_pps", dict.fromkeys(POLICIES, _IPSEC_PPS))
            ],
            note="The paper's NIC does the cryptography.",
        )
        if len(judging.asked(result, "rate")) > 1:
            yield Plot(name="ipsec-cpu", title="The gateway's CPU", x="rate", y=["cpu_cores"])


def _miscounted(bench: Bench, point: Point, seed: int) -> int | None:
    """Sends the traffic again. Counts are exact only if they are read while no frame moves."""
    with bench.blaming_the_dut_first():
        setup = bench.set_up(point)
        if setup.generator is None:
            return None
        setup.dut.mark()
        counts = setup.generator.send(bench.traffic(point, setup.dut, seed), Meters([]))
        setup.dut.stop()
        counts.update(setup.dut.read())
    counted = counts.number("dut_monitor_packets")
    if counted is None or counts.number(_FATES[0]) is None:
        return None
    return round(abs(counted - sum(counts.number(fate) or 0 for fate in _FATES)))


class FlowMonitor(Forwarding):
    """CPU and counts of a flow monitor under busy polling and Metronome."""

    name = "flow-monitor"
    columns = (_MISCOUNTED, *Forwarding.columns)

    def capacity_keys(self, lab: Lab) -> Keys:
        return {"nf": "monitor"}

    def variations(self, lab: Lab) -> Sequence[Keys]:
        shares = self.scale.pick([*_MONITOR_CORES, 0.1, 0.5], list(_MONITOR_CORES))
        return [{"nf": "monitor", "policy": POLICIES, "rate": self.rates(*shares)}]

    def trial(self, bench: Bench, point: Point, seed: int) -> Readings:
        readings = bench.measure(point, seed)
        if point["policy"] == "metronome" and not readings.invalid:
            why = "only pollbench's own generator and monitor count every frame"
            readings.set(_MISCOUNTED, _miscounted(bench, point, seed), why)
        return readings

    def views(self, result: "Result") -> Iterator[View]:
        full_pps = judging.recorded(result, "full_rate_pps")
        yield Plot(
            name=self.name,
            title="CPU of the flow monitor",
            x="rate",
            y=["cpu_cores"],
            references=[judging.published("Metronome", "cpu_cores", _MONITOR_CORES, full_pps)],
            note=judging.PLACED,
        )


def _monitor_saves_cpu(evidence: Evidence) -> Observation:
    rate = judging.rates(evidence, FlowMonitor.name)[-1]
    ratio = judging.over_busy(evidence, FlowMonitor.name, "cpu_cores", rate=rate)
    return below(f"the monitor's CPU over busy polling's at {rate}", ratio, 1, "%", 0.5)


def _monitor_counts_exactly(evidence: Evidence) -> Iterator[Observation]:
    rate = judging.rates(evidence, FlowMonitor.name)[-1]
    point = evidence.point(FlowMonitor.name, policy="metronome", rate=rate)
    yield judging.lossless(evidence, "its loss", point)
    trials, wrong = evidence.mean(point, _MISCOUNTED).n, sum(point.samples(_MISCOUNTED))
    value = f"{wrong:g} (n = {trials})"
    yield Observation("frames miscounted", "fails" if wrong else "holds", value, "are none")


def _ipsec_keeps_its_rate(evidence: Evidence) -> Observation:
    ratio = judging.over_busy(evidence, Ipsec.name, "rx_pps", rate="max")
    return above("IPsec's top rate over busy polling's", ratio, _KEPT, "%", 1)


EXPERIMENTS = (Ipsec, FlowMonitor)
CLAIMS = (
    PaperClaim(
        says="Under Metronome, IPsec keeps its top rate, and a flow monitor its counts on less CPU",
        published="5.61 Mpps either way; exact counts on half the CPU at line rate",
        rule="At the top rate, the monitor takes less CPU than under busy polling, loses under "
        "0.1 % on the paper's ring, and counts exactly the frames that pass it. Saturated, IPsec "
        "forwards over 90 % of what it does under busy polling.",
        checks=(_monitor_saves_cpu, _monitor_counts_exactly, _ipsec_keeps_its_rate),
        preconditions=(within_capacity(FlowMonitor.name), judging.a_cpu_each(Ipsec.name)),
        figure=FlowMonitor.name,
    ),
)
