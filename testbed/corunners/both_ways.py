"""One trial of what a DUT and a co-runner do to each other."""

from pollbench.analysis.store.records import Readings
from pollbench.testbed.corunners.probe import has_corunner, running, why_untimed
from pollbench.testbed.hosts.process import TrialError
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.trials.bench import Bench

_ALONE_DEADLINE_S = 3600
# Unless corunner_limit is given, a co-runner gets this many times as long as it took alone.
_PATIENCE = 5


def _time_alone_s(bench: Bench, point: Point) -> float:
    bench.close()
    # The DUT's nice level aside, the host is set as it is for the trial.
    with bench.watching(point.replace(corunner=None, nice=None)), running(bench.rig, point) as run:
        elapsed_s = run.finish(_ALONE_DEADLINE_S)
        if elapsed_s is None:
            raise TrialError(f"the co-runner alone did not finish within {_ALONE_DEADLINE_S} s")
        if fault := run.fault():
            raise TrialError(f"with no DUT running, {fault}")
    return elapsed_s


def measure_both_ways(bench: Bench, point: Point, seed: int) -> Readings:
    """Time the co-runner alone, then beside the DUT under load."""
    if not has_corunner(point) or why_untimed(point.replace(corunner_limit="1s")):
        return bench.measure(point, seed)
    alone_s = _time_alone_s(bench, point)
    limit = point["corunner_limit"] or f"{1 + round(_PATIENCE * alone_s)}s"
    readings = bench.measure(point.replace(corunner_limit=limit), seed)
    readings.values["corunner_alone_s"] = alone_s
    shared_s = readings.number("corunner_time_s")
    why_absent = readings.absent.get("corunner_time_s", "the co-runner failed")
    readings.set("corunner_slowdown", shared_s and shared_s / alone_s, why_absent)
    if stopped_s := readings.number("corunner_stopped_after_s"):
        readings.values["corunner_slowdown_at_least"] = stopped_s / alone_s
    return readings
