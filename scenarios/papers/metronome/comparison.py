"""Sections 5.4 and 5.5: Metronome against busy polling and XDP."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from pollbench.analysis.findings.claims import Observation, PaperClaim, above, below
from pollbench.analysis.findings.evidence import Evidence
from pollbench.analysis.store.records import Readings
from pollbench.analysis.views import Plot, View
from pollbench.scenarios.framework.experiment import Keys
from pollbench.scenarios.papers.fairness import OWN_POWER, not_on_veth, within_capacity
from pollbench.scenarios.papers.metronome import judging
from pollbench.scenarios.papers.metronome.base import LINE_RATE_PPS, POLICIES, Forwarding
from pollbench.scenarios.papers.metronome.judging import PLACED, over_busy, published
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.trials.bench import Bench

if TYPE_CHECKING:
    from pollbench.analysis.result import Result

# Metronome's CPU by the share of line rate.
_CORES = {0.05: 0.186, 1: 0.6}
# XDP's, on four queues. The paper prints none for higher rates.
_XDP_CORES = {0: 0, 0.05: 0.34, 0.1: 0.52}
# The share of line rate that it forwards at most.
_XDP_TOP = 13.57e6 / LINE_RATE_PPS
_LOST = "lost_per_burst_frames"
_XDP_BURST_FRAMES = (1e4, 1e5)
_IDLE_CORES = 0.02
_IDLE_POWER_RATIO = 0.73
_NO_SAVING = 0.97


class AgainstPolling(Forwarding):
    """CPU and latency of Metronome and of busy polling, by rate."""

    name = "against-polling"

    def variations(self, lab: Lab) -> Sequence[Keys]:
        shares = self.scale.pick([0.05, 0.1, 0.5, 1], [0.05, 0.5, 1])
        return [{"policy": POLICIES, "rate": self.rates(*shares)}]

    def views(self, result: "Result") -> Iterator[View]:
        full_pps = judging.recorded(result, "full_rate_pps")
        yield Plot(
            name=self.name,
            title="Metronome against busy polling",
            x="rate",
            y=["cpu_cores", "latency_p50_us"],
            references=[published("Metronome", "cpu_cores", _CORES, full_pps)],
            note=PLACED,
        )


class AgainstXdp(Forwarding):
    """Busy polling, Metronome and XDP side by side, on a link that all three can use."""

    name = "against-xdp"
    quick_repeats = 3

    def capacity_keys(self, lab: Lab) -> Keys:
        """The slower of the two: on veth, DPDK goes through packet sockets."""
        return {"dut": "xdp"} if lab.cabled else {"link": "veth"}

    def variations(self, lab: Lab) -> Sequence[Keys]:
        common = {"link": "cable" if lab.cabled else "veth"}
        low = self.scale.pick([0, 0.05, 0.1], [0, 0.1])
        high = self.scale.pick([0.5, _XDP_TOP], [_XDP_TOP])
        # Under `quick` the rates are scaled to what one queue forwards.
        queues = 4 if lab.cabled and not self.scale.quick else 1
        return [
            {**common, "policy": POLICIES, "rate": self.rates(*low, *high)},
            {**common, "dut": "xdp", "rate": self.rates(*low)},
            {**common, "dut": "xdp", "rate": self.rates(*high), "queues": queues},
        ]

    def views(self, result: "Result") -> Iterator[View]:
        full_pps = judging.recorded(result, "full_rate_pps")
        yield Plot(
            name=self.name,
            title="Busy polling, Metronome and XDP",
            x="rate",
            y=["cpu_cores", "latency_p50_us"],
            references=[
                published("Metronome", "cpu_cores", _CORES, full_pps),
                published("XDP on 4 queues", "cpu_cores", _XDP_CORES, full_pps),
            ],
            note=PLACED,
        )


class BurstLoss(AgainstXdp):
    """The frames that XDP and Metronome lose when traffic jumps from nothing to the top rate."""

    name = "burst-loss"
    columns = (_LOST, "loss_ratio")

    def variations(self, lab: Lab) -> Sequence[Keys]:
        # A silence is long enough for interrupt moderation to fall back.
        length = self.scale.pick("1s", "50ms")
        bursts = {"pattern": "bursts", "burst_on": length, "burst_off": length}
        keys = {
            **bursts,
            "rate": self.rates(_XDP_TOP / 2),
            "duration": self.scale.pick("10s", "300ms"),
        }
        dpdk, _, xdp = super().variations(lab)
        return [{**dpdk, **keys, "policy": "metronome"}, {**xdp, **keys}]

    def trial(self, bench: Bench, point: Point, seed: int) -> Readings:
        readings = bench.measure(point, seed)
        if (loss := readings.number("loss_ratio")) is not None and point["burst_on"]:
            # The rate is the mean over a burst and its silence.
            period_s = point.seconds("burst_on") + point.seconds("burst_off")
            frames = (readings.number("rate_pps") or 0) * period_s
            readings.set(_LOST, loss * frames if frames else None, "the bursts have no set rate")
        return readings

    def views(self, result: "Result") -> Iterator[View]:
        yield Plot(
            name=self.name,
            title="Frames lost in a burst",
            x="dut",
            y=[_LOST],
            style="bars",
            note="Published: some tens of thousands for XDP, and none for Metronome.",
        )


class Governors(Forwarding):
    """Package power of Metronome and of busy polling, by governor and rate."""

    name = "power-by-governor"
    optional = ("governor",)
    columns = ("package_watts", "cpu_cores")

    def variations(self, lab: Lab) -> Sequence[Keys]:
        rates = self.scale.pick(self.rates(0, 0.1, 1), self.rates(0, 1))
        # A governor takes its time to settle.
        times = self.scale.pick({"duration": "30s"}, {"duration": "1s", "warmup": "300ms"})
        governors = ["ondemand", "performance"]
        return [{"policy": POLICIES, "governor": governors, "rate": rates, **times}]

    def views(self, result: "Result") -> Iterator[View]:
        from pollbench.analysis.statistics.points import select, trial_points

        idle = select(trial_points(result), policy="busy", governor="ondemand", rate="0")
        label = "Metronome, ondemand: the published 27 % under our busy polling"
        yield Plot(
            name=self.name,
            title="Power and CPU by governor",
            x="rate",
            y=list(self.columns),
            references=[
                published(label, "package_watts", {0: _IDLE_POWER_RATIO * watts.mean})
                for point in idle[:1]
                if (watts := point.estimate("package_watts"))
            ],
        )


def _saves_cpu(evidence: Evidence) -> Iterator[Observation]:
    rates = judging.rates(evidence, AgainstPolling.name)
    for rate, cores in {rates[0]: _CORES[0.05], rates[-1]: _CORES[1]}.items():
        ratio = over_busy(evidence, AgainstPolling.name, "cpu_cores", rate=rate)
        yield below(f"CPU over busy polling's at {rate}", ratio, 1, "%", cores)


def _adds_latency(evidence: Evidence) -> Observation:
    rate = judging.rates(evidence, AgainstPolling.name)[-1]
    busy, ours = (evidence.point(AgainstPolling.name, policy=p, rate=rate) for p in POLICIES)
    ratio = evidence.ratio(busy, ours, "latency_p50_us")
    return below("busy polling's median latency over Metronome's", ratio, 1, "%", 0.5)


def _saves_power_when_idle(evidence: Evidence) -> Observation:
    ratio = over_busy(evidence, Governors.name, "package_watts", governor="ondemand", rate="0")
    return below("idle power over busy polling's, ondemand", ratio, 1, "%", _IDLE_POWER_RATIO)


def _saves_no_power_at_line_rate(evidence: Evidence) -> Observation:
    rate = judging.rates(evidence, Governors.name)[-1]
    ratio = over_busy(evidence, Governors.name, "package_watts", governor="performance", rate=rate)
    return above(f"at {rate}, performance", ratio, _NO_SAVING, "%")


def _xdp_costs_more_under_load(evidence: Evidence) -> Observation:
    evidence.points(AgainstXdp.name, dut="xdp")
    at_top = partial(
        evidence.point, AgainstXdp.name, rate=judging.rates(evidence, AgainstXdp.name)[-1]
    )
    xdp = at_top(dut="xdp")
    ratio = evidence.ratio(xdp, at_top(policy="metronome"), "cpu_cores")
    return above(f"XDP's CPU over Metronome's at {xdp.parameters['rate']}", ratio, 1)


def _xdp_is_free_when_idle(evidence: Evidence) -> Observation:
    idle = evidence.point(AgainstXdp.name, dut="xdp", rate="0")
    return below("XDP's CPU when idle", evidence.mean(idle, "cpu_cores"), _IDLE_CORES, "cores")


def _xdp_loses_in_bursts(evidence: Evidence) -> Observation:
    xdp, ours = (evidence.point(BurstLoss.name, dut=dut) for dut in ("xdp", "dataplane"))
    more = evidence.difference(xdp, ours, _LOST)
    return above("XDP's loss per burst beyond Metronome's", more, 0, "frames", _XDP_BURST_FRAMES)


_ON_A_NIC = not_on_veth(
    "DPDK has a NIC of its own",
    AgainstXdp.name,
    "on veth DPDK pays for the kernel's path too, which it did not in the paper",
)
EXPERIMENTS = (AgainstPolling, Governors, AgainstXdp, BurstLoss)
CLAIMS = (
    PaperClaim(
        says="Metronome takes less CPU than busy polling, and adds latency",
        published="60 % of the CPU at line rate, 18.6 % at 0.5 Gbit/s; about twice the latency",
        rule="At the lowest and the top rate, Metronome takes less CPU than busy polling. At the "
        "top rate, busy polling's median latency is the lower.",
        checks=(_saves_cpu, _adds_latency),
        preconditions=(within_capacity(AgainstPolling.name),),
        figure=AgainstPolling.name,
    ),
    PaperClaim(
        says="Metronome saves package power, except at line rate under the performance governor",
        published="27 % less with no traffic under ondemand",
        rule="With no traffic under ondemand, Metronome's package power is below busy polling's. "
        "At the top rate under performance, it saves less than 3 %.",
        checks=(_saves_power_when_idle, _saves_no_power_at_line_rate),
        preconditions=(OWN_POWER,),
        needs="RAPL, and cpufreq with the ondemand governor",
        figure=Governors.name,
    ),
    PaperClaim(
        says="XDP takes no CPU when idle, and more than Metronome under load",
        published="none when idle; 4 cores for 13.57 Mpps",
        rule="At the top rate, XDP takes more CPU than Metronome on the same link. With no "
        "traffic it takes under 0.02 cores.",
        checks=(_xdp_costs_more_under_load, _xdp_is_free_when_idle),
        preconditions=(_ON_A_NIC,),
        context=(_xdp_loses_in_bursts,),
        needs="root, and a NIC",
        figure=AgainstXdp.name,
    ),
)
