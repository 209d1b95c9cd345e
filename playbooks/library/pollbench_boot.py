"""Keeps kernel arguments for the IOMMU and for CPU isolation in the boot loader. Never reboots."""

from __future__ import annotations

from pathlib import Path

from ansible.module_utils.pollbench import (
    STATE,
    Originals,
    Refusal,
    Task,
    format_cpus,
    parse_cpus,
    read,
    run_module,
)

GRUB_FILE = Path("/etc/default/grub.d/zz-pollbench.cfg")
GRUB_MENU = Path("/boot/grub/grub.cfg")
IOMMU = ["intel_iommu=on", "iommu=pt"]  # AMD's is on by default, and ignores the first


def isolation_arguments(cores: list[int]) -> list[str]:
    """nohz_full is left out: it slows every system call, so it would tax only those who sleep."""
    if not cores:
        return []
    others = parse_cpus(read("/sys/devices/system/cpu/online")) - set(cores)
    if not others:
        raise Refusal(
            "pollbench_cores leaves no CPU for the system. "
            "Take one out, or set pollbench_isolate: false."
        )
    cpus = format_cpus(cores)
    return [
        f"isolcpus=managed_irq,domain,{cpus}",
        f"rcu_nocbs={cpus}",
        f"irqaffinity={format_cpus(others)}",
    ]


def wanted_arguments(task: Task, ours: list[str], its_own: set[str]) -> list[str]:
    if task.params["state"] == "absent":
        return []
    iommu = IOMMU if task.params["lacks_iommu"] else [word for word in IOMMU if word in ours]
    wanted = [*iommu, *isolation_arguments(task.params["cores"]), *task.params["extra"]]
    return [argument for argument in dict.fromkeys(wanted) if argument not in its_own]


def write_grub(task: Task, arguments: list[str]) -> str:
    line = f'GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT {" ".join(arguments)}"\n'
    task.set_file(GRUB_FILE, line if arguments else None)
    task.run("update-grub")
    return str(read(GRUB_MENU))


def write_grubby(task: Task, arguments: list[str], old: list[str]) -> str:
    if old:
        task.run("grubby", "--update-kernel=ALL", f"--remove-args={' '.join(old)}")
    if arguments:
        task.run("grubby", "--update-kernel=ALL", f"--args={' '.join(arguments)}")
    return str(task.run("grubby", "--info=DEFAULT"))


def write_boot_loader(task: Task, arguments: list[str], old: list[str]) -> None:
    if task.has("grubby"):
        menu = write_grubby(task, arguments, old)
    elif task.has("update-grub"):
        menu = write_grub(task, arguments)
    else:
        raise Refusal(
            "the host has neither update-grub nor grubby. "
            f"Add these kernel arguments yourself and reboot: {' '.join(arguments)}"
        )
    for argument in set(arguments) - set(menu.replace('"', " ").split()):
        raise Refusal(f"the boot loader did not take {argument}. Check its configuration.")


def apply(task: Task) -> None:
    record = Originals("boot", outlasts_reboot=True)
    boot_id = read("/proc/sys/kernel/random/boot_id")
    running = set(read("/proc/cmdline").split())
    ours = record.values.get("arguments", [])
    # The record may have changed since this boot, so what we had added by then is kept apart.
    running_by_us = record.values.get(boot_id, sorted(running & set(ours)))
    # What the host boots with by its own settings stays its own, so a teardown cannot remove it.
    wanted = wanted_arguments(task, ours, its_own=running - set(running_by_us))
    if wanted != ours and task.change(f"boot with: {' '.join(wanted) or 'no arguments of ours'}"):
        write_boot_loader(task, wanted, ours)
        record.replace({"arguments": wanted, boot_id: running_by_us})
    task.result["pending"] = sorted((set(wanted) - running) | (set(running_by_us) - set(wanted)))


if __name__ == "__main__":
    run_module(
        {
            **STATE,
            "cores": {"type": "list", "elements": "int", "default": []},
            "lacks_iommu": {"type": "bool", "default": False},
            "extra": {"type": "list", "elements": "str", "default": []},
        },
        apply,
    )
