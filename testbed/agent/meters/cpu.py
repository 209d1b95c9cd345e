"""Where the time of the DUT's CPUs went, and what each of its threads got."""

from __future__ import annotations

import glob
import os
import re

from pollbench.testbed.agent import cputime
from pollbench.testbed.agent.meters.base import (
    Absent,
    HostMeter,
    Report,
    Samples,
    cpu_list,
    length_s,
    read_bytes,
    read_line,
)

_TICKS_PER_S = os.sysconf("SC_CLK_TCK")
# /proc/stat counts in steps of 10 ms.
SHORTEST_WINDOW_S = 0.09
_FIELDS = ("user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal")


def spent_s(before: bytes, after: bytes, cpu: int) -> dict[str, float]:
    """A CPU's time between two readings of /proc/stat. Waiting for a disk counts as idle."""
    first, last = (re.search(rb"^cpu%d (.*)" % cpu, text, re.M) for text in (before, after))
    if not first or not last:
        raise Absent(f"CPU {cpu} is offline")
    counts = zip(_FIELDS, first[1].split(), last[1].split())
    spent = {name: (int(new) - int(old)) / _TICKS_PER_S for name, old, new in counts}
    spent["idle"] += spent.pop("iowait")
    return spent


class Cores(HostMeter):
    title = "CPU per core"
    columns = ("busy_cores", "softirq_cores", "irq_cores", "steal_cores")
    follows_load = True

    def snapshot(self) -> bytes:
        return read_bytes("/proc/stat")

    def read(self, samples: Samples, report: Report) -> None:
        window_s = length_s(samples, SHORTEST_WINDOW_S)
        totals = dict.fromkeys(("busy", "softirq", "irq", "steal"), 0.0)
        for cpu in self.cpus:
            spent = spent_s(samples[0][1], samples[-1][1], cpu)
            # Idle time is clocked, while user and system time are sampled at the tick, which
            # misjudges a thread that wakes in step with it.
            spent["busy"] = window_s - spent["idle"]
            for name in totals:
                share = min(1.0, max(0.0, spent[name] / window_s))
                totals[name] += share
                if name != "irq":
                    report.values[f"cpu{cpu}_{name}_share"] = share
        report.values.update({f"{name}_cores": total for name, total in totals.items()})
        steps = [(a, b) for a, b in zip(samples, samples[1:]) if b[0] - a[0] > SHORTEST_WINDOW_S]
        if len(steps) > 1:
            report.series["host_cpu"] = {
                "t_s": [(a[0] + b[0]) / 2 - samples[0][0] for a, b in steps],
                "busy_cores": [
                    sum(
                        max(0.0, 1 - spent_s(a[1], b[1], cpu)["idle"] / (b[0] - a[0]))
                        for cpu in self.cpus
                    )
                    for a, b in steps
                ],
            }


class Threads(HostMeter):
    title = "CPU per thread"
    columns = ("runqueue_wait_cores", "context_switches_per_s")

    def prepare(self, cpus: list[int], group_id: int | None) -> None:
        if group_id is None:
            raise Absent("this trial has no DUT")
        patterns = (f"/proc/{pid}/task/*" for pid in cputime.group_members(group_id))
        folders = (folder for pattern in patterns for folder in glob.glob(pattern))
        self._folders: dict[str, str] = {}
        for folder in sorted(folders, key=lambda path: int(os.path.basename(path))):
            stem = re.sub(r"[^a-z0-9]+", "_", read_line(f"{folder}/comm").lower()).strip("_")
            name, twins = stem, 1
            while name in self._folders:
                twins += 1
                name = f"{stem}_{twins}"
            self._folders[name] = folder
        # Without a tick, schedstat is brought up to date only once a second; stat is current.
        tickless = cpu_list(read_line(f"{self.site.sysfs}/devices/system/cpu/nohz_full"))
        self._files = ("schedstat", "stat") if set(cpus) & set(tickless) else ("schedstat",)

    def snapshot(self) -> dict[str, list[bytes]]:
        found = {}
        for name, folder in self._folders.items():
            try:
                found[name] = [read_bytes(f"{folder}/{file}") for file in self._files]
            except (FileNotFoundError, ProcessLookupError):
                continue
        return found

    @staticmethod
    def _totals(texts: list[bytes]) -> tuple[float, float, int]:
        """Seconds run, seconds waited for a CPU, and times put on one."""
        ran_ns, waited_ns, turns = map(int, texts[0].split())
        ran_s = ran_ns / 1e9
        if texts[1:]:
            ran_s = sum(map(int, texts[1].rpartition(b")")[2].split()[11:13])) / _TICKS_PER_S
        return ran_s, waited_ns / 1e9, turns

    def read(self, samples: Samples, report: Report) -> None:
        window_s = length_s(samples)
        before, after = (
            {name: self._totals(texts) for name, texts in samples[end][1].items()}
            for end in (0, -1)
        )
        if not any(turns for _, _, turns in before.values()):
            raise Absent("the kernel keeps no scheduler statistics (CONFIG_SCHED_INFO)")
        if before.keys() != after.keys():
            raise Absent("one of the DUT's threads ended within the window")
        waited_s = switches = 0.0
        for name, first in before.items():
            ran_s, wait_s, turns = (new - old for old, new in zip(first, after[name]))
            report.values[f"thread_{name}_cores"] = ran_s / window_s
            waited_s += wait_s
            switches += turns
        report.values["runqueue_wait_cores"] = waited_s / window_s
        report.values["context_switches_per_s"] = switches / window_s
