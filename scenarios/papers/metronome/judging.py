"""What the checks and the figures of several claims have in common."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from pollbench.analysis.findings.claims import Check, Observation, Precondition, below
from pollbench.analysis.findings.evidence import Evidence, LackingError, NoDataError
from pollbench.analysis.statistics.points import Repeats, order
from pollbench.analysis.statistics.stats import Estimate
from pollbench.analysis.views import Curve, Value
from pollbench.scenarios.papers.metronome.base import RING_SLOTS

if TYPE_CHECKING:
    from pollbench.analysis.result import Result

# An interval cannot show that a loss is zero. This is under the paper's own 0.118 % at 20 us.
NO_LOSS = 0.001
PLACED = "Published values are placed at the settings that stand for the paper's."


def asked(result: "Result", key: str) -> list[Value]:
    """A key's values, ascending. One without a valid trial is kept: no other stands in for it."""
    return sorted({trial.point.get(key) for trial in result.records} - {None}, key=order)


def values(evidence: Evidence, experiment: str, key: str) -> list[Value]:
    evidence.points(experiment)
    if found := asked(evidence.result.part(experiment), key):
        return found
    raise NoDataError(f"{experiment} ran with no {key}")


def rates(evidence: Evidence, experiment: str) -> list[Value]:
    """Those that are set and above zero, ascending."""
    if found := [r for r in values(evidence, experiment, "rate") if r not in ("0", "max")]:
        return found
    raise NoDataError(f"{experiment} ran at no set rate")


def rise(evidence: Evidence, experiment: str, key: str, column: str) -> tuple[str, Estimate]:
    """The key's span in words, and by how much a column rises over it at the top rate."""
    swept, rate = values(evidence, experiment, key), rates(evidence, experiment)[-1]
    if len(swept) < 2:
        raise NoDataError(f"{experiment} ran with one value of {key}")
    low, high = (evidence.point(experiment, rate=rate, **{key: swept[end]}) for end in (0, -1))
    return f"from {key}={swept[0]} to {swept[-1]}", evidence.difference(high, low, column)


def over_busy(evidence: Evidence, experiment: str, column: str, **wanted: Value) -> Estimate:
    ours, busy = (evidence.point(experiment, policy=p, **wanted) for p in ("metronome", "busy"))
    return evidence.ratio(ours, busy, column)


def lossless(evidence: Evidence, label: str, point: Repeats) -> Observation:
    """A deeper ring than the paper's would hide the loss that is in question."""
    found = below(label, evidence.mean(point, "loss_ratio"), NO_LOSS, "%")
    if (slots := int(str(point.parameters["ring_size"]))) <= RING_SLOTS:
        return found
    why = f"{label} is {found.value}, but on {slots} slots where the paper has {RING_SLOTS}"
    return Observation("", "not-measurable", condition=why)


Conditions = Callable[[Evidence], Iterator[Observation]]


def _cpu_shortage(evidence: Evidence, experiment: str) -> str | None:
    threads = int(str(values(evidence, experiment, "threads")[-1]))
    cpus = len(evidence.result.manifest.lab[0]["dut"]["cores"])
    shortage = f"{threads} threads need a CPU each, and the DUT has {cpus}"
    return shortage if threads > cpus else None


def a_cpu_each(experiment: str) -> Precondition:
    return Precondition("each thread has a CPU", partial(_cpu_shortage, experiment=experiment))


def on_own_cpus(experiment: str, conditions: Conditions) -> Check:
    """Threads that share a CPU fall into step, so they say nothing of how the paper's race."""

    def check(evidence: Evidence) -> Iterator[Observation]:
        if shortage := _cpu_shortage(evidence, experiment):
            raise LackingError(shortage)
        return conditions(evidence)

    return check


def on_shared_cpus(experiment: str, conditions: Conditions) -> Check:
    """What `on_own_cpus` sets aside, to be quoted outside the verdict."""

    def check(evidence: Evidence) -> Iterator[Observation]:
        for found in conditions(evidence) if _cpu_shortage(evidence, experiment) else ():
            yield replace(found, label=f"{found.label} (shared CPUs)")

    return check


def recorded(result: "Result", column: str) -> float:
    """`time_factor` or `full_rate_pps`, which all of an experiment's valid trials share."""
    return next(value for trial in result.records if (value := trial.number(column)) is not None)


def published(label: str, column: str, points: Mapping[float, float], x_factor: float = 1) -> Curve:
    return Curve(
        label=label,
        x=[x * x_factor for x in points],
        y=list(points.values()),
        source="published",
        column=column,
    )


def published_bars(label: str, column: str, bars: Mapping[str, float]) -> Curve:
    marks = list(bars.values())
    return Curve(label=label, x=[], y=marks, names=list(bars), source="published", column=column)
