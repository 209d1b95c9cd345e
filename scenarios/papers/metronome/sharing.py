"""Section 5.6: the forwarder and a CPU-bound program on the same cores."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pollbench.analysis.findings.claims import Observation, PaperClaim, Precondition, above
from pollbench.analysis.findings.evidence import Evidence, NoDataError
from pollbench.analysis.findings.summary import summary_row
from pollbench.analysis.statistics.points import Repeats as Measured
from pollbench.analysis.statistics.points import trial_points
from pollbench.analysis.statistics.stats import Estimate
from pollbench.analysis.store.records import Findings, Readings
from pollbench.analysis.views import Plot, Row, Value
from pollbench.scenarios.corunner import CoRunning
from pollbench.scenarios.corunner.findings import AT_LEAST, SLOWDOWN, corunner_findings
from pollbench.scenarios.framework.experiment import Keys
from pollbench.scenarios.papers.metronome import judging
from pollbench.scenarios.papers.metronome.base import LINE_RATE_PPS, RING_SLOTS, Forwarding
from pollbench.testbed.corunners.both_ways import measure_both_ways
from pollbench.testbed.corunners.programs import default_corunner
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.trials.bench import Bench
from pollbench.testbed.trials.plan import Plan

if TYPE_CHECKING:
    from pollbench.analysis.result import Result

# A co-runner's time over its time alone, or the bound on that where it did not finish.
_TIMES = "corunner_time_over_alone"
_BUSY_LOSS, _ONE_CPU_LOSS = (1 - pps / LINE_RATE_PPS for pps in (7.34e6, 8e6))
_BUSY_TIMES, _METRONOME_TIMES = 3, 1.1
# At equal weights it gets a half.
_LEAST_CORUNNER_CORES = 0.25
# The paper's (policy, DUT cores, shared cores): the forwarder's loss and the co-runner's time.
_PUBLISHED: dict[tuple[Value, ...], tuple[float, float | None]] = {
    ("busy", 1, 1): (_BUSY_LOSS, _BUSY_TIMES),
    ("metronome", 1, 1): (_ONE_CPU_LOSS, None),
    ("metronome", 3, 1): (0, None),
    ("metronome", 3, 2): (0, None),
    ("metronome", 3, 3): (0, _METRONOME_TIMES),
}


def _case(point: Measured) -> tuple[Value, ...]:
    return tuple(point.parameters[key] for key in ("policy", "cores", "corunner_cores"))


def _timed(point: Measured) -> Measured:
    rows = [{**row, _TIMES: row.get(SLOWDOWN) or row.get(AT_LEAST)} for row in point.rows]
    return replace(point, rows=rows)


def _name(point: Measured) -> str:
    policy, cores, shared = _case(point)
    where = "one CPU" if cores == 1 else f"{shared} of {cores} CPUs"
    unfinished = ", unfinished" if point.samples(AT_LEAST) else ""
    return f"{policy}, {point.parameters['corunner']} on {where}{unfinished}"


def _bar(point: Measured) -> Row:
    """The row of `results` that a point's bars are drawn from."""
    return {**summary_row(_timed(point), ["loss_ratio", _TIMES]), "configuration": _name(point)}


class SharedCores(Forwarding):
    """Loss, and the time of ferret or else stress-ng, on one, two and three shared cores."""

    name = "shared-cores"
    optional = ("cores",)

    def variations(self, lab: Lab) -> Sequence[Keys]:
        corunner = default_corunner(lab)
        in_guest = corunner == "ferret" and not self.scale.quick
        # The paper names nice levels of -20 and 19, but between those Linux gives the co-runner no
        # time at all. Its busy poller lost half its rate, so there the two had equal weights.
        common = {
            "nice": 0,
            "corunner": corunner,
            "corunner_nice": 0,
            "ring_size": RING_SLOTS,
            "corunner_place": "guest" if in_guest else "host",
            "repeats": self.scale.pick(5, 4),
        }
        return [
            {**common, "policy": "busy", "cores": 1},
            {**common, "cores": 1},
            {**common, "cores": 3, "corunner_cores": [1, 2, 3]},
        ]

    def estimate_s(self, plan: Plan) -> Sequence[float]:
        return CoRunning().estimate_s(plan)

    def trial(self, bench: Bench, point: Point, seed: int) -> Readings:
        return measure_both_ways(bench, point, seed)

    def conclude(self, result: "Result") -> Findings:
        points = [point for point in trial_points(result) if point.rows]
        known = {_name(p): _PUBLISHED[_case(p)] for p in points if _case(p) in _PUBLISHED}
        losses = {name: loss for name, (loss, _) in known.items()}
        times = {name: time for name, (_, time) in known.items() if time}
        bars = Plot(
            name=self.name,
            title="The forwarder's loss, and the co-runner's time over its time alone",
            table="results",
            x="configuration",
            y=["loss_ratio", _TIMES],
            style="bars",
            note="The time of a co-runner that is marked unfinished is a lower bound.",
            references=[
                judging.published_bars("loss beside ferret", "loss_ratio", losses),
                judging.published_bars("ferret's time", _TIMES, times),
            ],
        )
        summary = corunner_findings(result).summary
        return Findings(summary=summary, results=list(map(_bar, points)), views=[bars])


def _slower_beside_polling(evidence: Evidence) -> Observation:
    name = SharedCores.name
    shared = judging.values(evidence, name, "cores")[-1]
    busy = evidence.point(name, policy="busy")
    ours = evidence.point(name, policy="metronome", cores=shared, corunner_cores=shared)
    evidence.need(SLOWDOWN, *(point for point in (busy, ours) if not point.samples(AT_LEAST)))
    more = evidence.difference(_timed(busy), _timed(ours), _TIMES)
    cut_short = [bool(point.samples(AT_LEAST)) for point in (busy, ours)]
    if all(cut_short):
        raise NoDataError("the co-runner did not always finish beside either forwarder")
    label = (
        f"{busy.parameters['corunner']}'s slowdown beside busy polling, less that beside "
        f"Metronome on {shared} CPU{'s' * (shared != 1)}"
    )
    if cut_short[0] and more.low is not None and more.low > 0:
        return above(f"{label}, at least", more, 0)
    bounded = Estimate(
        more.mean, None if cut_short[1] else more.low, None if cut_short[0] else more.high, more.n
    )
    as_published = shared == 3 and not any(cut_short)
    return above(label, bounded, 0, "", _BUSY_TIMES - _METRONOME_TIMES if as_published else None)


def _slower_than_beside_three_threads(evidence: Evidence) -> Observation:
    """The paper gives the co-runner's time beside Metronome for three cores only."""
    evidence.points(SharedCores.name, cores=3)
    return _slower_beside_polling(evidence)


def _slower_on_fewer_cpus(evidence: Evidence) -> Iterator[Observation]:
    if 3 not in judging.values(evidence, SharedCores.name, "cores"):
        yield _slower_beside_polling(evidence)


def _polling_loses(evidence: Evidence) -> Observation:
    loss = evidence.mean(evidence.point(SharedCores.name, policy="busy"), "loss_ratio")
    return above("busy polling's loss", loss, judging.NO_LOSS, "%", _BUSY_LOSS)


def _loses_less_on_one_cpu(evidence: Evidence) -> Observation:
    busy = evidence.point(SharedCores.name, policy="busy")
    ours = evidence.point(SharedCores.name, policy="metronome", cores=1)
    more = evidence.difference(busy, ours, "loss_ratio")
    label = "on one shared CPU, busy polling's loss beyond Metronome's"
    return above(label, more, 0, "%", _BUSY_LOSS - _ONE_CPU_LOSS)


def _three_threads_lose_nothing(evidence: Evidence) -> Iterator[Observation]:
    evidence.points(SharedCores.name, cores=3)
    for shared in judging.values(evidence, SharedCores.name, "corunner_cores"):
        point = evidence.point(SharedCores.name, policy="metronome", cores=3, corunner_cores=shared)
        yield judging.lossless(evidence, f"Metronome's loss with {shared} of 3 CPUs shared", point)


def _why_starved(evidence: Evidence) -> str | None:
    busy = evidence.point(SharedCores.name, policy="busy")
    cores = evidence.mean(busy, "corunner_cpu_cores").mean
    why = f"beside busy polling the co-runner got {cores:.3f} of a core"
    return why if cores < _LEAST_CORUNNER_CORES else None


def _why_another_ring(evidence: Evidence) -> str | None:
    rings = judging.values(evidence, SharedCores.name, "ring_size")
    others = [str(slots) for slots in rings if slots != RING_SLOTS]
    return (
        f"a ring of {others[0]} slots rides out other stalls than the paper's" if others else None
    )


EXPERIMENTS = (SharedCores,)
CLAIMS = (
    PaperClaim(
        says="Metronome shares its cores with a CPU-bound program; busy polling hurts both",
        published="busy polling falls to 7.34 Mpps and nearly triples ferret's time; Metronome on "
        "three cores keeps 14.88 Mpps and adds 10 %, and on one about 8 Mpps",
        rule="At equal weights, the co-runner is slowed more beside busy polling than on "
        "all three of Metronome's CPUs. Busy polling loses over 0.1 %, and more than Metronome on "
        "one CPU. Metronome on three CPUs loses under 0.1 %, with one, two or three of them "
        "shared.",
        checks=(
            _loses_less_on_one_cpu,
            _polling_loses,
            _slower_than_beside_three_threads,
            _three_threads_lose_nothing,
        ),
        context=(_slower_on_fewer_cpus,),
        preconditions=(
            Precondition("the co-runner gets at least a quarter of a core", _why_starved),
            Precondition(f"the ring has the paper's {RING_SLOTS} slots", _why_another_ring),
        ),
        needs="3 DUT cores and PARSEC's ferret, for all of it",
        figure=SharedCores.name,
    ),
)
