"""The whole host's memory bandwidth, from the memory controllers or else from resctrl."""

from __future__ import annotations

import glob
import os

from pollbench.testbed.agent.meters import events
from pollbench.testbed.agent.meters.base import (
    Absent,
    HostMeter,
    Report,
    Samples,
    Site,
    cpu_list,
    length_s,
    read_bytes,
    read_line,
)

# Intel's names for reads and writes. A host with several sets counts the same bytes in each.
_EVENT_SETS = (
    {"cas_count_read": "read", "cas_count_write": "write"},
    {f"cas_count_{way}_sch{n}": way for way in ("read", "write") for n in (0, 1)},
    {"data_reads": "read", "data_writes": "write"},
    {"data_read": "read", "data_write": "write"},
    {"read": "read", "write": "write"},
)
_BYTES_PER_MIB = 1 << 20


def _open_controllers(sysfs: str) -> list[tuple[str, float, int]]:
    """For each channel and socket: read or write, bytes per count, and the counter."""
    units = sorted(glob.glob(f"{sysfs}/bus/event_source/devices/uncore_imc*"))
    for names in _EVENT_SETS:
        counters = [
            (
                way,
                float(read_line(f"{unit}/events/{name}.scale")) * _BYTES_PER_MIB,
                events.open_counter(events.named(unit, name), cpu),
            )
            for unit in units
            for name, way in names.items()
            if read_line(f"{unit}/events/{name}.unit") == "MiB"
            for cpu in cpu_list(read_line(f"{unit}/cpumask"))
        ]
        if counters:
            return counters
    raise Absent("the host has no memory controller counters that are known")


class Bandwidth(HostMeter):
    title = "Memory bandwidth"
    columns = ("memory_bytes_per_s", "memory_read_bytes_per_s", "memory_write_bytes_per_s")

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._controllers: list[tuple[str, float, int]] = []
        self._resctrl: list[str] = []
        try:
            self._controllers = _open_controllers(site.sysfs)
        except Absent as reason:
            # A control group's figure includes its monitoring groups, but not other groups.
            for group in ("", "*/"):
                pattern = f"{site.sysfs}/fs/resctrl/{group}mon_data/mon_L3_*/mbm_total_bytes"
                self._resctrl += glob.glob(pattern)
            if not self._resctrl:
                raise Absent(f"{reason}; {self._why_no_resctrl()}") from None

    def _why_no_resctrl(self) -> str:
        folder = f"{self.site.sysfs}/fs/resctrl"
        if os.path.isdir(folder) and not os.listdir(folder):
            return "resctrl may have it after `sudo mount -t resctrl resctrl /sys/fs/resctrl`"
        return "resctrl does not monitor bandwidth here"

    def snapshot(self) -> list[bytes]:
        controllers = [events.read_counter(counter) for _, _, counter in self._controllers]
        return controllers or [read_bytes(path) for path in self._resctrl]

    def read(self, samples: Samples, report: Report) -> None:
        window_s = length_s(samples)
        pairs = list(zip(samples[0][1], samples[-1][1]))
        if self._controllers:
            moved = {"read": 0.0, "write": 0.0}
            for (way, bytes_per_count, _), pair in zip(self._controllers, pairs):
                moved[way] += events.counted(*pair) * bytes_per_count
            report.values.update({f"memory_{w}_bytes_per_s": moved[w] / window_s for w in moved})
            total_bytes, source = sum(moved.values()), "memory controller"
        else:
            if not all(a.strip().isdigit() and b.strip().isdigit() for a, b in pairs):
                raise Absent("resctrl's bandwidth counter was unavailable")
            if any(int(after) < int(before) for before, after in pairs):
                raise Absent("resctrl's bandwidth counter was reset within the window")
            total_bytes, source = sum(int(b) - int(a) for a, b in pairs), "resctrl"
            report.lacks(self.columns[1:], "resctrl does not tell reads from writes")
        if not total_bytes:
            raise Absent(f"the {source} counters did not move")
        report.values["memory_bytes_per_s"] = total_bytes / window_s
        report.values["memory_bandwidth_source"] = source
