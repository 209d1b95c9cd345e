"""The EAL arguments of a DPDK program, and which CPU each of its threads gets."""

from collections.abc import Sequence

from pollbench.analysis.errors import InputError
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parts import End


def port_count(lab: Lab, point: Point) -> int:
    if point["ports"] is not None:
        return point.integer("ports")
    return len(lab.dut.ports) if point["link"] == "cable" else point.integer("directions")


def dut_worker_cpus(lab: Lab, point: Point) -> list[int]:
    """The CPU of each of the DUT's packet threads."""
    cores = lab.dut.cores
    if point["cores"] is not None:
        if point.integer("cores") > len(cores):
            raise InputError(
                f"cores: {point['cores']} were asked for, and the DUT has {len(cores)}",
                "Lower it, or give the DUT more cores in the inventory.",
            )
        cores = cores[: point.integer("cores")]
    spinners = min(point.integer("queues"), len(cores))
    threads = spinners if point["threads"] is None else point.integer("threads")
    return [cores[thread % len(cores)] for thread in range(threads)]


def arguments(
    end: End, worker_cpus: Sequence[int], memory_mb: int, *, telemetry: bool = False
) -> list[str]:
    """Lcore 0 is the control thread, which sleeps; it shares the first worker's CPU."""
    lcores = ",".join(f"{n}@{cpu}" for n, cpu in enumerate((worker_cpus[0], *worker_cpus)))
    # Either way no file outlives the process, and two programs need no distinct prefixes.
    memory = (
        ["--in-memory"] if end.hugepages else ["--no-huge", "--no-shconf", "-m", str(memory_mb)]
    )
    return ["--lcores", lcores, *memory, *([] if telemetry else ["--no-telemetry"]), *end.devices]


def environment(end: End) -> dict[str, str]:
    """Keeps the EAL's runtime folder inside the run's own."""
    return {"RUNTIME_DIRECTORY": end.host.scratch}
