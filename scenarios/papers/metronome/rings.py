"""Section 5.2: loss at line rate by sleep service and ring size."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from pollbench.analysis.findings.claims import Observation, PaperClaim, Precondition, above
from pollbench.analysis.findings.evidence import Evidence
from pollbench.analysis.views import Plot, View
from pollbench.scenarios.framework.experiment import Keys, Sliced
from pollbench.scenarios.papers.fairness import within_capacity
from pollbench.scenarios.papers.metronome import judging
from pollbench.scenarios.papers.metronome.base import LINE_RATE_PPS, Forwarding
from pollbench.scenarios.sleep_precision import SERVICES
from pollbench.testbed.lab import Lab

if TYPE_CHECKING:
    from pollbench.analysis.result import Result

# Table 3: plain nanosleep's loss by ring size.
_LOSS = {1024.0: 0.06166, 2048: 0.0408, 4096: 0.03893}
# A virtual link's return ring is as short, and a shorter one overflows in nearly every trial.
_SMALLEST_RING = 256
_RING_LASTS_US = min(_LOSS) / LINE_RATE_PPS * 1e6
_PUBLISHED_TIMES = {"vacation": "10us", "long_timeout": "500us"}


def _ring_factor(full_rate_pps: float) -> float:
    """A power of two. Rings and rate shrink by it, so a ring lasts as long as the paper's."""
    factor = math.pow(2, math.floor(math.log2(full_rate_pps / LINE_RATE_PPS)))
    return min(max(factor, _SMALLEST_RING / min(_LOSS)), 1)


class Rings(Forwarding, Sliced):
    """Loss by sleep service and ring size.

    Timer slack is 50 us on any host, so `quick` scales the rings here, and not the timeouts.
    """

    name = "ring-loss"
    optional = ("sleep",)
    columns = ("loss_ratio",)

    def variations(self, lab: Lab) -> Sequence[Keys]:
        factor = _ring_factor(self.full_rate_pps)
        scaled = {
            "ring_size": [round(size * factor) for size in _LOSS],
            # On one CPU, a backup's timer would also end the primary's slack early.
            "threads": self.saturating_threads(lab),
            "rate": f"{factor * LINE_RATE_PPS / 1e6:g}Mpps",
            # Stalls of the host make most of the noise, and a start costs more than it tells.
            "duration": self.scale.pick("10s", "750ms"),
            "drain": self.scale.pick("500ms", "50ms"),
        }
        # On rings this short, any stall of the generator may spoil a trial.
        return [{**_PUBLISHED_TIMES, **scaled, "sleep": SERVICES, "retries": 8}]

    def views(self, result: "Result") -> Iterator[View]:
        factor = int(str(judging.asked(result, "ring_size")[0])) / min(_LOSS)
        yield Plot(
            name=self.name,
            title="Loss at the top rate by sleep service and ring size",
            x="ring_size",
            y=["loss_ratio"],
            x_log=True,
            references=[
                judging.published("nanosleep", "loss_ratio", _LOSS, factor),
                judging.published("hr_sleep", "loss_ratio", dict.fromkeys(_LOSS, 0), factor),
            ],
            note="The target is the published 10 µs in both profiles, and the rings shrink with "
            f"the rate, to no less than {_SMALLEST_RING} slots. {judging.PLACED}",
        )


class SleepLatency(Forwarding):
    """Metronome's latency by sleep service, with a fine and a relaxed target."""

    name = "sleep-latency"
    optional = ("sleep",)
    columns = ("latency_p50_us", "latency_p99_us", "loss_ratio")
    quick_repeats = 3

    def variations(self, lab: Lab) -> Sequence[Keys]:
        rates = self.scale.pick(self.rates(0.05, 0.1, 0.5, 1), self.rates(0.1, 1))
        keys = {"sleep": SERVICES, "vacation": ["1us", "10us"], "ring_size": 4096, "rate": rates}
        return [{**_PUBLISHED_TIMES, **keys}]

    def views(self, result: "Result") -> Iterator[View]:
        yield Plot(
            name=self.name,
            title="Latency by sleep service and vacation target",
            x="rate",
            y=list(self.columns[:2]),
            note="The paper draws box plots, and prints no values.",
        )


def _plain_sleep_adds_latency(evidence: Evidence) -> Iterator[Observation]:
    at_top = partial(
        evidence.point, SleepLatency.name, rate=judging.rates(evidence, SleepLatency.name)[-1]
    )
    for target in judging.values(evidence, SleepLatency.name, "vacation"):
        plain, precise = (at_top(sleep=sleep, vacation=target) for sleep in SERVICES[:2])
        more = evidence.difference(plain, precise, "latency_p50_us")
        yield above(f"median latency that plain nanosleep adds at {target}", more, 0, "µs")


def _why_another_stretch(evidence: Evidence) -> str | None:
    slots = int(str(judging.values(evidence, Rings.name, "ring_size")[0]))
    lasts_us = slots / evidence.mean(evidence.points(Rings.name)[0], "rate_pps").mean * 1e6
    alike = math.isclose(lasts_us, _RING_LASTS_US, rel_tol=0.1)
    return None if alike else f"the smallest ring fills in {lasts_us:.0f} µs"


def _plain_sleep_loses_more(service: str, evidence: Evidence) -> Iterator[Observation]:
    evidence.points(Rings.name, sleep=service)
    rings = judging.values(evidence, Rings.name, "ring_size")
    for ring, loss in zip(rings, _LOSS.values(), strict=False):
        plain, precise = (
            evidence.point(Rings.name, sleep=s, ring_size=ring) for s in ("nanosleep", service)
        )
        more = evidence.difference(plain, precise, "loss_ratio")
        label = f"loss beyond {service}'s on {ring} slots"
        yield above(label, more, 0, "%", loss, negligible=loss / 10)


def _hr_sleep_loses_nothing(evidence: Evidence) -> Observation:
    ring = judging.values(evidence, Rings.name, "ring_size")[0]
    point = evidence.point(Rings.name, sleep="hr_sleep", ring_size=ring)
    return judging.lossless(evidence, f"hr_sleep's loss on {ring} slots", point)


EXPERIMENTS = (Rings, SleepLatency)
CLAIMS = (
    PaperClaim(
        says="At line rate, plain nanosleep loses packets that a precise sleep does not",
        published="6.2, 4.1 and 3.9 % on rings of 1024, 2048 and 4096; none with hr_sleep",
        rule="On each ring, plain nanosleep loses more than nanosleep without timer slack, which "
        "stands in for hr_sleep, and more than hr_sleep itself; under a tenth of the published "
        "loss is no effect. On the smallest, hr_sleep loses under 0.1 %.",
        checks=(
            partial(_plain_sleep_loses_more, "nanosleep-precise"),
            partial(_plain_sleep_loses_more, "hr_sleep"),
            _hr_sleep_loses_nothing,
        ),
        preconditions=(
            Precondition(
                f"the smallest ring fills in the paper's {_RING_LASTS_US:.0f} µs",
                _why_another_stretch,
            ),
            judging.a_cpu_each(Rings.name),
            within_capacity(Rings.name),
        ),
        context=(_plain_sleep_adds_latency,),
        needs="the hr_sleep module, for all of it",
        figure=Rings.name,
    ),
)
