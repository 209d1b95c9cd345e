"""The frequency of the DUT's CPUs: as cpufreq reports it, and as they really ran."""

from __future__ import annotations

import os
from collections import Counter
from statistics import fmean

from pollbench.testbed.agent.meters import events
from pollbench.testbed.agent.meters.base import (
    Absent,
    HostMeter,
    Report,
    Samples,
    Site,
    length_s,
    read_bytes,
)


class Frequency(HostMeter):
    title = "CPU frequency"
    columns = ("frequency_mhz",)
    periodic = True

    def prepare(self, cpus: list[int], group_id: int | None) -> None:
        folders = [f"{self.site.sysfs}/devices/system/cpu/cpu{cpu}/cpufreq" for cpu in cpus]
        self._current = [f"{folder}/scaling_cur_freq" for folder in folders]
        if not all(map(os.path.exists, self._current)):
            raise Absent("the host has no cpufreq driver, as in most virtual machines")
        # Only drivers with a table of frequencies keep these.
        tables = [f"{folder}/stats/time_in_state" for folder in folders]
        self._tables = tables if all(map(os.path.exists, tables)) else []

    def snapshot(self) -> tuple[list[bytes], list[bytes]]:
        return [*map(read_bytes, self._current)], [*map(read_bytes, self._tables)]

    def read(self, samples: Samples, report: Report) -> None:
        mhz = [fmean(map(int, current)) / 1e3 for _, (current, _) in samples]
        report.values["frequency_mhz"] = fmean(mhz)
        times_s = [at_s - samples[0][0] for at_s, _ in samples]
        report.series["frequency"] = {"t_s": times_s, "frequency_mhz": mhz}
        ticks: Counter[int] = Counter()
        for sign, (_, (_, tables)) in ((-1, samples[0]), (1, samples[-1])):
            for line in b"\n".join(tables).splitlines():
                if line:
                    khz, count = map(int, line.split())
                    ticks[round(khz / 1e3)] += sign * count
        if total := sum(ticks.values()):
            report.values.update({f"frequency_{f}mhz_share": n / total for f, n in ticks.items()})


class BusyFrequency(HostMeter):
    """APERF counts at the real frequency and MPERF at the TSC's, both only while a CPU runs."""

    title = "Frequency while busy"
    columns = ("busy_frequency_mhz",)

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        unit = f"{site.sysfs}/bus/event_source/devices/msr"
        names = ("aperf", "mperf", "tsc")
        if not all(os.path.exists(f"{unit}/events/{name}") for name in names):
            raise Absent("the host has no APERF and MPERF counters, as in most virtual machines")
        self._counters = events.PerCpu({name: events.named(unit, name) for name in names})

    def prepare(self, cpus: list[int], group_id: int | None) -> None:
        self.cpus = cpus
        self._counters.choose(cpus)

    def snapshot(self) -> list[bytes]:
        return self._counters.snapshot()

    def read(self, samples: Samples, report: Report) -> None:
        aperf, mperf, tsc = (
            sum(self._counters.counts(name, samples).values()) for name in ("aperf", "mperf", "tsc")
        )
        if not mperf:
            raise Absent("the DUT's CPUs never ran within the window")
        tsc_hz = tsc / len(self.cpus) / length_s(samples)
        report.values["busy_frequency_mhz"] = tsc_hz * aperf / mperf / 1e6
