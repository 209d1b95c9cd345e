"""The rule by which a valid trial is left out of the figures. It never looks at an outcome."""

from collections.abc import Mapping

from pollbench.analysis.views import Value

# Of the DUT's CPUs. The host's accounting is good to about a quarter of this.
DISTURBING_CORES = 0.2
OTHER_WORK = "other programs took"
HYPERVISOR = "the hypervisor took"
GENERATOR_STALL = "the generator stalled for longer than the DUT's ring lasts"


def taken_cores(point: Mapping[str, Value], values: Mapping[str, Value]) -> dict[str, float]:
    # What is left of a co-runner's CPUs cannot be told from other work.
    shared_on_purpose = point.get("corunner") not in (None, "none")
    columns = {HYPERVISOR: "steal_cores"} | (
        {} if shared_on_purpose else {OTHER_WORK: "other_cpu_cores"}
    )
    taken = {who: values.get(column) for who, column in columns.items()}
    return {who: cores for who, cores in taken.items() if isinstance(cores, int | float)}


def disturbance(point: Mapping[str, Value], values: Mapping[str, Value]) -> str | None:
    """What disturbed the trial, if anything did."""
    for who, cores in taken_cores(point, values).items():
        if cores > DISTURBING_CORES:
            return f"{who} {cores:.2f} cores of the DUT's CPUs"
    return GENERATOR_STALL if values.get("gen_backlog_frames") else None


def disturbance_by_others(row: Mapping[str, Value]) -> str | None:
    """For a row of `trials`: the same, unless it was only the generator's own stall."""
    why = disturbance(row, row) if row.get("disturbed") else None
    return None if why == GENERATOR_STALL else why
