"""Governor, frequency, C-states, turbo and nice level. `sysfs` is where /sys is mounted."""

from __future__ import annotations

import glob
import os
import time
from typing import Any

from pollbench.testbed.agent import AgentError, files, journal

# A file, and the text to write to it.
Write = tuple[str, str]

# The kernel applies frequency limits from a work queue, a moment after the write returns.
_READ_BACK_DEADLINE_S = 1.0
_READ_BACK_POLL_S = 0.002
IN_FIRMWARE = (
    "Give the operating system control of power in the firmware's settings. Virtual machines "
    "rarely have it."
)


def _read(path: str) -> str:
    return (files.read_text(path) or "").strip()


def _folders(sysfs: str, kind: str, spared_cpus: list[int]) -> list[str]:
    """The cpufreq or cpuidle folders of the online CPUs. CPUs may share one."""
    found = set()
    for path in glob.glob(f"{sysfs}/devices/system/cpu/cpu[0-9]*/{kind}"):
        cpu = os.path.dirname(path)
        if int(cpu.rpartition("cpu")[2]) not in spared_cpus and _read(f"{cpu}/online") != "0":
            found.add(os.path.realpath(path))
    if not found:
        raise AgentError(f"the kernel has no {kind} driver for these CPUs", IN_FIRMWARE)
    return sorted(found)


def _governor(sysfs: str, spared_cpus: list[int], name: str) -> list[Write]:
    policies = _folders(sysfs, "cpufreq", spared_cpus)
    for policy in policies:
        known = _read(f"{policy}/scaling_available_governors").split()
        if name not in known:
            raise AgentError(
                f"the driver {_read(f'{policy}/scaling_driver')} offers only {', '.join(known)}",
                f"Choose one of them, or `modprobe cpufreq_{name}`. intel_pstate and amd-pstate "
                "offer the others only in passive mode (intel_pstate=passive on the boot line).",
            )
    return [(f"{policy}/scaling_governor", name) for policy in policies]


def _frequencies_khz(policy: str) -> tuple[list[int], list[int]]:
    """The driver's steps, if it has any; and those, or else the two ends of its range."""
    steps = sorted(map(int, _read(f"{policy}/scaling_available_frequencies").split()))
    return steps, steps or [int(_read(f"{policy}/cpuinfo_{end}_freq")) for end in ("min", "max")]


def _offered_frequencies(policy: str) -> str:
    steps, ends = _frequencies_khz(policy)
    return (", " if steps else " to ").join(str(round(khz / 1000)) for khz in ends) + " MHz"


def _target_khz(policy: str, mhz: int | str) -> int:
    steps, ends = _frequencies_khz(policy)
    if isinstance(mhz, str):
        return ends[0] if mhz == "min" else ends[-1]
    for step in steps:
        if round(step / 1000) == mhz:
            return step
    if steps or not ends[0] <= mhz * 1000 <= ends[1]:
        raise AgentError(f"the CPUs offer {_offered_frequencies(policy)}", "Choose from those.")
    return mhz * 1000


def _frequency(sysfs: str, spared_cpus: list[int], mhz: int | str) -> list[Write]:
    writes = []
    for policy in _folders(sysfs, "cpufreq", spared_cpus):
        khz = _target_khz(policy, mhz)
        # The lower limit may at no time pass the upper one.
        rising = khz > int(_read(f"{policy}/scaling_max_freq"))
        order = ("max", "min") if rising else ("min", "max")
        writes += [(f"{policy}/scaling_{end}_freq", str(khz)) for end in order]
    return writes


def _idle_states(folder: str) -> dict[str, str]:
    """The name in each state's folder, from the shallowest."""
    states = (f"{folder}/state{n}" for n in range(len(glob.glob(f"{folder}/state*"))))
    return {state: _read(f"{state}/name").upper() for state in states}


def _cstates(sysfs: str, spared_cpus: list[int], deepest: str) -> list[Write]:
    writes = []
    for folder in _folders(sysfs, "cpuidle", spared_cpus):
        states = _idle_states(folder)
        names = [*states.values()]
        # A firmware's "C-states off" still lets a CPU halt, which is the first state after POLL.
        shallowest = int(names[:1] == ["POLL"])
        depths = {name: depth for depth, name in enumerate(names)}
        if len(names) > shallowest + 1:
            depths.update(on=len(names) - 1, off=shallowest)
        if deepest not in depths:
            raise AgentError(
                f"the CPUs' idle states are {', '.join(names) or 'none'}",
                "Name one of them. Deeper ones may be turned off in the firmware, or on the boot "
                "line.",
            )
        writes += [(f"{s}/disable", str(int(n > depths[deepest]))) for n, s in enumerate(states)]
    return writes


def _turbo(sysfs: str, _: list[int], on: bool) -> list[Write]:
    for name, inverted in (("intel_pstate/no_turbo", True), ("cpufreq/boost", False)):
        path = f"{sysfs}/devices/system/cpu/{name}"
        if _read(path):
            return [(path, str(int(on != inverted)))]
    raise AgentError("the kernel has no switch for turbo on these CPUs", IN_FIRMWARE)


# Turbo comes first, because it moves the highest frequency.
_SETTINGS: dict[str, Any] = {
    "turbo": _turbo,
    "governor": _governor,
    "frequency": _frequency,
    "cstates": _cstates,
}
KEYS = tuple(_SETTINGS)


def _writes(sysfs: str, spared_cpus: list[int], key: str, value: Any) -> list[Write]:
    try:
        return list(_SETTINGS[key](sysfs, spared_cpus, value))
    except AgentError as error:
        shown = ("off", "on")[value] if isinstance(value, bool) else value
        raise AgentError(f"cannot set {key}={shown}: {error.cause}", error.fix) from None


def check(sysfs: str, spared_cpus: list[int], settings: dict[str, Any]) -> None:
    """Refuse what the host does not offer. It changes nothing, and needs no root."""
    for key, value in settings.items():
        _writes(sysfs, spared_cpus, key, value)


def _offer(sysfs: str, spared_cpus: list[int], key: str) -> str:
    if key == "turbo":
        _turbo(sysfs, spared_cpus, True)
        return "on, off"
    if key == "cstates":
        return ", ".join(_idle_states(_folders(sysfs, "cpuidle", spared_cpus)[0]).values())
    policy = _folders(sysfs, "cpufreq", spared_cpus)[0]
    if key == "frequency":
        return _offered_frequencies(policy)
    return ", ".join(_read(f"{policy}/scaling_available_governors").split())


def survey(sysfs: str, spared_cpus: list[int]) -> tuple[dict[str, str], dict[str, str]]:
    """The values of each key that the host offers, and why it lacks the others."""
    offers, lacking = {}, {}
    for key in KEYS:
        try:
            offers[key] = _offer(sysfs, spared_cpus, key)
        except AgentError as error:
            lacking[key] = error.cause
    return offers, lacking


def put_back(previous: list[Write]) -> None:
    """Each is written even if it reads right: a frequency limit reads as clamped, not as set."""
    failures = []
    for path, text in reversed(previous):
        try:
            if _read(path):
                files.write_text(path, text)
        except AgentError as error:
            # A write that was refused in the first place has left nothing to undo.
            if _read(path) != text:
                failures.append(error.cause)
    if failures:
        raise AgentError(failures[0])


def _read_back(writes: list[Write]) -> None:
    until_s = time.monotonic() + _READ_BACK_DEADLINE_S
    for path, text in writes:
        while (found := _read(path)) != text:
            if time.monotonic() > until_s:
                raise AgentError(
                    f"{path} reads {found} after {text} was written",
                    "Stop whatever else manages power (tuned, thermald), and check that the "
                    "firmware and turbo allow the value.",
                )
            time.sleep(_READ_BACK_POLL_S)


def put_back_limits(previous: list[Write]) -> None:
    """Only those that differ, since a limit that is written stops following the highest."""
    until_s = time.monotonic() + _READ_BACK_DEADLINE_S / 10
    while (moved := [w for w in previous if _read(w[0]) != w[1]]) and time.monotonic() < until_s:
        time.sleep(_READ_BACK_POLL_S)
    put_back(moved)


def _guard_limits(sysfs: str) -> None:
    """Turbo moves every CPU's limits, and a limit that is read after that is not the host's own."""
    paths = (
        f"{sysfs}/devices/system/cpu/cpu[0-9]*/cpufreq/scaling_{end}_freq" for end in ("min", "max")
    )
    if previous := [limit for path in paths for limit in files.read_matching(path).items()]:
        journal.record("the frequency limits that turbo moves", put_back_limits, previous)


def apply(sysfs: str, spared_cpus: list[int], settings: dict[str, Any]) -> None:
    for key in (key for key in KEYS if key in settings):
        writes = _writes(sysfs, spared_cpus, key, settings[key])
        changes = [(path, text) for path, text in writes if _read(path) != text]
        if changes and key == "turbo":
            _guard_limits(sysfs)
        if changes:
            # One entry for all CPUs, since the journal is rewritten for each entry.
            previous = [(path, _read(path)) for path, _ in changes]
            journal.record(f"the host's {key}", put_back, previous)
        for path, text in changes:
            files.write_text(path, text)
        _read_back(writes)


def guard_scaling(sysfs: str, cpus: list[int]) -> list[Write]:
    """Journal what rte_power changes, which it puts back only if its program ends in order."""
    paths = (
        f"{sysfs}/devices/system/cpu/cpu{cpu}/cpufreq/scaling_{name}"
        for cpu in cpus
        for name in ("governor", "min_freq", "max_freq")
    )
    previous = [(path, _read(path)) for path in paths if os.access(path, os.W_OK)]
    if previous:
        journal.record("the governor and frequency that a policy took over", put_back, previous)
    return previous


def own_nice() -> int:
    return os.getpriority(os.PRIO_PROCESS, 0)


def set_nice(group_id: int, level: int) -> bool:
    """For every thread of a program, until it ends. False if that takes root."""
    try:
        os.setpriority(os.PRIO_PGRP, group_id, level)
        found = os.getpriority(os.PRIO_PGRP, group_id)
    except PermissionError:
        return False
    except ProcessLookupError:
        # The trial reports the program's death, with its log.
        return True
    if found != level:
        raise AgentError(f"the DUT's nice level reads {found} after {level} was set")
    return True
