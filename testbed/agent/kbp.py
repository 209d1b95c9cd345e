"""Drives the kbp kernel module through its files in sysfs."""

from __future__ import annotations

from pollbench.testbed.agent import AgentError, files, journal, napi, nic, processes

ROOT = "/sys/kernel/kbp"
COUNTERS = (
    "packets",
    "polls",
    "sleeps",
    "wakeups",
    "linger_hits",
    "frequency_changes",
    "frequency_errors",
    "rehooks",
)
_CPUFREQ = "/sys/devices/system/cpu/cpu{}/cpufreq"


def _has_module(name: str) -> bool:
    if files.exists(f"/sys/module/{name}"):
        return True
    return bool(files.which("modinfo")) and processes.run(["modinfo", name], 30)["status"] == 0


def is_installed() -> bool:
    return _has_module("kbp")


def _write(path: str, text: str) -> None:
    try:
        files.write_text(path, text)
    except AgentError as error:
        raise AgentError(error.cause, "`dmesg | grep kbp` gives the module's reason.") from None


def detach(device: str) -> None:
    if files.exists(f"{ROOT}/devices/{device}"):
        _write(f"{ROOT}/detach", device)


def attach(namespace: str, device: str, cpus: list[int]) -> None:
    if not files.exists(ROOT):
        nic.will_undo_by_command(["rmmod", "kbp"])
        processes.check(["modprobe", "kbp"])
    if files.exists(f"{ROOT}/devices/{device}"):
        raise AgentError(f"kbp already polls {device}", f"Write {device} to {ROOT}/detach.")
    journal.record(f"{device} back from kbp", detach, device)
    # The module looks for the device in the writer's namespace.
    with napi.entered(namespace):
        _write(f"{ROOT}/attach", f"{device} {','.join(map(str, cpus))}")


def configure(device: str, settings: dict[str, str]) -> None:
    for name, value in settings.items():
        _write(f"{ROOT}/devices/{device}/{name}", value)


def require_governor(cpus: list[int]) -> None:
    # A driver that picks frequencies itself has no table of governors beyond these two.
    governors = files.read_text(f"{_CPUFREQ.format(cpus[0])}/scaling_available_governors")
    preference = f"{_CPUFREQ.format(cpus[0])}/energy_performance_preference"
    if not governors or ("userspace" not in governors and files.exists(preference)):
        raise AgentError(
            "frequency_control needs a cpufreq driver that takes the userspace governor",
            "Boot with intel_pstate=passive or amd_pstate=passive. Virtual machines have none.",
        )


def take_governor(cpus: list[int]) -> None:
    for cpu in cpus:
        journal.write_setting(f"{_CPUFREQ.format(cpu)}/scaling_governor", "userspace")
