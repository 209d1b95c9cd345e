"""What RFC 8204 asks a report to say of a host. A fact that the host does not give is None."""

from __future__ import annotations

import os
import platform
from typing import Any

from pollbench.testbed.agent import AgentError, files, processes

_CPU = "/sys/devices/system/cpu"


def _line(path: str) -> str | None:
    return (files.read_text(path) or "").strip() or None


def _field(path: str, name: str, separator: str = ":") -> str | None:
    for line in (files.read_text(path) or "").splitlines():
        key, _, value = line.partition(separator)
        if key.strip() == name:
            return value.strip().strip('"')
    return None


def _dpdk_version() -> str | None:
    try:
        return processes.check(["pkg-config", "--modversion", "libdpdk"]).strip()
    except AgentError:
        return None


def _port(address: str) -> dict[str, str | None]:
    device = f"/sys/bus/pci/devices/{address}"
    names = ("vendor", "device", "numa_node", "current_link_speed", "current_link_width")
    driver = f"{device}/driver"
    return {name: _line(f"{device}/{name}") for name in names} | {
        "driver": os.path.basename(os.readlink(driver)) if os.path.islink(driver) else None
    }


def gather(ports: list[str]) -> dict[str, Any]:
    return {
        "cpu_model": _field("/proc/cpuinfo", "model name"),
        "microcode": _field("/proc/cpuinfo", "microcode"),
        "virtual_machine": "hypervisor" in (_field("/proc/cpuinfo", "flags") or "").split(),
        "online_cpus": _line(f"{_CPU}/online"),
        "allowed_cpus": sorted(os.sched_getaffinity(0)),
        "isolated_cpus": _line(f"{_CPU}/isolated"),
        "numa_nodes": _line("/sys/devices/system/node/online"),
        "memory": _field("/proc/meminfo", "MemTotal"),
        "os": _field("/etc/os-release", "PRETTY_NAME", "="),
        "kernel": platform.release(),
        "dpdk": _dpdk_version(),
        "ports": {address: _port(address) for address in ports},
    }
