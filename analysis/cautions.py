"""What a reader must be told before trusting a result's figures."""

from statistics import fmean

from pollbench.analysis.columns import digits
from pollbench.analysis.result import Result

_DISTURBING_CORES = 0.2
EMULATED = "Measured in emulated guests: timings are unfit for comparison."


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


def _disturbance(result: Result) -> list[str]:
    by_point: dict[int, list[float]] = {}
    for trial in result.records:
        shared_on_purpose = trial.point.get("corunner") not in (None, "none")
        others = trial.number("other_cpu_cores")
        if trial.valid and others is not None and not shared_on_purpose:
            by_point.setdefault(hash(tuple(trial.point.values())), []).append(others)
    disturbed = [mean for cores in by_point.values() if (mean := fmean(cores)) > _DISTURBING_CORES]
    if not disturbed:
        return []
    return [
        f"{result.folder}: at {len(disturbed)} of {len(by_point)} points, other programs or the "
        f"hypervisor took up to {digits(max(disturbed), 2)} cores of the DUT's CPUs, so CPU and "
        "latency there are not the DUT's own. Run again on a quiet host."
    ]


def warnings(result: Result) -> list[str]:
    """What went wrong with the folder or during the run."""
    return [*result.warnings, *_disturbance(result)]
