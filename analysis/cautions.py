"""What a reader must be told before trusting a result's figures."""

import re
from collections.abc import Sequence
from statistics import fmean

from pollbench.analysis.columns import digits
from pollbench.analysis.records import Trial
from pollbench.analysis.result import Result

_DISTURBING_CORES = 0.2
EMULATED = "Measured in emulated guests: timings are unfit for comparison."
_LIMITS_OF_AUTO = {
    "dut_budget_too_tight": "no wait on this host was short enough for it, so auto spun",
    "dut_ring_limits_sleep": "the Rx ring allowed auto less sleep than the budget did; to save "
    "more, raise ring_size or lower peak_rate",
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


def _taken_cores(trials: Sequence[Trial]) -> float:
    others = fmean(trial.number("other_cpu_cores") or 0 for trial in trials)
    # A sleeping CPU that the hypervisor is slow to wake looks idle, and one such trial is enough to
    # move a mean latency.
    return max(others, *(trial.number("steal_cores") or 0 for trial in trials))


def _disturbance(result: Result) -> list[str]:
    by_point: dict[int, list[Trial]] = {}
    for trial in result.records:
        shared_on_purpose = trial.point.get("corunner") not in (None, "none")
        if trial.valid and trial.number("other_cpu_cores") is not None and not shared_on_purpose:
            by_point.setdefault(hash(tuple(trial.point.values())), []).append(trial)
    taken = map(_taken_cores, by_point.values())
    disturbed = [cores for cores in taken if cores > _DISTURBING_CORES]
    if not disturbed:
        return []
    return [
        f"{result.folder}: at {len(disturbed)} of {len(by_point)} points, other programs or the "
        f"hypervisor took up to {digits(max(disturbed), 2)} cores of the DUT's CPUs, so CPU and "
        "latency there are not the DUT's own. Run again on a quiet host."
    ]


def _limits_of_auto(result: Result) -> list[str]:
    found = []
    for column, consequence in _LIMITS_OF_AUTO.items():
        limited = [trial for trial in result.records if trial.valid and trial.number(column)]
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
    return [*result.warnings, *_disturbance(result), *_doubts(result), *_limits_of_auto(result)]
