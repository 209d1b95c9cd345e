"""What RFC 8204 asks a report to say of a host. A fact that the host does not give is None.

Runs are compared by their facts, so none is a counter or a free amount; and results are shared,
so none is a serial number.
"""

from __future__ import annotations

import glob
import json
import os
import platform
import re
from collections import Counter
from typing import Any

from pollbench.testbed.agent import AgentError, files, processes

_CPU = "sys/devices/system/cpu"
# Boot arguments may hold disk and iSCSI passwords, so only these keep their values.
_TUNING_ARGUMENTS = re.compile(
    r"isolcpus|nohz(_full)?|rcu_\w+|irqaffinity|\w*hugepage\w*|\w*iommu(\.\w+)?|vfio[\w.-]+"
    r"|(intel|amd)_pstate|(intel_idle|processor|cpuidle|cpufreq)\.\w+|idle|mitigations|spec\w+"
    r"|pti|mds|l1tf|retbleed|tsx|tsc|clocksource|nosmt|(max|nr_)cpus|mem|numa\w*|pci|pcie_\w+"
    r"|preempt|skew_tick|nmi_watchdog|mce|audit|selinux|apparmor|psi|rdt"
)
_PCI_EXPRESS_CAPABILITY = 0x10


def _line(path: str) -> str | None:
    return (files.read_text(path) or "").strip() or None


def _fields(text: str | None, separator: str = ":") -> dict[str, str]:
    """Of several lines with one name, the first."""
    pairs = (line.partition(separator) for line in reversed((text or "").splitlines()))
    return {key.strip(): value.strip().strip('"') for key, _, value in pairs}


def _distinct(pattern: str) -> str | None:
    """What these files say, which is usually the same for each CPU."""
    return ", ".join(dict.fromkeys(files.read_matching(pattern).values())) or None


def _link_name(path: str) -> str | None:
    return os.path.basename(os.readlink(path)) if os.path.islink(path) else None


def _output(*argv: str) -> str | None:
    try:
        return processes.check(list(argv), 5).strip()
    except AgentError:
        return None


def boot_line(text: str) -> str:
    words = re.findall(r'(?:"[^"]*"?|[^\s"])+', text)
    kept = []
    # What follows -- is for init, not for the kernel.
    for word in words[: words.index("--")] if "--" in words else words:
        name, has_value, _ = word.partition("=")
        if _TUNING_ARGUMENTS.fullmatch(name):
            kept.append(word)
        elif re.fullmatch(r"[\w.-]+", name):
            kept.append(f"{name}=..." if has_value else name)
    return " ".join(kept)


def _firmware(root: str) -> dict[str, str | None]:
    names = ("sys_vendor", "product_name", "board_name", "bios_vendor", "bios_version", "bios_date")
    return {name: _line(f"{root}/sys/class/dmi/id/{name}") for name in names}


def _dimms(root: str) -> list[str] | None:
    """From udev's copy of the firmware's table, which takes no root; else from EDAC."""
    table = _fields(files.read_text(f"{root}/run/udev/data/+dmi:id"), "=")
    found = []
    for key, size_bytes in sorted(table.items()):
        if device := re.fullmatch(r"(E:MEMORY_DEVICE_\d+)_SIZE", key):
            kind, speed, maker, part = (
                table.get(f"{device[1]}_{name}")
                for name in ("TYPE", "CONFIGURED_SPEED_MTS", "MANUFACTURER", "PART_NUMBER")
            )
            words = (f"{int(size_bytes) >> 20} MB", kind, speed and f"{speed} MT/s", maker, part)
            found.append(" ".join(filter(None, words)))
    if not found:
        folders = glob.glob(f"{root}/sys/devices/system/edac/mc/mc*/dimm*")
        found = [f"{_line(f'{d}/size')} MB {_line(f'{d}/dimm_mem_type')}" for d in folders]
    return [f"{count} x {dimm}" for dimm, count in sorted(Counter(found).items())] or None


def _caches(root: str) -> dict[str, str | None]:
    folders = sorted(glob.glob(f"{root}/{_CPU}/cpu0/cache/index*"))
    return {f"L{_line(f'{f}/level')} {_line(f'{f}/type')}": _line(f"{f}/size") for f in folders}


def _power(root: str) -> dict[str, Any]:
    cpus = f"{root}/{_CPU}"
    policies = f"{cpus}/cpufreq/policy*"
    no_turbo, boost = _line(f"{cpus}/intel_pstate/no_turbo"), _line(f"{cpus}/cpufreq/boost")
    states = sorted(glob.glob(f"{cpus}/cpu0/cpuidle/state*"))
    return {
        "cpufreq_driver": _distinct(f"{policies}/scaling_driver"),
        "governor": _distinct(f"{policies}/scaling_governor"),
        "min_khz": _distinct(f"{policies}/scaling_min_freq"),
        "max_khz": _distinct(f"{policies}/scaling_max_freq"),
        "energy_preference": _distinct(f"{policies}/energy_performance_preference"),
        "turbo": no_turbo == "0" if no_turbo else boost and boost == "1",
        "cpuidle_driver": _line(f"{cpus}/cpuidle/current_driver"),
        "cpuidle_governor": _line(f"{cpus}/cpuidle/current_governor_ro"),
        "cstates": [_line(f"{s}/name") for s in states if _line(f"{s}/disable") != "1"] or None,
        "pcie_aspm": _line(f"{root}/sys/module/pcie_aspm/parameters/policy"),
    }


def _hugepages(root: str) -> dict[str, int]:
    pools = files.read_matching(f"{root}/sys/devices/system/node/node*/hugepages/*/nr_hugepages")
    return {
        f"{path.split('/')[-4]} {path.split('/')[-2][len('hugepages-') :]}": int(count)
        for path, count in pools.items()
    }


def _transfer_sizes(device: str) -> dict[str, int | None]:
    """From the Device Control register. Only root can read as far as the capabilities."""
    try:
        with open(f"{device}/config", "rb") as file:
            config = file.read(256)
        offset = config[0x34]
        # Bounded, since a device that has fallen off the bus reads as a loop.
        for _ in range(48):
            if offset and config[offset] == _PCI_EXPRESS_CAPABILITY:
                control = config[offset + 8] | config[offset + 9] << 8
                return {
                    "max_payload_bytes": 128 << (control >> 5 & 7),
                    "max_read_request_bytes": 128 << (control >> 12 & 7),
                }
            offset = offset and config[offset + 1]
    except (OSError, IndexError):
        pass
    return {"max_payload_bytes": None, "max_read_request_bytes": None}


def _slot(root: str, device: str) -> str | None:
    """A card may have a bridge of its own between its ports and the slot."""
    way = {part.rpartition(".")[0] for part in os.path.realpath(device).split("/")}
    slots = files.read_matching(f"{root}/sys/bus/pci/slots/*/address")
    names = (path.split("/")[-2] for path, address in slots.items() if address in way)
    return next(names, _line(f"{device}/label"))


def _port(root: str, address: str) -> dict[str, Any]:
    device = f"{root}/sys/bus/pci/devices/{address}"
    names = ["vendor", "device", "subsystem_vendor", "subsystem_device", "revision", "numa_node"]
    names += [f"{which}_link_{what}" for which in ("current", "max") for what in ("speed", "width")]
    interfaces = [os.path.basename(path) for path in glob.glob(f"{device}/net/*")]
    driver = _fields(_output("ethtool", "-i", interfaces[0])) if interfaces else {}
    listed = _fields(_output("lspci", "-vmm", "-s", address))
    vectors = (os.path.basename(path) for path in glob.glob(f"{device}/msi_irqs/*"))
    affinities = {_line(f"{root}/proc/irq/{number}/smp_affinity_list") for number in vectors}
    return {
        **{name: _line(f"{device}/{name}") for name in names},
        "model": f"{listed.get('Vendor')} {listed['Device']}" if "Device" in listed else None,
        "driver": _link_name(f"{device}/driver"),
        "firmware": driver.get("firmware-version") or None,
        "slot": _slot(root, device),
        "iommu": _line(f"{device}/iommu_group/type"),
        "interrupt_cpus": sorted(filter(None, affinities)) or None,
        **_transfer_sizes(device),
    }


def _build(prefix: str | None) -> dict[str, Any] | None:
    try:
        stamp = json.loads(_line(f"{prefix}/build.json") or "") if prefix else None
    except ValueError:
        return None
    return {k: v for k, v in stamp.items() if k != "files"} if isinstance(stamp, dict) else None


def _dpdk_version(prefix: str | None) -> str | None:
    if not prefix:
        return _output("pkg-config", "--modversion", "libdpdk")
    pattern = f"{glob.escape(os.path.expanduser(prefix))}/lib*/**/pkgconfig/libdpdk.pc"
    found = sorted(glob.glob(pattern, recursive=True))
    return _fields(files.read_text(found[0])).get("Version") if found else None


def _irqbalance_runs(root: str) -> bool:
    return "irqbalance" in files.read_matching(f"{root}/proc/[0-9]*/comm").values()


def gather(
    ports: list[str],
    build_prefix: str | None = None,
    dpdk_prefix: str | None = None,
    root: str = "",
) -> dict[str, Any]:
    cpu = _fields(files.read_text(f"{root}/proc/cpuinfo"))
    topology = f"{root}/{_CPU}/cpu[0-9]*/topology"
    node_cpus = files.read_matching(f"{root}/sys/devices/system/node/node*/cpulist")
    clocks = f"{root}/sys/devices/system/clocksource/clocksource0"
    return {
        "cpu_model": cpu.get("model name"),
        "microcode": cpu.get("microcode"),
        "virtual_machine": "hypervisor" in cpu.get("flags", "").split(),
        "sockets": len({*files.read_matching(f"{topology}/physical_package_id").values()}) or None,
        "cores": len({*files.read_matching(f"{topology}/thread_siblings_list").values()}) or None,
        "smt": _line(f"{root}/{_CPU}/smt/control"),
        "caches": _caches(root),
        "online_cpus": _line(f"{root}/{_CPU}/online"),
        "allowed_cpus": sorted(os.sched_getaffinity(0)),
        "isolated_cpus": _line(f"{root}/{_CPU}/isolated"),
        "numa_nodes": _line(f"{root}/sys/devices/system/node/online"),
        "numa_cpus": {path.split("/")[-2]: cpus for path, cpus in node_cpus.items()},
        "memory": _fields(files.read_text(f"{root}/proc/meminfo")).get("MemTotal"),
        "dimms": _dimms(root),
        "hugepages": _hugepages(root),
        "transparent_hugepages": _line(f"{root}/sys/kernel/mm/transparent_hugepage/enabled"),
        "platform": _firmware(root),
        "power": _power(root),
        "irq_default_affinity": _line(f"{root}/proc/irq/default_smp_affinity"),
        "irqbalance": _irqbalance_runs(root),
        "clocksource": _line(f"{clocks}/current_clocksource"),
        "os": _fields(files.read_text(f"{root}/etc/os-release"), "=").get("PRETTY_NAME"),
        "kernel": platform.release(),
        "boot_line": boot_line(_line(f"{root}/proc/cmdline") or "") or None,
        "dpdk": _dpdk_version(dpdk_prefix),
        "build": _build(build_prefix),
        "ports": {address: _port(root, address) for address in ports},
    }
