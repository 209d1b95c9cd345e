"""Journalled changes to a network port that its kernel driver has."""

from __future__ import annotations

import glob
import os

from pollbench.testbed.agent import journal, processes

_DEVICES = "/sys/bus/pci/devices"
_COMMAND_DEADLINE_S = 20


def steer_interrupts(address: str, cpus: list[int]) -> None:
    """Deal the port's interrupts over these CPUs: receive queues first, so the nth gets the nth."""

    def is_receive_queue(number: str) -> bool:
        names = " ".join(os.listdir(f"/proc/irq/{number}")).lower()
        return any(word in names for word in ("rx", "input", "comp"))

    listed = (os.path.basename(path) for path in glob.glob(f"{_DEVICES}/{address}/msi_irqs/*"))
    numbers = [number for number in listed if os.path.isdir(f"/proc/irq/{number}")]
    numbers.sort(key=lambda number: (not is_receive_queue(number), int(number)))
    for position, number in enumerate(numbers):
        cpu = cpus[position % len(cpus)]
        journal.write_setting(f"/proc/irq/{number}/smp_affinity_list", str(cpu))


def undo_by_command(argv: list[str]) -> None:
    """Its failure means that the change was never made, or went with its device."""
    processes.run(argv, _COMMAND_DEADLINE_S)


def will_undo_by_command(undo: list[str]) -> None:
    journal.record(" ".join(undo), undo_by_command, undo)
