"""Policy auto against the deployed rules and the limit, at nine loads on vhost.

The rules below were fixed before the data. Every setting is in one seeded, interleaved order, a
repeat is a new start, and ratios are paired by repeat. A rival's setting is chosen from the same
trials that it is judged on, which favours the rival. Auto's constants were tuned on a pilot of
these loads, which favours auto.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean

import pollbench
from benchmarks import Figure
from benchmarks._estimates import text
from pollbench.analysis.statistics import points as stored
from pollbench.analysis.views import Row
from pollbench.scenarios.tune import limit
from pollbench.scenarios.tune.policies import MARGIN_CORES
from pollbench.testbed.trials.runner import Run

_LOADS = {"rate": ["10kpps", "100kpps", "1Mpps"], "pattern": ["constant", "poisson", "bursts"]}
_BUDGETS_US = {50: 100, 99: 500}
_MOST_LOSS = 0.001
_DEPLOYED = ("ovs-sleep", "grout", "vpp-adaptive", "l3fwd-power", "dpdk-pmgmt")
_SETTINGS = {
    "policy": ["busy", "auto", *_DEPLOYED, "interrupt", "metronome"],
    "latency_budget": [f"{us}us" for us in _BUDGETS_US.values()],
    "latency_percentile": list(_BUDGETS_US),
    "max_sleep": ["50us", "170us", "420us"],
    "adaptive_irq": ["off", "on"],
    "vacation": ["130us", "170us", "400us"],
    "threads": 1,
}
_KEYS = ("policy", "max_sleep", "adaptive_irq", "vacation")

# A setting's points, by load.
_Setting = Mapping[str, stored.Repeats]


class Rivals(pollbench.Scenario):
    """Each budget with its own percentile, and not with the other's."""

    def run(self, run: Run) -> None:
        wanted = [(None, None), *((p, f"{us}us") for p, us in _BUDGETS_US.items())]
        points = run.plan.points
        run.sweep([p for p in points if (p["latency_percentile"], p["latency_budget"]) in wanted])


def _value(point: stored.Repeats, column: str) -> float:
    figure = point.figure(column)
    return figure.value if figure else float("inf")


def _meets(point: stored.Repeats, percentile: int) -> bool:
    on_time = _value(point, f"latency_p{percentile}_us") <= _BUDGETS_US[percentile]
    return on_time and _value(point, "loss_ratio") < _MOST_LOSS


def _over_loads(setting: _Setting, loads: Sequence[str]) -> stored.Repeats:
    """A repeat that a load lacks, as after a disturbed trial, gets that load's mean."""
    figures = [figure for load in loads if (figure := setting[load].figure("cpu_cores"))]
    repeats = dict.fromkeys(repeat for figure in figures for repeat in figure.by_repeat)
    rows: list[Row] = [
        {"repeat": n, "cpu_cores": fmean(f.by_repeat.get(n, f.value) for f in figures)}
        for n in repeats
    ]
    return stored.Repeats({}, rows)


def _means(
    auto: _Setting, others: Mapping[str, _Setting], loads: Sequence[str], percentile: int
) -> Iterator[Figure]:
    ours = _over_loads(auto, loads)
    for policy in (*_DEPLOYED, "interrupt", "metronome"):
        # Of its settings, those that meet the budget at the most loads; and of those the cheapest.
        met, _, name = min(
            (
                -sum(_meets(setting[load], percentile) for load in loads),
                _value(_over_loads(setting, loads), "cpu_cores"),
                name,
            )
            for name, setting in others.items()
            if name.partition(",")[0] == policy
        )
        theirs = _over_loads(others[name], loads)
        ratio = ours.ratio(theirs, "cpu_cores")
        assert ratio
        target = ("≤ 0.8", ratio.mean <= 0.8) if policy in _DEPLOYED else ("", None)
        yield Figure(
            f"p{percentile}: auto's mean CPU over that of {name}",
            f"{text(ratio)} of {_value(theirs, 'cpu_cores'):.3f} cores; "
            f"it meets {-met} of {len(loads)}",
            *target,
        )


def _objective(points: Sequence[stored.Repeats], percentile: int) -> Iterator[Figure]:
    settings: dict[str, dict[str, stored.Repeats]] = {}
    for point in stored.in_order(points, list(_LOADS)):
        if point.parameters["latency_percentile"] in (None, percentile):
            settings.setdefault(point.label(_KEYS), {})[point.label(_LOADS)] = point
    auto, costs, least = settings.pop("auto"), limit.costs_of(points), {}
    assert costs
    loads = [load for load in auto if _meets(settings["busy"][load], percentile)]
    for load, ours in auto.items():
        shape = limit.load_of([p for p in points if p.label(_LOADS) == load])
        assert shape
        least[load] = limit.least_cores(costs, shape, _BUDGETS_US[percentile] / 1e6, percentile)
        rivals = [each[load] for each in settings.values() if _meets(each[load], percentile)]
        best = min(rivals, key=lambda point: _value(point, "cpu_cores"), default=None)
        extra = ours.difference(best, "cpu_cores") if best else None
        column = f"latency_p{percentile}_us"
        measured = (
            f"{_value(ours, column):.0f} µs (busy {_value(settings['busy'][load], column):.0f}), "
            f"{_value(ours, 'cpu_cores'):.3f} cores, limit {least[load]:.3f}"
        )
        if best and extra:
            measured += f"; {text(extra)} against {best.label(_KEYS)}"
        met = _meets(ours, percentile) and (not extra or extra.mean <= MARGIN_CORES)
        target = f"≤ {_BUDGETS_US[percentile]} µs, ≤ +{MARGIN_CORES} cores"
        yield Figure(f"p{percentile}: {load}", measured, target, met if load in loads else None)
    if not loads:
        return
    yield from _means(auto, settings, loads, percentile)
    cores = _over_loads(auto, loads).estimate("cpu_cores")
    assert cores
    bound = fmean(least[load] for load in loads)
    yield Figure(
        f"p{percentile}: auto's mean CPU over the limit",
        f"{text(cores, 1 / bound)} of {bound:.4f} cores",
        "≤ 1.25",
        cores.mean <= 1.25 * bound,
    )


def judge(result: pollbench.Result) -> Iterator[Figure]:
    points = stored.trial_points(result)
    yield Figure("the costs behind the limit", str(limit.costs_of(points)))
    for percentile in _BUDGETS_US:
        yield from _objective(points, percentile)


def measure(folder: Path) -> Iterator[Figure]:
    timing = {"duration": "600ms", "warmup": "100ms", "repeats": 5}
    yield from judge(
        pollbench.run(Rivals, out=folder, link="vhost", **_LOADS, **_SETTINGS, **timing)
    )
