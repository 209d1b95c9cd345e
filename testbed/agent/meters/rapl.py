"""Package, DRAM and platform power from the energy counters of Intel's and AMD's CPUs."""

from __future__ import annotations

import glob
import re
import time

from pollbench.testbed.agent.meters.base import (
    Absent,
    HostMeter,
    Report,
    Samples,
    Site,
    cpu_vendor,
    length_s,
    read_bytes,
    read_line,
)

# `core` and `uncore` are inside their package, and `dram` is not. `psys` covers them all.
_COLUMNS = {"package": "package_watts", "dram": "dram_watts", "psys": "platform_watts"}
# The counters move about once a millisecond.
_SHORTEST_WINDOW_S = 0.045
_UPDATE_SLACK_S = 0.01
# More than any zone draws. It tells a reset from a wrap, and bounds the time to the next wrap.
_HIGHEST_WATTS = 2000


class _Zone:
    """A counter that never wraps, or a `failure`."""

    def __init__(self, folder: str, name: str) -> None:
        self._name = name
        self._path = f"{folder}/energy_uj"
        self._range_uj = int(read_line(f"{folder}/max_energy_range_uj") or 0)
        self.restart()

    def restart(self) -> None:
        self.failure: str | None = None
        self._last: tuple[float, int] | None = None
        self._total_uj = 0

    def _step_uj(self, before_uj: int, after_uj: int, elapsed_s: float) -> int:
        most_uj = (elapsed_s + _UPDATE_SLACK_S) * _HIGHEST_WATTS * 1e6
        if self._range_uj and most_uj > self._range_uj:
            raise Absent(f"RAPL went unread for {elapsed_s:.0f} s, so a wrap may have been missed")
        step_uj = after_uj - before_uj + (self._range_uj if after_uj < before_uj else 0)
        if step_uj < 0:
            raise Absent(f"RAPL's {self._name} counter wrapped, and its range is unknown")
        if step_uj > most_uj:
            raise Absent(f"RAPL's {self._name} counter jumped, as it does when it is reset")
        return step_uj

    def joules(self) -> float:
        try:
            # Both ends of the read, since the thread may be held up in between.
            began_s, energy_uj = time.monotonic(), int(read_bytes(self._path))
            if self._last:
                elapsed_s = time.monotonic() - self._last[0]
                self._total_uj += self._step_uj(self._last[1], energy_uj, elapsed_s)
            self._last = began_s, energy_uj
        except PermissionError:
            self.failure = (
                "RAPL is closed to this user: run as root, or "
                "`sudo chmod a+r /sys/class/powercap/intel-rapl:*/energy_uj`"
            )
        except Absent as reason:
            self.failure = str(reason)
        except (OSError, ValueError) as error:
            self.failure = f"RAPL's {self._name} counter could not be read: {error}"
        return self._total_uj / 1e6


def _find_zones(sysfs: str) -> dict[str, list[_Zone]]:
    """By column. intel-rapl-mmio is left out: it is the same package by another way."""
    zones: dict[str, dict[str, _Zone]] = {column: {} for column in _COLUMNS.values()}
    # Some kernels show an AMD socket's one counter again for each of its dies.
    dies_mirror = cpu_vendor(sysfs) == "amd"
    for folder in sorted(glob.glob(f"{sysfs}/class/powercap/intel-rapl:*")):
        name = read_line(f"{folder}/name")
        if match := re.fullmatch(r"(package|dram|psys)(-\d+)?(-die-\d+)?", name):
            kind = match[1]
            # Each socket's psys is the whole platform.
            identity = {"package": match[2] if dies_mirror else name, "dram": folder, "psys": ""}
            zones[_COLUMNS[kind]].setdefault(identity[kind], _Zone(folder, name))
    return {column: list(found.values()) for column, found in zones.items()}


def _power(times_s: list[float], joules: list[float]) -> list[float]:
    steps = zip(times_s, times_s[1:], joules, joules[1:])
    return [(after - before) / (end_s - start_s) for start_s, end_s, before, after in steps]


class Rapl(HostMeter):
    title = "RAPL"
    columns = tuple(_COLUMNS.values())
    periodic = True

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._zones = _find_zones(site.sysfs)
        if not any(self._zones.values()):
            raise Absent(
                "the host has no RAPL zones: virtual machines have none, and others need "
                "`sudo modprobe intel_rapl_msr`"
            )

    def prepare(self, cpus: list[int], group_id: int | None) -> None:
        for zones in self._zones.values():
            for zone in zones:
                zone.restart()

    def snapshot(self) -> dict[str, float]:
        return {column: sum(z.joules() for z in zones) for column, zones in self._zones.items()}

    def read(self, samples: Samples, report: Report) -> None:
        window_s = length_s(samples, _SHORTEST_WINDOW_S)
        # A sample just before the last would leave a step too short to measure.
        kept = [s for s in samples[:-1] if samples[-1][0] - s[0] > _SHORTEST_WINDOW_S]
        kept.append(samples[-1])
        times_s = [at_s - samples[0][0] for at_s, _ in kept]
        series = {"t_s": [(start + end) / 2 for start, end in zip(times_s, times_s[1:])]}
        for column, zones in self._zones.items():
            joules = [snapshot[column] for _, snapshot in kept]
            failure = next((zone.failure for zone in zones if zone.failure), None)
            if not zones:
                report.lacks([column], "RAPL has no such zone on this CPU")
            elif failure or joules[-1] == joules[0]:
                report.lacks([column], failure or "RAPL's counter did not move")
            else:
                report.values[column] = (joules[-1] - joules[0]) / window_s
                series[column] = _power(times_s, joules)
        if len(series) > 1:
            report.series["power"] = series
