"""Section 5.3: how the load estimate, the short timeout and CPU follow a changing rate."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import pairwise
from statistics import StatisticsError, correlation, fmean
from typing import TYPE_CHECKING

from pollbench.analysis.errors import LabError
from pollbench.analysis.findings.claims import Observation, PaperClaim, above, below
from pollbench.analysis.findings.evidence import Evidence
from pollbench.analysis.statistics.stats import Estimate
from pollbench.analysis.store.records import Readings, Series
from pollbench.analysis.views import SeriesPlot, View
from pollbench.scenarios.framework.experiment import Keys
from pollbench.scenarios.papers.fairness import within_capacity
from pollbench.scenarios.papers.metronome import judging
from pollbench.scenarios.papers.metronome.base import Forwarding
from pollbench.testbed.agent import cputime
from pollbench.testbed.hosts.host import Host
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.trials.bench import Bench

if TYPE_CHECKING:
    from pollbench.analysis.result import Result

# The paper's generator changes its rate 30 times.
_STEPS = 30
# Each column of the series `ramp`, and the stored series that it is averaged from.
_SOURCES = {
    "offered_pps": "traffic",
    "rho": "metronome_q0",
    "short_sleep_us": "metronome_q0",
    "cpu_cores": "cpu",
}
_TRACKING = {"rho": "rho_correlation", "short_sleep_us": "short_sleep_correlation"}
_LEAST_CORRELATION = 0.7
_IDLE_CORES, _PEAK_CORES = 0.2, 0.6


class _CpuTrace:
    """A meter of the DUT's CPU use over time."""

    def __init__(self, host: Host, group_id: int, interval_s: float) -> None:
        self._host, self._group_id, self._interval_s = host, group_id, interval_s
        self._samples: list[tuple[float, float]] = []
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._keep_sampling, daemon=True)

    def _sample(self) -> None:
        at_s, used_s = self._host.call(cputime.sample, self._group_id)
        self._samples.append((at_s, sum(used_s.values())))

    def _keep_sampling(self) -> None:
        # The trial's own calls report a host that has gone.
        with suppress(LabError):
            while not self._done.wait(self._interval_s):
                self._sample()

    def mark(self) -> None:
        self._sample()
        self._thread.start()

    def close(self) -> None:
        self._done.set()

    def stop(self) -> None:
        self.close()
        self._thread.join()

    def read(self) -> Readings:
        spans, start_s = list(pairwise(self._samples)), self._samples[0][0]
        trace: Series = {
            "t_s": [(a[0] + b[0]) / 2 - start_s for a, b in spans],
            "cpu_cores": [(b[1] - a[1]) / (b[0] - a[0]) for a, b in spans],
        }
        return Readings(series={"cpu": trace})


def _step_means(series: Series, column: str, duration_s: float) -> list[float | None]:
    steps: list[list[float]] = [[] for _ in range(_STEPS)]
    for t_s, value in zip(series.get("t_s", ()), series.get(column, ()), strict=False):
        if t_s is not None and value is not None and t_s < duration_s:
            steps[int(t_s / duration_s * _STEPS)].append(value)
    return [fmean(step) if step else None for step in steps]


def _correlation(ramp: Series, column: str) -> float | None:
    both = zip(ramp["offered_pps"], ramp[column], strict=True)
    pairs = [(pps, value) for pps, value in both if pps is not None and value is not None]
    if len(pairs) < _STEPS / 2:
        return None
    try:
        return correlation([pps for pps, _ in pairs], [value for _, value in pairs])
    except StatisticsError:
        # What never changes follows nothing.
        return 0


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def add_ramp_columns(readings: Readings, duration_s: float) -> None:
    ramp: Series = {"t_s": [(step + 0.5) * duration_s / _STEPS for step in range(_STEPS)]}
    for column, source in _SOURCES.items():
        ramp[column] = _step_means(readings.series.get(source, {}), column, duration_s)
    readings.series["ramp"] = ramp
    why = "the generator or the DUT gave too few readings over time"
    for column, name in _TRACKING.items():
        readings.set(name, _correlation(ramp, column), why)
    cpu, middle = ramp["cpu_cores"], _STEPS // 2
    ends, peak = _mean([cpu[0], cpu[-1]]), _mean(cpu[middle - 1 : middle + 1])
    readings.set("ends_cpu_cores", ends, why)
    readings.set("peak_cpu_cores", peak, why)
    readings.set("cpu_rise_cores", None if ends is None or peak is None else peak - ends, why)


class Ramp(Forwarding):
    """The load estimate, the short timeout and CPU over time, as the rate rises and falls."""

    name = "ramp"
    columns = (*_TRACKING.values(), "ends_cpu_cores", "peak_cpu_cores", "loss_ratio")
    published_pps = 14e6

    def variations(self, lab: Lab) -> Sequence[Keys]:
        return [{"pattern": "ramp", "duration": self.scale.pick("60s", "3s")}]

    def trial(self, bench: Bench, point: Point, seed: int) -> Readings:
        duration_s = point.seconds("duration")
        with bench.blaming_the_dut_first():
            group_id = bench.set_up(point).dut.process.pid
        with closing(_CpuTrace(bench.rig.dut, group_id, duration_s / _STEPS / 2)) as trace:
            readings = bench.measure(point, seed, own_meters=[trace])
        add_ramp_columns(readings, duration_s)
        return readings

    def views(self, result: "Result") -> Iterator[View]:
        cores = {0.0: _IDLE_CORES, 0.5: _PEAK_CORES, 1: _IDLE_CORES}
        window_s = judging.recorded(result, "window_s")
        yield SeriesPlot(
            name=self.name,
            title="Metronome on a ramp",
            by=["policy"],
            panels=[("ramp", column) for column in _SOURCES],
            references=[judging.published("published", "cpu_cores", cores, window_s)],
            note=f"Means over {_STEPS} steps. The rate changes smoothly, and the paper's in steps.",
        )


def _possible(found: Estimate) -> Estimate:
    """Student's interval can reach past what a correlation can be."""
    if found.low is None or found.high is None:
        return found
    return replace(found, low=max(found.low, -1), high=min(found.high, 1))


def _follows_the_load(evidence: Evidence) -> Iterator[Observation]:
    point = evidence.point(Ramp.name)
    rho, timeout = (_possible(evidence.mean(point, column)) for column in _TRACKING.values())
    yield above("correlation of rho with the rate", rho, _LEAST_CORRELATION)
    yield below("of the short timeout", timeout, -_LEAST_CORRELATION)
    rise = evidence.mean(point, "cpu_rise_cores")
    yield above("CPU at the peak less at the ends", rise, 0, "cores", _PEAK_CORES - _IDLE_CORES)


EXPERIMENTS = (Ramp,)
CLAIMS = (
    PaperClaim(
        says="On a ramp, the load estimate, the short timeout and CPU follow the rate",
        published="CPU goes from about 20 % to 60 % of a core, at 14 Mpps",
        rule=f"Over {_STEPS} steps of each ramp, the correlation of the rate with the load "
        "estimate is above 0.7, and with the short timeout below -0.7. CPU is higher in the two "
        "middle steps than in the first and the last.",
        checks=(_follows_the_load,),
        preconditions=(within_capacity(Ramp.name),),
        figure=Ramp.name,
    ),
)
