"""The state of a host's test ports, and lending one to the kernel for the length of a run."""

from __future__ import annotations

import subprocess
from pathlib import Path
from typing import Any

from pollbench.testbed.agent import AgentError, files, journal

VFIO = "vfio-pci"
_PCI = Path("/sys/bus/pci")


def _driver(address: str) -> str:
    link = _PCI / "devices" / address / "driver"
    return link.resolve().name if link.exists() else ""


def _free_hugepages_mb(node: int) -> int:
    """On that NUMA node; a port that names none (-1) can use any."""
    pools = f"/sys/devices/system/node/node{node}" if node >= 0 else "/sys/kernel/mm"
    counts = files.read_matching(f"{pools}/hugepages/hugepages-*kB/free_hugepages")
    sizes_kb = (int(Path(path).parent.name[len("hugepages-") : -len("kB")]) for path in counts)
    return sum(int(count) * kb for count, kb in zip(counts.values(), sizes_kb)) // 1024


def state(address: str) -> dict[str, Any] | None:
    """None if the host has no such device."""
    device = _PCI / "devices" / address
    if not device.exists():
        return None
    driver, node = _driver(address), int(files.read_text(str(device / "numa_node")) or -1)
    return {
        "driver": driver,
        "numa_node": node,
        "free_hugepages_mb": _free_hugepages_mb(node),
    }


def _unbind_and_probe(address: str, driver: str) -> None:
    """With no driver named, the kernel picks the one that it would at boot."""
    device = _PCI / "devices" / address
    if _driver(address):
        files.write_text(str(device / "driver/unbind"), address)
    files.write_text(str(device / "driver_override"), driver or "\n")
    files.write_text(str(_PCI / "drivers_probe"), address)
    files.write_text(str(device / "driver_override"), "\n")


def return_to_vfio(address: str) -> None:
    if _driver(address) != VFIO:
        _unbind_and_probe(address, VFIO)


def _run(program: str, *arguments: str) -> None:
    if path := files.which(program):
        subprocess.run(
            [path, *arguments], stdin=subprocess.DEVNULL, capture_output=True, timeout=60
        )


def lend_to_kernel(address: str) -> str:
    """Returns the port's interface, which is up."""
    was_with_vfio = _driver(address) == VFIO
    if was_with_vfio:
        journal.record(f"{address} back to {VFIO}", return_to_vfio, address)
        _unbind_and_probe(address, "")
        _run("udevadm", "settle")  # which gives the interface its name
    device = _PCI / "devices" / address
    interfaces = sorted([*device.glob("net/*"), *device.glob("virtio*/net/*")])
    if not interfaces:
        raise AgentError(f"no kernel driver takes {address}", "Load the port's driver.")
    if was_with_vfio:
        _run("ip", "link", "set", interfaces[0].name, "up")
    if not int((interfaces[0] / "flags").read_text(), 16) & 1:
        raise AgentError(f"{interfaces[0].name} is down", "Run `pollbench provision` on this lab.")
    return interfaces[0].name
