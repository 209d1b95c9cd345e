"""The weighted efficiency of Pignataro et al., "Characterization and Benchmarking Methodology for
Power in Networking Devices", which ETSI ES 203 539 also uses.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from pollbench.analysis.columns import describe
from pollbench.analysis.errors import InputError
from pollbench.analysis.statistics.points import distinguishing, parameter_keys, table_points
from pollbench.analysis.store.disturbance import disturbance
from pollbench.analysis.store.records import Findings, Trial
from pollbench.analysis.views import Plot, Row, Table, View
from pollbench.scenarios.framework.base import Scenario
from pollbench.testbed import eal
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.kinds import Time
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.search import throughput
from pollbench.testbed.search.loads import SearchError, at_rate
from pollbench.testbed.trials.plan import Plan, validate

if TYPE_CHECKING:
    from pollbench.analysis.result import Result
    from pollbench.testbed.trials.runner import Run

# Each with its share of the throughput, its weight and its heading. Idle+ has no weight.
_LOADS = {"full": (1.0, 0.1, "100 %"), "part": (0.3, 0.8, "30 %"), "idle": (0.0, 0.1, "Idle")}
_TRICKLE, _TRICKLE_PPS = "trickle", 1
# What is spent, with the column of its efficiency. The first that the lab has is shown.
_COSTS = {
    "system_watts": "system_bits_per_joule",
    "package_watts": "package_bits_per_joule",
    "cpu_cores": "bits_per_core_second",
}


def _weighted(trials: Mapping[str, Trial], column: str) -> float | None:
    values = {name: trials[name].number(column) for name in _LOADS}
    if None in values.values():
        return None
    return sum(_LOADS[name][1] * (value or 0) for name, value in values.items())


def _efficiencies(trials: Mapping[str, Trial], bits_per_frame: float) -> Row:
    bps = (_weighted(trials, "rx_pps") or 0) * bits_per_frame
    row: Row = {"weighted_bps": bps}
    for cost, efficiency in _COSTS.items():
        row |= {f"{name}_{cost}": trial.number(cost) for name, trial in trials.items()}
        spent = row[f"weighted_{cost}"] = _weighted(trials, cost)
        row[efficiency] = bps / spent if spent else None
    return row


def trickle_point(lab: Lab, point: Point) -> Point:
    """Idle+ wakes every port, so it goes both ways even where the loads go one way."""
    ports = eal.port_count(lab, point)
    if ports > 1:
        # Some DUTs and generators have one direction only.
        with suppress(InputError):
            both_ways = at_rate(point.replace(directions=2), _TRICKLE_PPS * ports)
            validate(lab, both_ways)
            return both_ways
    return at_rate(point, _TRICKLE_PPS * point.integer("directions"))


def _why_cpu_time(result: "Result") -> str:
    # The search's trials may be too short for a sensor that the last one could use.
    last = next(trial for trial in reversed(result.records) if trial.valid)
    reasons = (last.absent.get(cost) for cost in _COSTS if cost != "cpu_cores")
    why = "; ".join(dict.fromkeys(filter(None, reasons))) or "not every load had a reading"
    return f"No power was read, so CPU time stands in for energy ({why})."


def _measure(run: "Run", point: Point, repeat: int) -> Row:
    searched = point.replace(duration=point["search_duration"])
    found = throughput.find_throughput(run, searched, repeat)[-1]
    if not found.lower_pps:
        raise SearchError("it lost frames at every rate")
    loads = {n: at_rate(point, share * found.lower_pps) for n, (share, _, _) in _LOADS.items()}
    loads[_TRICKLE] = trickle_point(run.lab, point)
    trials = {name: run.trial(load, repeat) for name, load in loads.items()}
    for name, trial in trials.items():
        if not trial.valid:
            raise SearchError(f"the load '{name}' has no valid trial: {trial.invalid_reason}")
    searched_row = found.row(run.lab, point, repeat)
    kept = (*point, "repeat", "throughput_pps", "at_least", "limited_by")
    bits_per_frame = float(str(searched_row["throughput_bps"])) / found.lower_pps
    row = {key: searched_row[key] for key in kept} | _efficiencies(trials, bits_per_frame)
    return row | {"disturbed": any(disturbance(t.point, t.values) for t in trials.values())}


class Energy(Scenario):
    """Weighted throughput over weighted power for each policy, with idle and idle+."""

    name = "energy"
    kind = "search"
    needs = "a BMC or RAPL; without one it gives the same for CPU time"
    parameters = (
        *throughput.PARAMS,
        Param("search_duration", Time("10ms", "1h"), "500ms", "length of the search's trials"),
    )
    defaults = {
        "policy": ["busy", "metronome", "auto"],
        "rate": "100%",
        "loss": "0%",
        "width": "5%",
        "duration": "3s",
    }

    def plan(self, lab: Lab, given: Mapping[str, object]) -> Plan:
        plan = super().plan(lab, given)
        for point in plan.points:
            throughput.validate(lab, point)
            if point.seconds("duration") * _TRICKLE_PPS < 1:
                raise InputError("duration: idle+ sends one frame a second", "Give 1s or more.")
        return plan

    def estimate_s(self, plan: Plan) -> Sequence[float]:
        keys = ["search_duration"] * throughput.TRIALS_PER_SEARCH + ["duration"] * (len(_LOADS) + 1)
        return plan.repeats * [
            p.seconds("warmup") + p.seconds(k) for p in plan.points for k in keys
        ]

    def run(self, run: "Run") -> None:
        for point, repeat in run.interleaved():
            try:
                run.results.append(_measure(run, point, repeat))
            except SearchError as error:
                run.failures.append(f"{run.plan.label(point)}: {error}")

    def conclude(self, result: "Result") -> Findings:
        rows = result.findings.results
        points = table_points(rows, parameter_keys(result))
        cost = next((c for c, own in _COSTS.items() if any(row[own] for row in rows)), None)
        if cost is None:
            said = "Neither power nor CPU time was measured." if rows else "No search succeeded."
            return Findings(results=rows, summary=[said])
        keys, efficiency = distinguishing(points) or ["dut"], _COSTS[cost]
        headings = {name: heading for name, (_, _, heading) in _LOADS.items()} | {_TRICKLE: "Idle+"}
        rate = describe("throughput_pps").fitted(p.samples("throughput_pps")[0] for p in points)
        cells: list[Row] = [
            {key: point.shown(key) for key in keys}
            | {
                rate.heading: "≥ " * bool(point.limit("throughput_pps"))
                + rate.cell(point.estimate("throughput_pps"))
            }
            | {
                f"{heading} ({describe(cost).unit})": describe(cost).cell(
                    point.estimate(f"{name}_{cost}")
                )
                for name, heading in headings.items()
            }
            | {describe(efficiency).heading: describe(efficiency).cell(point.estimate(efficiency))}
            for point in points
        ]
        figures = [
            f"{describe(efficiency).resolved_text(own)} ({point.label(keys)})"
            for point in points
            if (own := point.estimate(efficiency))
        ]
        caveats = [_why_cpu_time(result)] if cost == "cpu_cores" else []
        if any(point.limit("throughput_pps") for point in points):
            caveats.append(
                "≥: the DUT was not the limit, so its loads are shares of a rate below its own."
            )
        note = (
            "Throughput and cost are weighted 0.1, 0.8 and 0.1 at 100 %, 30 % and idle. Idle+ is "
            f"one frame a second into each port. The search's trials lasted "
            f"{rows[0]['search_duration']}."
        )
        views: list[View] = [
            Table(
                name="energy",
                title="Efficiency",
                rows=cells,
                note=note,
                caveats=caveats,
                headline=True,
            ),
            Plot(
                name="efficiency",
                title="Weighted efficiency",
                caveats=caveats,
                table="results",
                x=keys[0],
                y=[efficiency],
                style="bars",
            ),
        ]
        return Findings(
            results=rows, summary=[f"Efficiency is {'; '.join(figures)}.", *caveats], views=views
        )
