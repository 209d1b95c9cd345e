"""What a reader must be told before trusting a result's figures."""

import re
from collections.abc import Sequence

from pollbench.analysis.columns import digits
from pollbench.analysis.findings import limits
from pollbench.analysis.findings.port_cautions import port_warnings
from pollbench.analysis.result import Result
from pollbench.analysis.statistics.points import (
    Repeats,
    distinguishing,
    parameter_keys,
    table_points,
    trial_points,
)
from pollbench.analysis.statistics.precision import widest
from pollbench.analysis.store.disturbance import disturbance, disturbance_by_others, taken_cores
from pollbench.analysis.units import parse_ratio
from pollbench.analysis.views import Row

EMULATED = "Measured in emulated guests: timings are unfit for comparison."
_LIMITS_OF_AUTO = {
    "dut_budget_too_tight": "no wait on this host was short enough for it, so auto spun",
    "dut_ring_limits_sleep": "the Rx ring allowed auto less sleep than the budget did; to save "
    "more, raise ring_size or lower peak_rate",
    "dut_slow_wakeups": "waits ended too late for it, so auto had to spin or missed it",
    "dut_host_stalls": "auto could not hold it, since the host stalled the thread even as it spun",
    "dut_overloaded": "auto could not hold it, since more came than the DUT could take",
    "dut_unseen_work_threads": "a thread had work that pace cannot see, so auto used no interrupts",
}


def caveats(*results: Result) -> list[str]:
    """What must stand beside every figure taken from these results."""
    found = [caveat for result in results for caveat in result.manifest.caveats]
    in_guests = any(result.manifest.lab_kind == "guests" for result in results)
    if in_guests and not any("unfit for comparison" in caveat for caveat in found):
        found.insert(0, EMULATED)
    return list(dict.fromkeys(found))


def power_notes(*results: Result) -> list[str]:
    shared = any(
        trial.number(column) is not None
        for result in results
        if result.manifest.lab_kind == "local"
        for trial in result.records
        for column in ("package_watts", "system_watts")
    )
    return ["In a local lab, power includes the generator's."] if shared else []


def _disturbance(result: Result, points: Sequence[Repeats]) -> list[str]:
    def cause(rows: Sequence[Row]) -> str | None:
        worst = max(rows, key=lambda row: max(taken_cores(row, row).values(), default=0))
        return disturbance(worst, worst)

    found = []
    # A search's steps are no repeats, and it sees to the generator's stalls itself.
    if left_out := [row for point in points for row in point.disturbed if not row.get("phase")]:
        found.append(
            f"{result.folder}: {len(left_out)} of {len(result.records)} trials were disturbed, and "
            f"are left out of the figures. In the worst, {cause(left_out)}."
        )
    used = [
        row
        for point in points
        for row in (*point.rows, *(row for row in point.disturbed if row.get("phase")))
        if disturbance_by_others(row)
        or (row["disturbed"] and row["loss_ratio"] and not row.get("phase"))
    ]
    if used:
        found.append(
            f"{result.folder}: {len(used)} of {len(result.records)} trials were disturbed and had "
            f"to be used, so their figures are not the DUT's own. In the worst, {cause(used)}. "
            "Run again on a quiet host."
        )
    return found


def _precision(result: Result, points: Sequence[Repeats]) -> list[str]:
    (asked,) = result.manifest.settings.get("precision", [None])[:1] or [None]
    if asked is None or result.manifest.kind == "versus":
        return []
    searches = [row for row in result.findings.results if row.get("throughput_pps")]
    if searches:
        points = table_points(searches, parameter_keys(result))
    repeated = [point for point in points if point.parameters.get("stage") != "search"]
    worst = widest(repeated)
    if worst is None or worst.share <= parse_ratio(str(asked)):
        return []
    reach = f"reaches {digits(100 * worst.share, 2)} %" if worst.share < 1e3 else "is open"
    where = worst.point.label(distinguishing(repeated))
    return [
        f"{result.folder}: the precision of {asked} was not reached within time_limit. The widest "
        f"interval, of {worst.column}{f' at {where}' if where else ''}, {reach}."
    ]


def _limits_of_auto(result: Result) -> list[str]:
    found = []
    for column, consequence in _LIMITS_OF_AUTO.items():
        limited = [
            trial
            for trial in result.records
            # Under rate=max an overload is what was asked for.
            if trial.valid and trial.number(column) and trial.point.get("latency_budget")
            if (column, trial.point["rate"]) != ("dut_overloaded", "max")
        ]
        budgets = dict.fromkeys(str(trial.point["latency_budget"]) for trial in limited)
        if limited:
            trials = f"{len(limited)} trial{'s' * (len(limited) > 1)}"
            found.append(f"In {trials} with a budget of {' or '.join(budgets)}, {consequence}.")
    return found


def _doubts(result: Result) -> list[str]:
    doubted = [t for t in result.records if t.valid and t.values.get("doubts")]
    # One sentence for each kind of contradiction, whatever its figures.
    kinds: dict[str, list[str]] = {}
    for doubt in (doubt for t in doubted for doubt in str(t.values["doubts"]).split("; ")):
        kinds.setdefault(re.sub(r"[\d.,]+", "", doubt), []).append(doubt)
    return [
        f"In {len(alike)} of {len(result.records)} trials, readings disagree: {alike[0]}."
        for alike in kinds.values()
    ]


def warnings(result: Result) -> list[str]:
    """What went wrong with the folder or during the run."""
    points = trial_points(result)
    return [
        *result.warnings,
        *_disturbance(result, points),
        *_precision(result, points),
        *_doubts(result),
        *_limits_of_auto(result),
        *port_warnings(result),
        *limits.warnings(result),
    ]
