"""DPDK programs that are not ours: testpmd, or any command. They are measured from outside."""

import shlex
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from pollbench.analysis.errors import InputError, LabError
from pollbench.analysis.records import Readings
from pollbench.testbed import eal
from pollbench.testbed.agent import cputime, files, telemetry
from pollbench.testbed.host import Host
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parts import Dut, DutKind, End, Link
from pollbench.testbed.process import Command, Process
from pollbench.testbed.rig import Rig

_MEMORY_MB = 1024
_START_DEADLINE_S = 15
_START_POLL_S = 0.02
_COUNTERS = {
    "ipackets": "dut_rx_packets",
    "opackets": "dut_tx_packets",
    "imissed": "dut_drops_port_missed",
    "rx_nombuf": "dut_drops_no_mbuf",
}
_NO_TELEMETRY = "the program does not answer on DPDK's telemetry socket"

# Takes the DUT's end of the link, the point, the EAL arguments and the peers' MAC addresses.
_Arguments = Callable[[End, Point, list[str], Sequence[str]], list[str]]


class ExternalDut:
    macs: Sequence[str] = ()
    traffic_extra: Mapping[str, Any] = {}

    def __init__(self, host: Host, process: Process, cpus: Sequence[int], runtime: str) -> None:
        self._host, self.process, self.cpus, self._runtime = host, process, cpus, runtime
        self._cpu: list[tuple[float, dict[str, float]]] = []
        self._ports: list[dict[str, Any] | None] = []

    def _port_counters(self) -> dict[str, Any] | None:
        return self._host.call(telemetry.port_counters, self._runtime)

    def await_packets(self, deadline_s: float) -> None:
        """For a link with no generator to tell when the program has started."""
        until_s = time.monotonic() + deadline_s
        while not ((counters := self._port_counters()) and counters["ipackets"]):
            self.process.check_alive()
            if time.monotonic() > until_s:
                problem = "received nothing" if counters else f"gave no counters ({_NO_TELEMETRY})"
                raise self.process.failure(f"{problem} within {deadline_s:g} s")
            time.sleep(_START_POLL_S)

    def mark(self) -> None:
        # Answering costs the program CPU time, so its counters are read outside the CPU window.
        self._ports = [self._port_counters()]
        self._cpu = [self._host.call(cputime.sample, self.process.pid)]

    def stop(self) -> None:
        self._cpu.append(self._host.call(cputime.sample, self.process.pid))
        self._ports.append(self._port_counters())

    def read(self) -> Readings:
        before, after = self._ports
        if (before and not after) or self._host.call(cputime.is_stopped, self.process.pid):
            self.process.check_alive()
            raise self.process.failure("hung")
        (start_s, used_before_s), (end_s, used_after_s) = self._cpu
        used_s = sum(s - used_before_s.get(pid, 0) for pid, s in used_after_s.items())
        readings = Readings()
        cores = used_s / (end_s - start_s) if used_before_s.keys() <= used_after_s.keys() else None
        readings.set("cpu_cores", cores, "one of the DUT's processes ended within the window")
        for name, column in {**_COUNTERS, "now_s": "dut_elapsed_s"}.items():
            readings.set(
                column, after[name] - before[name] if before and after else None, _NO_TELEMETRY
            )
        return readings


def _testpmd(end: End, point: Point, eal_words: list[str], peer_macs: Sequence[str]) -> list[str]:
    queues, ring_size = point.integer("queues"), point.integer("ring_size")
    mbufs = end.held_mbufs + 8192 + 2 * ring_size * queues * end.port_count
    workers = eal_words[eal_words.index("--lcores") + 1].count(",")
    return [
        "dpdk-testpmd",
        *eal_words,
        "--",
        "--forward-mode=mac",
        f"--nb-cores={workers}",
        *(f"--{name}={queues}" for name in ("rxq", "txq")),
        *(f"--{name}={ring_size}" for name in ("rxd", "txd")),
        f"--total-num-mbufs={mbufs}",
        *(f"--eth-peer={port},{mac}" for port, mac in enumerate(peer_macs)),
        # Looped frames never run out, so it must not try to flush them.
        "--no-flush-rx",
        "--no-mlockall",
        "--disable-link-check",
    ]


def _command(_: End, point: Point, eal_words: list[str], __: Sequence[str]) -> list[str]:
    argv = []
    for word in shlex.split(point.text("dut_command")):
        # Inside a longer word, such as the script of `sh -c`, they arrive quoted for a shell.
        argv += eal_words if word == "{eal}" else [word.replace("{eal}", shlex.join(eal_words))]
    return argv


@contextmanager
def _start(
    arguments: _Arguments, rig: Rig, link: Link, point: Point, peer_macs: Sequence[str]
) -> Iterator[Dut]:
    end, cpus = link.dut, eal.dut_worker_cpus(rig.lab, point)
    eal_words = eal.arguments(end, cpus, _MEMORY_MB, telemetry=True)
    command = Command(
        [*end.launcher, *arguments(end, point, eal_words, peer_macs)],
        eal.environment(end),
        talks=False,
        stop_signal=signal.SIGINT,
    )
    with end.host.start("DUT", command) as process:
        dut = ExternalDut(end.host, process, sorted(set(cpus)), end.host.scratch)
        if link.generator is None:
            dut.await_packets(rig.deadline_s(_START_DEADLINE_S))
        yield dut


def _validate_command(_: Lab, point: Point) -> None:
    if "{eal}" not in str(point["dut_command"]):
        raise InputError(
            "dut=command needs a dut_command with {eal} where the EAL arguments go",
            "For instance: --set dut_command='dpdk-testpmd {eal} -- --forward-mode=io'",
        )


def _find(rig: Rig, name: str, fix: str) -> list[str]:
    path = rig.dut.call(files.which, name)
    if not path:
        raise LabError(f"{rig.dut.name}: there is no program '{name}'", fix)
    return [path]


TESTPMD = DutKind(
    start=partial(_start, _testpmd),
    needs=lambda rig, _: _find(rig, "dpdk-testpmd", "Run `pollbench provision`."),
)
COMMAND = DutKind(
    start=partial(_start, _command),
    validate=_validate_command,
    needs=lambda rig, point: _find(
        rig, shlex.split(point.text("dut_command"))[0], "Give its full path on the DUT."
    ),
)
