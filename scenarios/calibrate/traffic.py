"""The limits that take traffic, through the least that a DUT can do."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from statistics import median
from typing import TYPE_CHECKING

from pollbench.analysis.columns import interval_columns
from pollbench.analysis.errors import InputError
from pollbench.analysis.findings.calibration import clock_of
from pollbench.analysis.statistics.points import Repeats, group
from pollbench.analysis.store.disturbance import disturbance_by_others
from pollbench.analysis.store.records import Trial
from pollbench.analysis.views import Row
from pollbench.scenarios.framework.experiment import Experiment, Keys
from pollbench.scenarios.framework.scale import Scale
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.search.loads import Loads, SearchError, at_rate
from pollbench.testbed.search.throughput import line_rate_pps
from pollbench.testbed.trials.plan import Plan

if TYPE_CHECKING:
    from pollbench.testbed.trials.runner import Run

_LEAST_WORK = {"policy": "busy", "nf": "l2", "duration": "500ms", "warmup": "100ms", "repeats": 3}
_LOWEST_PPS = 100
_FULL_SHARE = 0.99
# Of the rate that comes back under saturation.
_HEAVY_SHARE = 0.9


def _of_the_lab(lab: Lab, light_rate: str) -> dict[str, object]:
    if lab.emulated:
        return {"rate": "50pps", "duration": "2s", "drain": "10s", "repeats": 1, "retries": 10}
    # The two that a run picks from by itself.
    return {"rate": light_rate} | ({} if lab.cabled else {"link": ["memif", "vhost"]})


def _need_our_forwarder(lab: Lab) -> None:
    if lab.dut.external or lab.dut.driver == "kernel":
        raise InputError("it takes our forwarder on the DUT's ports")


def _measured(
    run: "Run", points: Sequence[Point], attempt: Callable[[Point, int], Trial] | None = None
) -> Iterator[tuple[Point, Repeats]]:
    trials: dict[Point, list[Trial]] = {point: [] for point in points}
    for point, repeat in run.interleaved(points):
        trials[point].append((attempt or run.trial)(point, repeat))
    for point, own in trials.items():
        # By no key, since an attempt may have had to lower the rate.
        rows = (row for p in run.points_of(own) for row in (*p.rows, *p.disturbed, *p.invalid))
        yield point, group(rows, keys=())[0]


def _figures(found: Repeats, **columns: str) -> Row:
    """Each column under a name of its own, or why there is none."""
    if not found.rows:
        reason = f"no trial was valid: {found.invalid[-1]['invalid_reason']}"
        return {"status": "stopped", "reason": reason}
    # The generator's own stalls are among the lab's limits. Other programs' work is not.
    disturbed = any(map(disturbance_by_others, found.rows))
    row: Row = {"n": len(found.rows), "disturbed": disturbed}
    for name, column in columns.items():
        if not (estimate := found.estimate(column)):
            return {"status": "skipped", "reason": f"the trials have no {column}"}
        row |= interval_columns(name, estimate)
    return row


def _add(run: "Run", point: Point, keys: Sequence[str], row: Row, *, needed: bool = True) -> None:
    run.results.append({key: point.get(key) for key in keys} | row)
    if needed and row.get("status") == "stopped":
        run.failures.append(f"{run.plan.label(point)}: {row['reason']}")


def _at_its_top(run: "Run", point: Point, repeat: int) -> Trial:
    """A generator that cannot take back all that it sends is paced down until it can."""
    saturated = run.trial(point, repeat)
    if not saturated.valid and (sent_pps := saturated.number("offered_pps")):
        loads = Loads(run, repeat)
        ceiling_pps = int(min(sent_pps, line_rate_pps(run.lab, point)))
        with suppress(SearchError):
            return loads.under_ceiling(_LOWEST_PPS, ceiling_pps, lambda r: loads.trial(point, r))[0]
    return saturated


class TopRate(Experiment):
    """The most that the generator sends in a valid trial."""

    name = "top-rate"
    defaults = _LEAST_WORK
    optional = ("link", "directions")

    def settings(self, lab: Lab, scale: Scale) -> Keys:
        keys = _of_the_lab(lab, "max") | {"rate": "max", "size": [64, 1518]}
        if lab.dut.driver == "kernel":
            return keys | {"dut": "socket"}
        return keys | {"directions": [1, 2] if len(lab.dut.ports) > 1 else 1}

    def run(self, run: "Run") -> None:
        for point, found in _measured(run, run.plan.points, lambda p, r: _at_its_top(run, p, r)):
            row = _figures(found, top_rate_pps="offered_pps")
            if top_pps := row.get("top_rate_pps"):
                full_pps = _FULL_SHARE * line_rate_pps(run.lab, point)
                row["fills_link"] = float(top_pps) >= full_pps if run.lab.cabled else None
            _add(run, point, ("generator", "link", "generator_queues", "directions", "size"), row)


class LatencyFloor(Experiment):
    """The round trip through the plainest forwarder, at a light and at a heavy load."""

    name = "latency-floor"
    defaults = {**_LEAST_WORK, "tx_batch": "direct"}
    optional = ("link",)

    def settings(self, lab: Lab, scale: Scale) -> Keys:
        _need_our_forwarder(lab)
        return _of_the_lab(lab, "10kpps")

    def estimate_s(self, plan: Plan) -> Sequence[float]:
        return 3 * plan.sweep_s()

    def _heavy(self, run: "Run") -> list[Point]:
        """There, the generator's own queues are a part of every latency."""
        heavy = []
        saturating = [point.replace(rate="max") for point in run.plan.points]
        for point, found in _measured(run, saturating, lambda p, r: _at_its_top(run, p, r)):
            most_pps = min(median(found.samples("rx_pps") or [0]), line_rate_pps(run.lab, point))
            heavy += [at_rate(point, _HEAVY_SHARE * most_pps)] * (most_pps > _LOWEST_PPS)
        return heavy

    def run(self, run: "Run") -> None:
        for points in (run.plan.points, self._heavy(run)):
            for point, found in _measured(run, points):
                row = _figures(found, floor_p50_us="latency_p50_us", floor_p99_us="latency_p99_us")
                row["rate_pps"] = point.pps(run.lab.line_rate_bps)
                row["clock"] = clock_of(found.rows[0]) if found.rows else None
                _add(run, point, ("generator", "link"), row, needed=points is run.plan.points)


class RssSpread(Experiment):
    """How evenly the DUT's NIC deals the test's flows to its queues."""

    name = "rss"
    defaults = _LEAST_WORK

    def settings(self, lab: Lab, scale: Scale) -> Keys:
        if not lab.cabled:
            raise InputError("virtual links have no RSS")
        _need_our_forwarder(lab)
        most = max(4, len(lab.dut.cores))
        queues = [count for count in (2, 4, 8, 16) if count <= most]
        # Every flow must be sent, also at an emulator's rate.
        slow = {"rate": "256pps", "duration": "4s"} if lab.emulated else {}
        return _of_the_lab(lab, "100kpps") | slow | {"queues": queues, "repeats": 1}

    def run(self, run: "Run") -> None:
        for point in run.plan.points:
            try:
                ((_, found),) = _measured(run, [point])
            except InputError as error:
                # Only the port's driver knows how many queues it has.
                run.bench.close()
                _add(run, point, ("queues",), {"status": "skipped", "reason": error.cause})
                continue
            shares = {name: name for name in ("rss_min_share", "rss_max_share")}
            _add(run, point, ("generator", "queues"), _figures(found, **shares))
