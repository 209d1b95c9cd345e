"""The ways in which the kernel can take packets from a port to a socket."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pollbench.analysis.errors import LabError
from pollbench.analysis.store.records import Readings
from pollbench.testbed.agent import files, kbp, napi
from pollbench.testbed.hosts.host import Host
from pollbench.testbed.kernel.ports import Port
from pollbench.testbed.parameters.point import Point

_THREADED_BUSY_POLL_SINCE = (6, 19)


def _give_veth_a_napi(port: Port) -> None:
    if not port.pci_address:
        port.network.run(f"ethtool -K {port.name} gro on")


def _softirq(port: Port, cpus: list[int]) -> None:
    """veth would run the softirq on the sender's CPU. RPS moves it, with a real interrupt."""
    if not port.pci_address:
        first_cpu = cpus[0]
        mask = f"{1 << first_cpu % 32:x}" + ",00000000" * (first_cpu // 32)
        port.network.write(port.name, "queues/rx-0/rps_cpus", mask)


def _softirq_with_a_napi(port: Port, cpus: list[int]) -> None:
    _give_veth_a_napi(port)
    _softirq(port, cpus)


def threaded(port: Port, cpus: list[int]) -> None:
    _give_veth_a_napi(port)
    port.network.write(port.name, "threaded", "1")
    port.network.host.call(napi.pin_threads, port.name, cpus)


def _threaded_busy_poll(port: Port, cpus: list[int]) -> None:
    threaded(port, cpus)
    port.network.host.call(napi.start_busy_polling, port.network.path, port.name)


def _kbp(port: Port, cpus: list[int]) -> None:
    _give_veth_a_napi(port)
    port.network.host.call(kbp.attach, port.network.path, port.name, cpus)


@dataclass(frozen=True)
class ReceivePath:
    apply: Callable[[Port, list[int]], None]
    # Whether a kernel thread takes a whole CPU.
    spins: bool = False
    uses_kbp: bool = False
    # Whether a timer polls again, with the interrupt still off, after a poll that found packets.
    defers: bool = False


PATHS: Mapping[str, ReceivePath] = {
    "napi": ReceivePath(_softirq),
    "threaded": ReceivePath(threaded),
    "threaded-busy-poll": ReceivePath(_threaded_busy_poll, spins=True),
    "busy-poll-socket": ReceivePath(_softirq_with_a_napi),
    "deferred": ReceivePath(_softirq_with_a_napi, defers=True),
    "preferred-busy-poll": ReceivePath(_softirq_with_a_napi, defers=True),
    "kbp": ReceivePath(_kbp, spins=True, uses_kbp=True),
    "ee-kbp": ReceivePath(_kbp, uses_kbp=True),
}


def require_release(machine: str, release: str, point: Point) -> None:
    version = tuple(map(int, re.findall(r"\d+", release)[:2]))
    if point["receive_path"] == "threaded-busy-poll" and version < _THREADED_BUSY_POLL_SINCE:
        raise LabError(
            f"threaded-busy-poll needs Linux 6.19 or later, and {machine} runs {release}",
            "On 6.1 to 6.12, receive_path=kbp is its nearest relative.",
        )


def require(host: Host, release: str, point: Point) -> None:
    """Raise unless the host's kernel has the point's receive path."""
    require_release(host.name, release, point)
    name = point.text("receive_path")
    if PATHS[name].uses_kbp and not host.call(kbp.is_installed):
        raise LabError(
            f"{host.name} has no kbp module for Linux {release}",
            "Add kbp to pollbench_kernel_modules and provision, on 6.1 to 6.12, 7.2 or 7.3.",
        )
    if point["frequency_control"]:
        host.call(kbp.require_governor, list(host.node.cores))


class KbpCounters:
    """The module's counters over a window."""

    def __init__(self, port: Port, prefix: str) -> None:
        self._host, self._prefix = port.network.host, prefix
        self._pattern = f"{kbp.ROOT}/devices/{port.name}/*"
        self._samples: list[dict[str, str]] = []

    def mark(self) -> None:
        self._samples.clear()
        self.stop()

    def stop(self) -> None:
        texts = self._host.call(files.read_matching, self._pattern)
        self._samples.append({path.rpartition("/")[2]: text for path, text in texts.items()})

    def read(self) -> Readings:
        before, after = self._samples
        if {before.get("state"), after.get("state")} != {"polling"}:
            return Readings(invalid=["kbp was not polling the port"])
        grown = {name: int(after[name]) - int(before[name]) for name in kbp.COUNTERS}
        readings = Readings({self._prefix + name: count for name, count in grown.items()})
        if grown["rehooks"]:
            readings.invalid.append("kbp lost the port for part of the window")
        if grown["frequency_errors"]:
            readings.invalid.append("kbp could not change the CPU's frequency")
        return readings


def set_path(
    port: Port, cpus: list[int], point: Point, *, in_guest: bool = False
) -> list[KbpCounters]:
    """Call within `changes()` of the port's host. Returns the path's meters."""
    name, host = point.text("receive_path"), port.network.host
    PATHS[name].apply(port, cpus)
    if PATHS[name].defers:
        timeout_ns = round(point.seconds("gro_flush_timeout") * 1e9)
        port.network.write(port.name, "gro_flush_timeout", str(timeout_ns))
        port.network.write(port.name, "napi_defer_hard_irqs", point.text("defer_hard_irqs"))
    port.steer_interrupts(cpus)
    if not PATHS[name].uses_kbp:
        return []
    settings = {"mode": name}
    if point["linger"]:
        settings["linger_ns"] = str(round(point.seconds("linger") * 1e9))
    # A guest's CPUs have no frequency of their own.
    if point["frequency_control"] and not in_guest:
        host.call(kbp.take_governor, cpus)
        settings["frequency_control"] = "1"
    host.call(kbp.configure, port.name, settings)
    return [KbpCounters(port, "dut_guest_kbp_" if in_guest else "dut_kbp_")]
