"""The CPU time of a program and its children, read from outside."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from pollbench.testbed.agent import family, files


def group_members(group_id: int) -> list[int]:
    return family.members(group_id)


def _reaped_children_s(pid: int) -> float:
    after_name = (files.read_text(f"/proc/{pid}/stat") or "").rpartition(")")[2].split()
    return sum(map(int, after_name[13:15])) / os.sysconf("SC_CLK_TCK")


def _tickless_cpus_exist() -> bool:
    listed = files.read_text("/sys/devices/system/cpu/nohz_full") or ""
    return listed.strip() not in ("", "(null)")


def _from_clock_s(pid: int) -> float:
    # The id of a process's CPU clock, as clock_getcpuclockid(3) computes it.
    return time.clock_gettime((~pid << 3) | 2)


def _from_thread_stats_s(pid: int) -> float:
    ticks = 0
    for stat in files.read_matching(f"/proc/{pid}/task/*/stat").values():
        after_name = stat.rpartition(")")[2].split()
        ticks += int(after_name[11]) + int(after_name[12])
    return ticks / os.sysconf("SC_CLK_TCK")


def sample(group_id: int) -> tuple[float, dict[str, float]]:
    """The monotonic time, and the CPU seconds so far of each process of a program."""
    # A running thread's clock moves at the tick: every few ms, but once a second on a nohz_full
    # CPU. There the per-thread statistics are current, though coarser.
    tickless = _tickless_cpus_exist()
    if group_id in family.families and not tickless:
        total_s = family.families[group_id].used_s()
        if total_s is not None:
            return time.monotonic(), {"cgroup": total_s}
    read_s = _from_thread_stats_s if tickless else _from_clock_s
    members = group_members(group_id)
    used_s = {}
    for pid in members:
        with suppress(OSError):
            used_s[str(pid)] = read_s(pid) + (
                _reaped_children_s(pid) if group_id in family.families else 0
            )
    return time.monotonic(), used_s


def peak_memory_bytes(pid: int) -> int | None:
    for line in (files.read_text(f"/proc/{pid}/status") or "").splitlines():
        if line.startswith("VmHWM:"):
            return int(line.split()[1]) * 1024
    return None


def is_stopped(group_id: int) -> bool:
    stats = (files.read_text(f"/proc/{pid}/stat") for pid in group_members(group_id))
    return any(stat and stat.rpartition(")")[2].split()[0] == "T" for stat in stats)
