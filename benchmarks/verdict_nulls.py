"""How often each kind of check of a claim finds an effect between arms that are the same.

The trials are real, and are judged as a study would: at each look, until there is a verdict. The
arms of a repeat are alike, so each judgement deals them anew; the judgements share their trials.
"""

import copy
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pollbench
from benchmarks import Figure
from benchmarks._shares import share_figure
from pollbench.analysis.findings.claims import Observation, PaperClaim, above, judge, within
from pollbench.analysis.findings.evidence import Evidence
from pollbench.analysis.result import Result
from pollbench.analysis.store.records import Findings, Trial
from pollbench.scenarios.framework.experiment import Experiment, Sliced
from pollbench.scenarios.framework.study import Paper, Study
from pollbench.scenarios.papers.contention import checks, observed
from pollbench.scenarios.papers.contention.experiments import Entry, Flows
from pollbench.testbed.parameters.kinds import Count
from pollbench.testbed.parameters.point import Param, Point

_ARMS, _LOOKS = range(6), (3, 9, 27)
_ARM = Param("arm", Count(0, len(_ARMS)), None, "changes nothing, but restarts the DUT", "dut")
_SAME = {"arm": _ARMS, "duration": "200ms", "warmup": "50ms", "repeats": _LOOKS[-1]}
_METRONOME = {**_SAME, "policy": "metronome", "vacation": "10us", "long_timeout": "500us"}
_JUDGEMENTS = 600
_DROP_ARMS, _DROP_LOOKS = 5, _LOOKS[:2]


class Whole(Experiment):
    name = "whole"
    parameters = (_ARM,)
    defaults = {**_METRONOME, "rate": "2Mpps"}


class Saturated(Sliced):
    name = "saturated"
    parameters = (_ARM, *Sliced.parameters)
    defaults = {**_SAME, "link": "replay", "duration": "100ms"}


class Lossy(Saturated):
    name = "lossy"
    defaults = {**_METRONOME, "rate": "3.72Mpps", "ring_size": 256, "drain": "50ms"}


class Drops(Flows):
    """Its arms are consecutive starts of one pair of flows."""

    name = "drops"

    def entries(self, base: Point, cores: int) -> Sequence[Entry]:
        return [("pair", "MON/RE")]

    def conclude(self, result: Result) -> Findings:
        return Findings()


class Nulls(Study):
    papers = (Paper("Nulls", "", (Whole, Saturated, Lossy, Drops), ()),)


def _compare(kind: str, name: str, column: str, evidence: Evidence) -> Observation:
    first, second = (evidence.point(name, arm=arm) for arm in (0, 1))
    if kind == "difference":
        return above(kind, evidence.difference(first, second, column), 0)
    ratio = evidence.ratio(first, second, column)
    return above(kind, ratio, 1) if kind == "ratio" else within(kind, ratio, 0.95, 1.05)


def _order(evidence: Evidence) -> Observation:
    drops: list[observed.ByRepeat] = [{} for _ in range(_DROP_ARMS)]
    for trial in evidence.result.records:
        if (drop := trial.number("flow0_drop_share")) is not None and trial.valid:
            drops[int(str(trial.point["arm"]))][trial.repeat] = drop
    return checks.leads(evidence, {str(n): (drops[0], drops[n]) for n in range(1, _DROP_ARMS)})


def _verdicts(
    result: Result,
    rounds: Sequence[Sequence[Trial]],
    check: Callable[[Evidence], Observation],
    looks: Sequence[int],
    arms: int = 2,
) -> list[str]:
    claim, seen = PaperClaim(says="", published="", rule="", checks=(check,)), copy.copy(result)
    dealer, found = random.Random(1), list[str]()
    for _ in range(_JUDGEMENTS):
        start = dealer.randrange(len(rounds))
        dealt = [
            replace(trial, repeat=repeat, point=trial.point | {"arm": arm})
            for repeat, own in enumerate([*rounds[start:], *rounds[:start]])
            for arm, trial in enumerate(dealer.sample(own, min(arms, len(own))))
        ]
        for repeats in looks:
            seen.records = [trial for trial in dealt if trial.repeat < repeats]
            if (verdict := judge(claim, Evidence(seen)).verdict) != "inconclusive":
                break
        found.append(verdict)
    return found


def _figure(name: str, verdicts: Sequence[str], effects: Sequence[str]) -> Figure:
    return share_figure(name, sum(v in effects for v in verdicts), len(verdicts), most=0.05)


def judge_nulls(result: Result, drops: Result) -> Iterator[Figure]:
    for kind, experiment, column in (
        ("ratio", Whole, "cpu_cores"),
        ("ratio", Whole, "latency_p50_us"),
        ("ratio", Whole, "latency_trimmed_mean_us"),
        ("ratio", Saturated, "rx_pps"),
        ("difference", Whole, "cpu_cores"),
        ("difference", Whole, "latency_p50_us"),
        ("difference", Whole, "latency_max_us"),
        ("difference", Lossy, "loss_ratio"),
        ("sameness", Saturated, "rx_pps"),
    ):
        own = [trial for trial in result.part(experiment.name).records if trial.valid]
        rounds = [[t for t in own if t.repeat == repeat] for repeat in range(_LOOKS[-1])]
        found = _verdicts(result, rounds, partial(_compare, kind, experiment.name, column), _LOOKS)
        effects = ["fails"] if kind == "sameness" else ["holds", "fails"]
        yield _figure(f"Effects found by a {kind} of {column}", found, effects)
    own = [trial for trial in drops.records if trial.valid]
    rounds = [[t for t in own if t.repeat // _DROP_ARMS == n] for n in range(_DROP_LOOKS[-1])]
    found = _verdicts(drops, rounds, _order, _DROP_LOOKS, _DROP_ARMS)
    yield _figure("Effects found by an order of five drops", found, ["holds", "fails"])


def run_nulls(folder: Path) -> tuple[Result, Result]:
    arms = pollbench.run(Nulls, out=folder / "arms", experiment=["whole", "saturated", "lossy"])
    starts = _DROP_ARMS * _DROP_LOOKS[-1]
    drops = pollbench.run(Nulls, out=folder / "drops", experiment="drops", repeats=starts)
    return arms, drops


def measure(folder: Path) -> Iterator[Figure]:
    yield from judge_nulls(*run_nulls(folder))
