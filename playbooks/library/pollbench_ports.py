"""Hands test ports to vfio-pci, and back. With state=valid it only checks that they may be."""

from __future__ import annotations

from ansible.module_utils.pollbench import Originals, Refusal, Task, read, run_module
from ansible.module_utils.pollbench_nic import (
    BIFURCATED,
    NET,
    PCI,
    Port,
    check_crypto_device,
    check_usable,
    ip_json,
    vital_interfaces,
)

VFIO = "vfio-pci"
HARMLESS_IN_A_GROUP = ("", VFIO, "pci-stub", "pcieport")


def rebind(port: Port, driver: str) -> None:
    if port.driver:
        (port.folder / "driver/unbind").write_text(port.address)
    if driver:
        (port.folder / "driver_override").write_text(driver)
        (PCI / "drivers_probe").write_text(port.address)
    (port.folder / "driver_override").write_text("\n")


def check_group(port: Port, named: list[str]) -> None:
    if not (port.folder / "iommu_group").exists():
        raise Refusal(
            f"{port.address} is behind no IOMMU, which vfio-pci needs. Enable VT-d or AMD-Vi in "
            "the firmware, and reboot the host (or set pollbench_allow_reboot: true)."
        )
    for mate in port.group_mates:
        if mate.address not in named and mate.driver not in HARMLESS_IN_A_GROUP:
            raise Refusal(
                f"{port.address} shares its IOMMU group with {mate.address} ({mate.driver}). "
                "Add that to pollbench_ports if it is a spare port, or use another slot."
            )


def link_settings(task: Task, port: Port) -> dict[str, object]:
    links = [link for name in port.interfaces for link in ip_json(task, "address", "show", name)]
    return {
        "up": any("UP" in link["flags"] for link in links),
        "addresses": [
            f"{address['local']}/{address['prefixlen']}"
            for link in links
            for address in link["addr_info"]
            if address["scope"] == "global" and not address.get("dynamic")
        ],
    }


def take(task: Task, port: Port, originals: Originals) -> None:
    if port.driver == VFIO:
        return
    if not (task.check_only and task.params["reboot_pending"]):
        check_group(port, task.params["machine_ports"])
    if not task.change(f"bind {port.address} ({port.driver or 'no driver'}) to {VFIO}"):
        return
    task.run("modprobe", VFIO)
    originals.keep(port.address, {"driver": port.driver, **link_settings(task, port)})
    rebind(port, VFIO)
    if port.driver != VFIO:
        give_back(task, port, originals)
        raise Refusal(f"{VFIO} refused {port.address}. `dmesg` on the host says why.")


def check_not_in_use(task: Task, port: Port) -> None:
    """Unbinding would block until the program lets go."""
    if port.driver == VFIO and read(port.folder / "enable") not in ("", "0"):
        raise Refusal(f"a program is using {port.address}. End it, or wait for the run to finish.")


def give_back(task: Task, port: Port, originals: Originals) -> None:
    before = originals.values.get(port.address)
    if before is None:
        return
    check_not_in_use(task, port)
    if not task.change(f"give {port.address} back to {before['driver'] or 'no driver'}"):
        return
    if port.driver != before["driver"]:
        rebind(port, before["driver"])
    if port.driver != before["driver"]:
        raise Refusal(f"{before['driver']} refused {port.address}. `dmesg` on the host says why.")
    task.attempt("udevadm", "settle")  # which gives the interface its name
    for name in port.interfaces[:1]:
        for address in before["addresses"]:
            task.run("ip", "address", "replace", address, "dev", name)
        task.run("ip", "link", "set", name, "up" if before["up"] else "down")
    originals.forget(port.address)


def leave_with_kernel(task: Task, port: Port, originals: Originals) -> None:
    give_back(task, port, originals)
    if port.driver == VFIO and not task.check_only:
        raise Refusal(
            f"{port.address} was bound to {VFIO} by someone else. "
            "Give it back to its kernel driver with dpdk-devbind.py."
        )
    for name in port.interfaces:
        if not int(read(NET / name / "flags"), 16) & 1 and task.change(f"bring {name} up"):
            task.run("ip", "link", "set", name, "up")


def apply(task: Task) -> None:
    originals = Originals("ports")
    if task.params["state"] == "absent":
        for address in list(originals.values):
            give_back(task, Port(address), originals)
        return
    ports = [Port(address) for address in task.params["ports"]]
    vital = vital_interfaces(task, task.params["ssh_connection"])
    for port in ports:
        check_usable(port, vital)
    to_bind = [p for p in ports if task.params["driver"] == VFIO and p.driver not in BIFURCATED]
    for device in map(Port, task.params["crypto_devices"]):
        check_crypto_device(device)
        ports.append(device)
        to_bind.append(device)
    task.result["lacks_iommu"] = any(not (p.folder / "iommu_group").exists() for p in to_bind)
    if task.params["state"] == "present":
        for port in ports:
            (take if port in to_bind else leave_with_kernel)(task, port, originals)


if __name__ == "__main__":
    run_module(
        {
            "state": {"choices": ["valid", "present", "absent"], "required": True},
            "ports": {"type": "list", "elements": "str", "default": []},
            "crypto_devices": {"type": "list", "elements": "str", "default": []},
            "machine_ports": {"type": "list", "elements": "str", "default": []},
            "driver": {"choices": [VFIO, "kernel"], "default": VFIO},
            "ssh_connection": {"default": ""},
            "reboot_pending": {"type": "bool", "default": False},
        },
        apply,
    )
