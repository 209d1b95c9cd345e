"""Moves interrupts and kernel work off the measured cores. Those of the test ports stay."""

from __future__ import annotations

from contextlib import suppress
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

MASKS = ("/proc/irq/default_smp_affinity", "/sys/devices/virtual/workqueue/cpumask")
BALANCER = "irqbalance"


def cpus_of(path: Path) -> set[int]:
    if path.name.endswith("_list"):
        return set(parse_cpus(read(path)))
    mask = int(read(path).replace(",", "") or "0", 16)
    return {cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1}


def text_for(path: Path, cpus: set[int]) -> str:
    if path.name.endswith("_list"):
        return str(format_cpus(cpus))
    mask = sum(1 << cpu for cpu in cpus)
    return ",".join(
        f"{mask >> 32 * word & 0xFFFFFFFF:x}" for word in range(max(cpus) // 32, -1, -1)
    )


def affinity_files(ports: list[str]) -> list[Path]:
    devices = Path("/sys/bus/pci/devices")
    of_ports = {irq.name for port in ports for irq in (devices / port).glob("msi_irqs/*")}
    irqs = sorted(Path("/proc/irq").glob("[0-9]*/smp_affinity_list"))
    return [*map(Path, MASKS), *(path for path in irqs if path.parent.name not in of_ports)]


def move(path: Path, to: set[int], originals: Originals) -> bool:
    originals.keep(str(path), read(path))
    try:
        path.write_text(text_for(path, to))
    except OSError:
        # The kernel pins timers and per-queue interrupts. The entry stays, as "already tried".
        originals.replace({**originals.values, str(path): None})
        return False
    return True


def isolate(task: Task, originals: Originals) -> None:
    cores = set(task.params["cores"])
    others = parse_cpus(read("/sys/devices/system/cpu/online")) - cores
    is_active = task.attempt("systemctl", "is-active", "--quiet", BALANCER)[0] == 0
    if is_active and task.change(f"stop {BALANCER}"):
        originals.keep(BALANCER, True)
        task.run("systemctl", "stop", BALANCER)
    misplaced = [
        path
        for path in affinity_files(task.params["ports"])
        if cpus_of(path) & cores and originals.values.get(str(path), "") is not None
    ]
    if not task.check_only:
        misplaced = [p for p in misplaced if move(p, cpus_of(p) - cores or others, originals)]
        for path in map(Path, MASKS):
            if cpus_of(path) & cores:
                raise Refusal(f"{path} still includes measured cores after it was set.")
    if misplaced:
        task.change(f"move {len(misplaced)} sources of interrupts off CPUs {format_cpus(cores)}")


def restore(task: Task, originals: Originals) -> None:
    if not originals.values or not task.change("give interrupts their CPUs back"):
        return
    for key, before in originals.values.items():
        if key == BALANCER:
            task.run("systemctl", "start", BALANCER)
        elif before is not None:
            with suppress(OSError):  # an interrupt goes when its driver does
                Path(key).write_text(before)
    originals.replace({})


def apply(task: Task) -> None:
    originals = Originals("interrupts")
    (isolate if task.params["state"] == "present" else restore)(task, originals)


if __name__ == "__main__":
    run_module(
        {
            **STATE,
            "cores": {"type": "list", "elements": "int", "default": []},
            "ports": {"type": "list", "elements": "str", "default": []},
        },
        apply,
    )
