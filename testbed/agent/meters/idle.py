"""The share of the window that the DUT's CPUs spent in each idle state."""

from __future__ import annotations

import glob
import os
import re
import time
from collections import defaultdict
from contextlib import suppress

from pollbench.testbed.agent.meters.base import (
    Absent,
    HostMeter,
    Report,
    Samples,
    length_s,
    read_bytes,
    read_line,
)
from pollbench.testbed.agent.meters.cpu import SHORTEST_WINDOW_S, spent_s


def _visit(cpus: list[int]) -> None:
    """Run on each CPU in turn, which ends its sleep."""
    home = os.sched_getaffinity(0)
    try:
        for cpu in cpus:
            with suppress(OSError):
                os.sched_setaffinity(0, [cpu])
    finally:
        os.sched_setaffinity(0, home)


class IdleStates(HostMeter):
    title = "C-state residency"
    columns = ("cstate_share",)

    def prepare(self, cpus: list[int], group_id: int | None) -> None:
        self.cpus = cpus
        patterns = (f"{self.site.sysfs}/devices/system/cpu/cpu{n}/cpuidle/state*" for n in cpus)
        self._states = [state for pattern in patterns for state in sorted(glob.glob(pattern))]
        if not self._states:
            raise Absent("the host has no cpuidle driver, as in most virtual machines")
        self._last_look = time.monotonic(), read_bytes("/proc/stat")

    def _mostly_idle_cpus(self) -> list[int]:
        then_s, then = self._last_look
        now_s, now = self._last_look = time.monotonic(), read_bytes("/proc/stat")
        # Less one step of the counter, so that a CPU counts as idle until it is seen to be busy.
        half_s = (now_s - then_s) / 2 - 0.01
        return [cpu for cpu in self.cpus if spent_s(then, now, cpu)["idle"] > half_s]

    def snapshot(self) -> list[bytes]:
        # A sleep is added to its state only when it ends. Busy CPUs are left undisturbed.
        _visit(self._mostly_idle_cpus())
        return [read_bytes(f"{state}/time") for state in self._states]

    def read(self, samples: Samples, report: Report) -> None:
        available_us = length_s(samples, SHORTEST_WINDOW_S) * 1e6 * len(self.cpus)
        shares: dict[str, float] = defaultdict(float)
        for state, before, after in zip(self._states, samples[0][1], samples[-1][1]):
            name = re.sub(r"\W+", "_", read_line(f"{state}/name").lower())
            shares[f"cstate_{name}_share"] += (int(after) - int(before)) / available_us
        report.values.update(shares, cstate_share=sum(shares.values()))
