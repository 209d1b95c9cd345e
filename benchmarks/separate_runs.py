"""What `compare` and the intervals conclude from separate runs of one set-up, and of changed ones.

The long-run value of a figure is its estimate from all the identical runs together.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pollbench
from benchmarks import Figure
from benchmarks._shares import change, share_figure
from pollbench.analysis.compare import compare
from pollbench.analysis.statistics.points import Repeats, trial_points
from pollbench.analysis.store.histogram import Histogram
from pollbench.analysis.store.latencies import percent_of
from pollbench.testbed.lab import Lab
from pollbench.testbed.trials.plan import Plan

IDENTICAL_RUNS, CHANGED_RUNS, HISTORY_RUNS = 16, 2, 8
_COVERED = (
    "cpu_cores",
    "loss_ratio",
    *(f"latency_{name}_us" for name in ("mean", "p50", "p90", "p99", "p999")),
)
# By the figure that it changes: Metronome's vacation, and what the change is meant to be.
_PLANTED = {
    "latency_p50_us": ("230us", "50 % more median latency"),
    "cpu_cores": ("27us", "threefold CPU"),
}


class Ordinary(pollbench.Scenario):
    """Three policies under a light load, and under one at which a stall costs frames."""

    defaults = {
        "policy": ["busy", "metronome", "auto"],
        "vacation": "150us",
        "rate": ["100kpps", "1Mpps"],
        "duration": "300ms",
        "warmup": "50ms",
        "drain": "50ms",
        "repeats": 6,
    }

    def plan(self, lab: Lab, given: Mapping[str, object]) -> Plan:
        plan = super().plan(lab, given)
        points = (p.replace(ring_size=2048) if p["rate"] == "1Mpps" else p for p in plan.points)
        return replace(plan, points=tuple(points))


def _long_run(starts: Sequence[Repeats], results: Sequence[pollbench.Result], column: str) -> float:
    """`starts` is one point, from each of the results."""
    rows = [row | {"repeat": n} for n, row in enumerate(r for point in starts for r in point.rows)]
    percent = percent_of(column, rows[0])
    if percent is None or percent == 50:
        figure = Repeats({}, rows).figure(column)
        assert figure
        return figure.value
    merged = Histogram.merged(
        result.details(int(str(row["trial"]))).histograms["latency"]
        for point, result in zip(starts, results, strict=True)
        for row in point.rows
    )
    return (merged.percentile_ns(percent) or 0) / 1e3


def _coverage(results: Sequence[pollbench.Result]) -> Iterator[Figure]:
    by_point = list(zip(*map(trial_points, results), strict=True))
    for column in _COVERED:
        covered: Counter[bool] = Counter()
        for starts in by_point:
            truth = _long_run(starts, results, column)
            for found in filter(None, (point.estimate(column) for point in starts)):
                covered[
                    found.high is not None and not (found.above(truth) or found.below(truth))
                ] += 1
        name = f"95 % intervals of `{column}` that cover the long-run value"
        yield share_figure(name, covered[True], covered.total(), least=0.93)


def _false_alarms(results: Sequence[pollbench.Result]) -> Iterator[Figure]:
    pairs = list(itertools.permutations(results, 2))
    alarms = sum(bool(compare(base, new).having("regressed")) for base, new in pairs)
    name = "Pairs of identical runs with a false regression"
    yield share_figure(name, alarms, len(pairs), most=0.05)
    history = results[:HISTORY_RUNS]
    pairs = list(itertools.permutations(results[HISTORY_RUNS:], 2))
    alarms = sum(bool(compare(*pair, history=history).having("regressed")) for pair in pairs)
    yield share_figure(f"The same with a history of {len(history)}", alarms, len(pairs), most=0.05)


def _found(
    metric: str, bases: Sequence[pollbench.Result], changed: Sequence[pollbench.Result]
) -> Figure:
    changes = [
        next(
            found
            for found in compare(base, new, ignore=["vacation"]).changes
            if found.metric == metric and "metronome, 100kpps" in found.point
        )
        for base, new in itertools.product(bases, changed)
    ]
    real = change([found.new / found.base for found in changes])
    hits = sum(found.verdict == "regressed" for found in changes)
    name = f"Pairs in which {_PLANTED[metric][1]} is found (it was {real})"
    return share_figure(name, hits, len(changes), least=0.9)


def measure(folder: Path) -> Iterator[Figure]:
    identical = [
        pollbench.run(Ordinary, out=folder / f"same-{n}", seed=100 * n)
        for n in range(IDENTICAL_RUNS)
    ]
    changed = {
        metric: [
            pollbench.run(Ordinary, out=folder / f"{metric}-{n}", vacation=vacation, seed=100 * n)
            for n in range(CHANGED_RUNS)
        ]
        for metric, (vacation, _) in _PLANTED.items()
    }
    yield from _coverage(identical)
    yield from _false_alarms(identical)
    yield from (_found(metric, identical, results) for metric, results in changed.items())
