"""The conditions of Dobrescu et al.'s claims."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from pollbench.analysis.columns import digits
from pollbench.analysis.findings.claims import (
    Observation,
    Precondition,
    above,
    below,
    outlook,
    within,
)
from pollbench.analysis.findings.evidence import Evidence, LackingError, NoDataError, settled
from pollbench.analysis.statistics.stats import (
    Estimate,
    mean_interval,
    paired_difference,
    paired_ratio,
)
from pollbench.analysis.store.records import Trial
from pollbench.scenarios.papers.contention import observed
from pollbench.scenarios.papers.contention.accuracy import (
    ERROR_BOUND,
    HIDDEN,
    Accuracy,
    points,
)
from pollbench.scenarios.papers.contention.findings import throttling_unit
from pollbench.scenarios.papers.contention.mixes import PAPER_WORKLOADS, SYN_MAX
from pollbench.scenarios.papers.contention.model import DropCurve, Predictor, minus
from pollbench.scenarios.papers.contention.observed import REFERENCES, ByRepeat, Case

_BOUND_POINTS = 100 * ERROR_BOUND
_PLACEMENT_POINTS = 2
# A throttled flow may make up for a stall, so a short window can see a little more than its rate.
_HELD = 1.05


def _trials(evidence: Evidence, experiment: str, role: str) -> list[Trial]:
    evidence.use(*evidence.points(experiment, role=role))
    return observed.of_role(evidence.result.part(experiment).records, role)


def _weakest(found: Iterable[tuple[Observation, float]]) -> Observation:
    """Of conditions that must all hold, the one that decides. A larger number is nearer failing."""
    order, listed = ("holds", "inconclusive", "fails"), list(found)
    weakest, _ = max(listed, key=lambda pair: (order.index(pair[0].verdict), pair[1]))
    return replace(weakest, comparisons=len(listed))


def leads(evidence: Evidence, compared: Mapping[str, tuple[ByRepeat, ByRepeat]]) -> Observation:
    """That in each labelled pair of drops the first is the larger."""

    def lead(label: str, first: ByRepeat, second: ByRepeat) -> tuple[Observation, float]:
        pairs = ((first[repeat], second[repeat]) for repeat in first if repeat in second)
        found = settled(paired_difference(pairs, evidence.confidence), label)
        return above(label, points(found), 0, "points"), -found.mean

    return _weakest(lead(label, *pair) for label, pair in compared.items())


def _mean_drops(evidence: Evidence, side: Callable[[Case], str]) -> Mapping[str, ByRepeat]:
    """Each workload's mean over its five pairings, in the repeats that have all five."""
    drops = observed.by_case(_trials(evidence, "prediction", "pair"), "drop_share")
    means = {}
    for name in PAPER_WORKLOADS:
        own = [
            values
            for case, values in drops.items()
            if side(case) == name and {case.target, *case.competitors} <= set(PAPER_WORKLOADS)
        ]
        if len(own) < len(PAPER_WORKLOADS):
            raise NoDataError("not every pair of the five workloads has a valid trial")
        means[name] = {r: fmean(v[r] for v in own) for r in own[0] if all(r in v for v in own)}
    return means


def sensitivity(evidence: Evidence) -> Iterator[Observation]:
    suffers = _mean_drops(evidence, lambda case: case.target)
    harms = _mean_drops(evidence, lambda case: case.competitors[0])

    def others(name: str) -> list[str]:
        return [other for other in PAPER_WORKLOADS if other != name]

    for compared in (
        {f"MON's drop over {n}'s": (suffers["MON"], suffers[n]) for n in others("MON")},
        {f"{n}'s drop over FW's": (suffers[n], suffers["FW"]) for n in others("FW")},
        {f"RE's harm over {n}'s": (harms["RE"], harms[n]) for n in others("RE")},
    ):
        yield leads(evidence, compared)


def _mon_ramps(trials: Sequence[Trial], resource: str) -> list[Trial]:
    ramps = [
        t for t in trials if observed.target_of(t) == "MON" and t.point["resource"] == resource
    ]
    if not ramps:
        raise NoDataError(f"MON has no valid ramp with resource={resource}")
    return ramps


def _top_drops(trials: Sequence[Trial], resource: str) -> dict[int, float]:
    """MON's drop at the top of the ramp, by repeat."""
    ramps = _mon_ramps(trials, resource)
    return {t.repeat: list(observed.ramp_steps(t, observed.READS))[-1][1] for t in ramps}


def _why_no_contention(evidence: Evidence) -> None:
    """A control. Without it, an order or a shape of mere side effects would pass for the cache's.

    It raises, since a lab that fails it today may pass it when its cache is left to it.
    """
    tops = _top_drops(_trials(evidence, "prediction", "ramp"), "both").values()
    top = settled(mean_interval(tops, evidence.confidence), "MON's drop")
    control = above("", points(top), _BOUND_POINTS, "points")
    if control.verdict == "holds":
        return
    # Only the control gets further repeats, and only while it is open.
    evidence.take_used()
    if control.verdict == "inconclusive":
        evidence.use(*evidence.points("prediction", role="ramp", mix=f"MON/{SYN_MAX}"))
    ahead = outlook(replace(control, rests_on=evidence.points("prediction")), evidence)
    if top.mean <= ERROR_BOUND:
        reach = (
            ""
            if top.high is None
            else f"the lab resolves ±{digits(100 * (top.high - top.mean), 2)} points, and "
        )
        ahead = f"{reach}at that size no run is long enough: it takes more cores on one cache"
    raise NoDataError(
        f"{HIDDEN.lower()}: that drop is {control.value} against the paper's 25"
        + (ahead and f", where {ahead}")
    )


CONTENDED = Precondition(
    f"the hardest synthetic competitors cost MON over {_BOUND_POINTS:g} points", _why_no_contention
)


def cache_over_memory(evidence: Evidence) -> Observation:
    trials = _trials(evidence, "shared-resources", "ramp")
    cache, memory = (_top_drops(trials, resource) for resource in ("cache", "memory"))
    pairs = ((cache[r], memory[r]) for r in cache if r in memory)
    lead = paired_difference(pairs, evidence.confidence)
    label = "MON's drop through the cache over that through memory"
    return above(label, points(settled(lead, label)), 0, "points", published=32 - 6)


def _why_neither_is_contended(evidence: Evidence) -> str | None:
    trials = _trials(evidence, "shared-resources", "ramp")
    top = max(fmean(_top_drops(trials, resource).values()) for resource in ("cache", "memory"))
    why = f"through either, MON drops by at most {digits(100 * top, 2)} points"
    return why if top <= ERROR_BOUND else None


EITHER_CONTENDED = Precondition(
    f"through one of the two, the competitors cost MON over {_BOUND_POINTS:g} points",
    _why_neither_is_contended,
)


def flattens(evidence: Evidence) -> Observation:
    ramps = _mon_ramps(_trials(evidence, "prediction", "ramp"), "both")

    def first_half_over_second(trial: Trial) -> float:
        # As measured: a fitted curve never falls, which would lend noise a shape.
        steps = [(0.0, 0.0), *sorted(observed.ramp_steps(trial, observed.rate_unit(ramps)))]
        curve = DropCurve([rate for rate, _ in steps], [drop for _, drop in steps])
        return 2 * curve.drop_at(curve.rates[-1] / 2) - curve.drops[-1]

    label = "MON's drop over the ramp's first half, less that over its second"
    lead = settled(mean_interval(map(first_half_over_second, ramps), evidence.confidence), label)
    return above(label, points(lead), 0, "points", published=20 - 5)


def _within_bound(label: str, error: Estimate) -> tuple[Observation, float]:
    return within(label, points(error), -_BOUND_POINTS, _BOUND_POINTS, "points"), abs(error.mean)


def _predictor(evidence: Evidence) -> Predictor:
    evidence.use(*evidence.points("prediction"))
    return Predictor(evidence.result.part("prediction").records, evidence.confidence)


def kind_does_not_matter(evidence: Evidence) -> Observation:
    pairs = _trials(evidence, "prediction", "pair")
    predictor = _predictor(evidence)
    if predictor.profiles.unit != REFERENCES:
        raise LackingError("comparing competitors at one reference rate takes perf counters")

    def against_synthetic(case: Case) -> tuple[Observation, float]:
        own = [trial for trial in pairs if observed.flow_cases(trial)[0] == case]
        rate = fmean(trial.number(f"competing_{REFERENCES}") or 0 for trial in own)
        drops = (trial.number("flow0_drop_share") for trial in own)
        real = settled(mean_interval(drops, evidence.confidence), "a drop")
        synthetic = predictor.estimate(lambda profiles: profiles.curves[case.target].drop_at(rate))
        return _within_bound(f"{case}, less beside SYN at that rate", minus(real, synthetic))

    cases = {observed.flow_cases(trial)[0] for trial in pairs}
    if not (known := [case for case in sorted(cases) if case.target in predictor.profiles.curves]):
        raise NoDataError("no pair's target has a valid ramp")
    return _weakest(map(against_synthetic, known))


def _errors(evidence: Evidence, experiment: str, role: str) -> Iterator[Observation]:
    trials = _trials(evidence, experiment, role)
    accuracy = Accuracy(_predictor(evidence), trials)
    if not accuracy.outcomes:
        raise NoDataError("no mix has valid profiles of all its workloads")
    worst = _weakest(_within_bound(f"error for {o.case}", o.error) for o in accuracy.outcomes)
    hidden = accuracy.why_hidden()
    if hidden:
        yield Observation("", "inconclusive", condition=hidden.replace(HIDDEN, HIDDEN.lower()))
    if not accuracy.is_blind:
        yield worst


def pair_errors(evidence: Evidence) -> Iterator[Observation]:
    return _errors(evidence, "prediction", "pair")


def mixed_errors(evidence: Evidence) -> Iterator[Observation]:
    return _errors(evidence, "mixed-workload", "mix")


def _over_profiled(evidence: Evidence, state: str) -> tuple[str, Estimate]:
    trials = _trials(evidence, "throttling", "pair")
    unit = throttling_unit(trials)
    rates = ([t.number(f"{s}_{unit}") or 0 for s in (state, "profiled")] for t in trials)
    ratio = paired_ratio(((rate, profiled) for rate, profiled in rates), evidence.confidence)
    return "references" if unit == REFERENCES else "reads", settled(ratio, f"{state} rate")


def throttling_holds(evidence: Evidence) -> Iterator[Observation]:
    what, ratio = _over_profiled(evidence, "throttled")
    yield below(f"throttled {what} over profiled", ratio, _HELD, "%", 1)


def _why_nothing_to_throttle(evidence: Evidence) -> str | None:
    _, free = _over_profiled(evidence, "unthrottled")
    return None if free.mean > _HELD else "the free flow kept to its profiled rate too"


TURNS_HARSHER = Precondition("free, the flow exceeds its profiled rate", _why_nothing_to_throttle)


def _why_placed_flows_are_alone(evidence: Evidence) -> str | None:
    """Where flows do not slow each other, any two placements are alike."""
    drops = [
        evidence.mean(point, "mean_drop_share").mean for point in evidence.points("placements")
    ]
    why = f"the flows drop by only {digits(100 * fmean(drops), 2)} points over all placements"
    return why if 100 * fmean(drops) <= _PLACEMENT_POINTS else None


PLACED_FLOWS_CONTEND = Precondition(
    f"over all placements, the flows drop by more than {_PLACEMENT_POINTS} points",
    _why_placed_flows_are_alone,
)


def placement_matters_little(evidence: Evidence) -> Observation:
    def gap(first: int, second: int) -> tuple[Observation, float]:
        found = points(evidence.difference(placed[first], placed[second], "mean_drop_share"))
        label = f"{placed[first].parameters['mix']} less {placed[second].parameters['mix']}"
        return within(label, found, -_PLACEMENT_POINTS, _PLACEMENT_POINTS, "points"), abs(
            found.mean
        )

    placed = evidence.points("placements")
    if len(placed) < 2:
        raise NoDataError("only one placement has a valid trial")
    return _weakest(itertools.starmap(gap, itertools.combinations(range(len(placed)), 2)))
