"""Section 5.2: loss at line rate by sleep service and ring size."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from pollbench.analysis.findings.claims import Observation, PaperClaim, above
from pollbench.analysis.findings.evidence import Evidence
from pollbench.analysis.views import Plot, View
from pollbench.scenarios.framework.experiment import Keys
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


def _ring_factor(full_rate_pps: float) -> float:
    """The power of two by which a ring holds as long a stretch of traffic as the paper's."""
    factor = math.pow(2, round(math.log2(full_rate_pps / LINE_RATE_PPS)))
    return min(max(factor, _SMALLEST_RING / min(_LOSS)), 1)


class Rings(Forwarding):
    """Loss by sleep service and ring size.

    Timer slack is 50 us on any host, so `quick` scales the rings here, and not the timeouts.
    """

    name = "ring-loss"
    optional = ("sleep",)
    columns = ("loss_ratio", "vacation_mean_us")

    def variations(self, lab: Lab) -> Sequence[Keys]:
        rings = [round(size * _ring_factor(self.full_rate_pps)) for size in _LOSS]
        times = {
            "vacation": "10us",
            "long_timeout": "500us",
            "drain": self.scale.pick("500ms", "50ms"),
        }
        # On rings this short, any stall of the generator may spoil a trial.
        return [{**times, "sleep": SERVICES, "ring_size": rings, "retries": 8}]

    def views(self, result: "Result") -> Iterator[View]:
        factor = _ring_factor(judging.recorded(result, "full_rate_pps"))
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


def _plain_sleep_loses_more(service: str, evidence: Evidence) -> Iterator[Observation]:
    evidence.points(Rings.name, sleep=service)
    rings = judging.values(evidence, Rings.name, "ring_size")
    for ring, loss in zip(rings, _LOSS.values(), strict=False):
        plain, precise = (
            evidence.point(Rings.name, sleep=s, ring_size=ring) for s in ("nanosleep", service)
        )
        more = evidence.difference(plain, precise, "loss_ratio")
        yield above(f"loss beyond {service}'s on {ring} slots", more, 0, "%", loss)


def _hr_sleep_loses_nothing(evidence: Evidence) -> Observation:
    ring = judging.values(evidence, Rings.name, "ring_size")[0]
    point = evidence.point(Rings.name, sleep="hr_sleep", ring_size=ring)
    return judging.lossless(evidence, f"hr_sleep's loss on {ring} slots", point)


EXPERIMENTS = (Rings,)
CLAIMS = (
    PaperClaim(
        says="At line rate, plain nanosleep loses packets that a precise sleep does not",
        published="6.2, 4.1 and 3.9 % on rings of 1024, 2048 and 4096; none with hr_sleep",
        rule="On each ring, plain nanosleep loses more than nanosleep without timer slack, which "
        "stands in for hr_sleep, and more than hr_sleep itself. On the smallest, hr_sleep loses "
        "under 0.1 %.",
        checks=(
            partial(_plain_sleep_loses_more, "nanosleep-precise"),
            partial(_plain_sleep_loses_more, "hr_sleep"),
            _hr_sleep_loses_nothing,
        ),
        needs="the hr_sleep module, for all of it",
        figure=Rings.name,
    ),
)
