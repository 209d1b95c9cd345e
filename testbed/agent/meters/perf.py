"""Cycles, instructions and last-level cache traffic of the DUT's CPUs, kernel included."""

from __future__ import annotations

import glob

from pollbench.testbed.agent.meters.base import (
    Absent,
    HostMeter,
    Report,
    Samples,
    Site,
    cpu_vendor,
    length_s,
)
from pollbench.testbed.agent.meters.events import PerCpu, PerfEvent

_HARDWARE, _CACHE = 0, 3
_COMMON = {"cycles": PerfEvent(_HARDWARE, 0), "instructions": PerfEvent(_HARDWARE, 1)}
# The kernel's "cache references" and "cache misses" are of a different level for each vendor.
EVENTS = {
    "intel": {"llc_references": PerfEvent(_HARDWARE, 2), "llc_misses": PerfEvent(_HARDWARE, 3)},
    # They are of L2 here, and a miss there is a reference to L3.
    "amd": {"llc_references": PerfEvent(_HARDWARE, 3)},
    # Reads of the last level, and those that missed.
    "other": {"llc_references": PerfEvent(_CACHE, 2), "llc_misses": PerfEvent(_CACHE, 2 | 1 << 16)},
}


class CoreCounters(HostMeter):
    title = "Perf counters"
    columns = (
        "cycles_per_s",
        "instructions_per_s",
        "instructions_per_cycle",
        "llc_references_per_s",
        "llc_misses_per_s",
    )

    def __init__(self, site: Site, events: dict[str, PerfEvent] | None = None) -> None:
        super().__init__(site)
        # Asked first, because the kernel would blame an ordinary user's rights instead.
        units = f"{site.sysfs}/bus/event_source/devices"
        if not (events or glob.glob(f"{units}/cpu") or glob.glob(f"{units}/*/cpus")):
            raise Absent("the host has no hardware perf counters, as in most virtual machines")
        self._events = events or {**_COMMON, **EVENTS[cpu_vendor(site.sysfs)]}
        self._counters = PerCpu(self._events)

    def prepare(self, cpus: list[int], group_id: int | None) -> None:
        self._counters.choose(cpus)

    def snapshot(self) -> list[bytes]:
        return self._counters.snapshot()

    def read(self, samples: Samples, report: Report) -> None:
        window_s = length_s(samples)
        totals = {}
        for name in self._events:
            try:
                counts = self._counters.counts(name, samples)
            except Absent as reason:
                report.lacks([f"{name}_per_s"], str(reason))
                continue
            totals[name] = report.values[f"{name}_per_s"] = sum(counts.values()) / window_s
            report.values.update({f"cpu{c}_{name}_per_s": n / window_s for c, n in counts.items()})
        if "llc_misses" not in self._events:
            report.lacks(["llc_misses_per_s"], "AMD's cores do not count their misses in L3")
        if totals.get("cycles") and "instructions" in totals:
            report.values["instructions_per_cycle"] = totals["instructions"] / totals["cycles"]
        else:
            why = report.absent.get("cycles_per_s") or report.absent.get("instructions_per_s")
            report.lacks(["instructions_per_cycle"], why or "no cycle was counted")
