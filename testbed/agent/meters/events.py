"""Counting with perf_event_open(2)."""

from __future__ import annotations

import ctypes
import errno
import os
import platform
import struct
from dataclasses import dataclass

from pollbench.testbed.agent.meters.base import Absent, Samples, cpu_list, read_line

_SYSCALLS = {"x86_64": 298, "aarch64": 241, "riscv64": 241, "ppc64le": 319}
# The first version of perf_event_attr: type, size, config, sample_period, sample_type,
# read_format, flags, wakeup_events, bp_type, config1.
_ATTRIBUTES = struct.Struct("IIQQQQQIIQ")
_READ_TIMES_ENABLED_AND_RUNNING = 3
_CLOSE_ON_EXEC = 8
_READING = struct.Struct("QQQ")
_libc = ctypes.CDLL(None, use_errno=True)


@dataclass(frozen=True)
class PerfEvent:
    type: int
    config: int


def named(unit: str, name: str) -> PerfEvent:
    """An event that a unit's folder in sysfs describes, as in "event=0x04,umask=0x03"."""
    config = 0
    for term in read_line(f"{unit}/events/{name}").split(","):
        key, _, text = term.partition("=")
        value = int(text or "1", 0)
        register, _, bits = read_line(f"{unit}/format/{key}").partition(":")
        if register != "config":
            raise Absent(f"the event {name} uses a field that is not understood: {key}")
        # A field may be scattered over the register, in the notation of a list of CPUs.
        for position, bit in enumerate(cpu_list(bits)):
            config |= (value >> position & 1) << bit
    return PerfEvent(int(read_line(f"{unit}/type")), config)


def open_counter(event: PerfEvent, cpu: int) -> int:
    """Counts whatever runs on the CPU, from now until the agent ends."""
    if platform.machine() not in _SYSCALLS:
        raise Absent(f"perf counters are not read on {platform.machine()}")
    fields = (event.type, _ATTRIBUTES.size, event.config, 0, 0, _READ_TIMES_ENABLED_AND_RUNNING)
    attributes = ctypes.create_string_buffer(_ATTRIBUTES.pack(*fields, 0, 0, 0, 0))
    number, *arguments = map(
        ctypes.c_long, (_SYSCALLS[platform.machine()], -1, cpu, -1, _CLOSE_ON_EXEC)
    )
    descriptor = int(_libc.syscall(number, attributes, *arguments))
    if descriptor >= 0:
        return descriptor
    code = ctypes.get_errno()
    if code in (errno.EACCES, errno.EPERM):
        raise Absent(
            "perf counters are closed to this user: run as root, or "
            "`sudo sysctl kernel.perf_event_paranoid=0`"
        )
    if code in (errno.ENOENT, errno.EOPNOTSUPP, errno.ENODEV):
        raise Absent("the CPU offers no such perf counter, as in most virtual machines")
    raise Absent(f"a perf counter could not be opened: {os.strerror(code)}")


def read_counter(descriptor: int) -> bytes:
    return os.read(descriptor, _READING.size)


def counted(before: bytes, after: bytes) -> float:
    """Scaled up for the time in which other events had the counter."""
    count, enabled_ns, running_ns = (
        new - old for old, new in zip(_READING.unpack(before), _READING.unpack(after))
    )
    if not running_ns:
        raise Absent("other programs held the CPU's perf counters throughout the window")
    return float(count * enabled_ns / running_ns)


class PerCpu:
    """The same events on several CPUs. Counters stay open for later trials."""

    def __init__(self, events: dict[str, PerfEvent]) -> None:
        self._events = events
        self._open: dict[tuple[str, int], int] = {}
        self._chosen: list[tuple[str, int]] = []
        self._refused: dict[str, str] = {}

    def choose(self, cpus: list[int]) -> None:
        for name, event in self._events.items():
            for cpu in cpus:
                if name not in self._refused and (name, cpu) not in self._open:
                    try:
                        self._open[name, cpu] = open_counter(event, cpu)
                    except Absent as reason:
                        self._refused[name] = str(reason)
        self._chosen = [(n, cpu) for n in self._events if n not in self._refused for cpu in cpus]

    def snapshot(self) -> list[bytes]:
        return [read_counter(self._open[key]) for key in self._chosen]

    def counts(self, name: str, samples: Samples) -> dict[int, float]:
        """By CPU."""
        if name in self._refused:
            raise Absent(self._refused[name])
        readings = zip(self._chosen, samples[0][1], samples[-1][1])
        return {cpu: counted(old, new) for (event, cpu), old, new in readings if event == name}
