"""Hard and soft interrupts."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable

from pollbench.testbed.agent.meters.base import HostMeter, Report, Samples, length_s, read_bytes

_COUNTER_RANGE = 1 << 32
# x86 counts these under function-call interrupts as well.
_COUNTED_TWICE = "TLB"


def _table(text: bytes) -> dict[str, dict[int, int]]:
    """The count of each source on each CPU. Arm's timer gets the name that x86's has."""
    heading, *lines = text.decode(errors="replace").splitlines()
    # Offline CPUs have no column.
    cpus = [int(name[len("CPU") :]) for name in heading.split()]
    table = {}
    for line in lines:
        source, *cells = line.split()
        if source not in ("ERR:", "MIS:", "Err:"):
            source = "LOC" if line.endswith("arch_timer") else source.rstrip(":")
            table[source] = dict(zip(cpus, map(int, cells[: len(cpus)])))
    return table


class _Counts:
    def __init__(self, before: bytes, after: bytes) -> None:
        self._before, self._after = _table(before), _table(after)
        self.sources = list(self._after)

    def total(self, sources: Iterable[str], cpus: list[int] | None = None) -> int:
        return sum(
            (count - self._before.get(source, {}).get(cpu, 0)) % _COUNTER_RANGE
            for source in sources
            for cpu, count in self._after.get(source, {}).items()
            if cpus is None or cpu in cpus
        )


class Interrupts(HostMeter):
    title = "Interrupts"
    columns = (
        "interrupts_per_s",
        "device_interrupts_per_s",
        "timer_interrupts_per_s",
        "net_rx_softirqs_per_s",
    )

    def snapshot(self) -> tuple[bytes, bytes]:
        return read_bytes("/proc/interrupts"), read_bytes("/proc/softirqs")

    def _port_sources(self) -> list[str]:
        folders = (f"{self.site.sysfs}/bus/pci/devices/{port}" for port in self.site.ports)
        return [
            os.path.basename(p) for folder in folders for p in glob.glob(f"{folder}/msi_irqs/*")
        ]

    def read(self, samples: Samples, report: Report) -> None:
        window_s = length_s(samples)
        hard, soft = map(_Counts, samples[0][1], samples[-1][1])
        counts = {
            "interrupts": hard.total((s for s in hard.sources if s != _COUNTED_TWICE), self.cpus),
            "device_interrupts": hard.total(filter(str.isdigit, hard.sources), self.cpus),
            "timer_interrupts": hard.total(["LOC"], self.cpus),
            "net_rx_softirqs": soft.total(["NET_RX"], self.cpus),
        }
        if sources := self._port_sources():
            counts["port_interrupts"] = hard.total(sources)
        else:
            report.lacks(["port_interrupts_per_s"], "the DUT has no PCI port with MSI vectors")
        report.values.update({f"{name}_per_s": n / window_s for name, n in counts.items()})
