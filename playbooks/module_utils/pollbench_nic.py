"""A PCI network port, and the checks that keep provisioning from cutting a host off."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ansible.module_utils.pollbench import Refusal, Task, read

PCI = Path("/sys/bus/pci")
NET = Path("/sys/class/net")
# DPDK drives these through their kernel driver.
BIFURCATED = ("mlx4_core", "mlx5_core", "mana")
# Co-processors (QuickAssist), encryption controllers, processing accelerators.
CRYPTO_CLASSES = ("0x0b40", "0x10", "0x12")


class Port:
    def __init__(self, address: str) -> None:
        self.address = address
        self.folder = (PCI / "devices" / address).resolve()

    @property
    def driver(self) -> str:
        link = self.folder / "driver"
        return link.resolve().name if link.exists() else ""

    @property
    def is_network(self) -> bool:
        return bool(read(self.folder / "class").startswith("0x02"))

    @property
    def interfaces(self) -> list[str]:
        return sorted(net.name for net in NET.iterdir() if self.folder in net.resolve().parents)

    @property
    def virtual_functions(self) -> list[Port]:
        return [Port(link.resolve().name) for link in self.folder.glob("virtfn*")]

    @property
    def group_mates(self) -> list[Port]:
        members = self.folder.glob("iommu_group/devices/*")
        return [Port(member.name) for member in members if member.name != self.address]


def ip_json(task: Task, *argv: str) -> list[dict[str, Any]]:
    return list(json.loads(task.run("ip", "-json", *argv) or "[]"))


def _with_lower_layers(name: str) -> set[str]:
    """A bond, bridge or VLAN depends on the interfaces below it."""
    lowers = (link.name[len("lower_") :] for link in (NET / name).glob("lower_*"))
    return {name}.union(*map(_with_lower_layers, lowers))


def _default_route_interfaces(task: Task) -> list[str]:
    routes = ip_json(task, "route", "show", "table", "all")  # both IP versions
    defaults = (route for route in routes if route.get("dst") == "default")
    return [hop["dev"] for way in defaults for hop in way.get("nexthops", [way]) if "dev" in hop]


def _ssh_interfaces(task: Task, ssh_connection: str) -> list[str]:
    if not ssh_connection:
        return []
    client, _, server, _ = (word.split("%")[0] for word in ssh_connection.split())
    holders = [
        link["ifname"]
        for link in ip_json(task, "address")
        if any(address.get("local") == server for address in link["addr_info"])
    ]
    status, way_back, _ = task.attempt("ip", "-json", "route", "get", client)
    return holders + ([route["dev"] for route in json.loads(way_back)] if status == 0 else [])


def vital_interfaces(task: Task, ssh_connection: str) -> dict[str, str]:
    """The interfaces that must stay with the kernel, each with what it carries."""
    carriers = {
        "the default route": _default_route_interfaces(task),
        "the SSH connection": _ssh_interfaces(task, ssh_connection),
    }
    return {
        lower: duty
        for duty, names in carriers.items()
        for name in names
        for lower in _with_lower_layers(name)
    }


def check_crypto_device(device: Port) -> None:
    """A slip in the address must not take a disk controller from the kernel."""
    if not read(device.folder / "class").startswith(CRYPTO_CLASSES):
        raise Refusal(
            f"pollbench_crypto_device: {device.address} is not a crypto card of this host. "
            "`dpdk-devbind.py --status-dev crypto` lists them."
        )


def check_usable(port: Port, vital: dict[str, str]) -> None:
    if not port.is_network:
        ports = (Port(path.name) for path in sorted(PCI.glob("devices/*")))
        known = [f"{p.address} {' '.join(p.interfaces)}".strip() for p in ports if p.is_network]
        raise Refusal(
            f"pollbench_ports: {port.address} is not a network port of this host. "
            f"It has: {', '.join(known) or 'none'}."
        )
    for name in (name for part in [port, *port.virtual_functions] for name in part.interfaces):
        if name in vital:
            raise Refusal(
                f"pollbench_ports: {port.address} ({name}) carries {vital[name]}, so it is left "
                "alone. Name a port that is cabled for tests only."
            )
        # This also covers Open vSwitch, whose bridges show no lower layers.
        if (NET / name / "master").exists():
            raise Refusal(
                f"pollbench_ports: {port.address} ({name}) is part of "
                f"{(NET / name / 'master').resolve().name}. Take it out, or name another port."
            )
