"""DPDK programs that are not ours: testpmd, or any command. They are measured from outside."""

import shlex
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from pollbench.analysis.errors import InputError, LabError
from pollbench.analysis.store.records import Readings
from pollbench.analysis.views import Row
from pollbench.testbed import eal
from pollbench.testbed.agent import cputime, files, programs, telemetry
from pollbench.testbed.duts import calibration, own_code, paced, preload
from pollbench.testbed.hosts.host import Host
from pollbench.testbed.hosts.process import Command, Process
from pollbench.testbed.hosts.rig import Rig
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.kinds import Choice, CommandLine
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.parts import Dut, DutKind, End, Link, LinkKind, Meter, Ports

TERMINATE = signal.SIGTERM
_MEMORY_MB = 1024
_PAGE_BYTES, _MBUF_SPARE_BYTES = 4096, 256
_PACKED = ("--mp-alloc=anon", "--no-iova-contig")
_FREED_AT_ONCE = 64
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
    traffic_extra: Mapping[str, Any] = {}

    def __init__(
        self, host: Host, process: Process, cpus: Sequence[int], pace: Meter | None
    ) -> None:
        self._host, self.process, self.cpus, self._pace = host, process, cpus, pace
        # What the way it was started adds to every reading.
        self.facts: Row = {}
        # In place of telemetry, for ports that are no ethdev. It is asked after the traffic.
        self.own_counters: Callable[[], Readings] | None = None
        # In place of its processes' CPU time, where the kernel works for it.
        self.whole_cpus: Meter | None = None
        # The ports whose addresses it is to be asked for.
        self.devices: Sequence[str] = ()
        self._macs: Sequence[str] = ()
        self._cpu: list[tuple[float, dict[str, float]]] = []
        self._ports: list[dict[str, Any] | None] = []

    @property
    def macs(self) -> Sequence[str]:
        """Known once it is up. A switch would flood frames to any other address."""
        if self.devices and not self._macs:
            known = self._host.call(telemetry.port_macs, self._host.scratch)
            self._macs = [known[name] for name in self.devices if known.keys() >= {*self.devices}]
        return self._macs

    @macs.setter
    def macs(self, macs: Sequence[str]) -> None:
        self._macs = macs

    def _port_counters(self) -> dict[str, Any] | None:
        if self.own_counters or self.whole_cpus:
            return None
        return self._host.call(telemetry.port_counters, self._host.scratch)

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
        if self._pace:
            self._pace.mark()
        self._ports = [self._port_counters()]
        self._cpu = [self._host.call(cputime.sample, self.process.pid)]
        if self.whole_cpus:
            self.whole_cpus.mark()

    def stop(self) -> None:
        if self.whole_cpus:
            self.whole_cpus.stop()
        self._cpu.append(self._host.call(cputime.sample, self.process.pid))
        self._ports.append(self._port_counters())
        if self._pace:
            self._pace.stop()

    def read(self) -> Readings:
        before, after = self._ports
        if (before and not after) or self._host.call(cputime.is_stopped, self.process.pid):
            self.process.check_alive()
            raise self.process.failure("hung")
        (start_s, used_before_s), (end_s, used_after_s) = self._cpu
        used_s = sum(s - used_before_s.get(pid, 0) for pid, s in used_after_s.items())
        readings = self._pace.read() if self._pace else Readings()
        readings.values |= self.facts
        cores = used_s / (end_s - start_s) if used_before_s.keys() <= used_after_s.keys() else None
        readings.set("cpu_cores", cores, "one of the DUT's processes ended within the window")
        for name, column in {**_COUNTERS, "now_s": "dut_elapsed_s"}.items():
            readings.set(
                column, after[name] - before[name] if before and after else None, _NO_TELEMETRY
            )
        if before and after:
            for queue, counts in enumerate(zip(before["queues"], after["queues"], strict=True)):
                if counts[1]:
                    readings.values[f"dut_queue{queue}_packets"] = counts[1] - counts[0]
        if self.own_counters:
            readings.update(self.own_counters())
        if self.whole_cpus:
            readings.update(self.whole_cpus.read())
        return readings


def _testpmd_name(host: Host) -> str:
    prefix = host.node.dpdk_prefix
    return f"{prefix}/bin/dpdk-testpmd" if prefix else "dpdk-testpmd"


def _can_pack(end: End, point: Point, mbufs: int) -> bool:
    """Without hugepages testpmd puts one buffer on each page, and so every header in the same few
    cache sets. Our forwarder packs them. testpmd can too, in memory that it locks and that a vhost
    peer cannot see.
    """
    private = not end.hugepages and point.has("link", Trait.PRIVATE_MEMORY)
    return private and end.host.call(programs.may_lock_memory, mbufs * _PAGE_BYTES)


def _testpmd(end: End, point: Point, eal_words: list[str], peer_macs: Sequence[str]) -> list[str]:
    queues, ring_size = point.integer("queues"), point.integer("ring_size")
    mbufs = end.held_mbufs + 8192 + 2 * ring_size * queues * end.port_count
    largest = point.integer("max_frame_bytes")
    jumbo = [f"--mbuf-size={largest + _MBUF_SPARE_BYTES}"]
    # memif states 1518 bytes, but carries whatever fits the buffers.
    jumbo += [f"--max-pkt-len={largest}"] * (not point.has("link", Trait.PRIVATE_MEMORY))
    ids = eal.port_ids(end)
    virtio = all(device.startswith("net_virtio_user") for device in eal.port_devices(end))
    workers = eal_words[eal_words.index("--lcores") + 1].count(",")
    return [
        _testpmd_name(end.host),
        *eal_words,
        "--",
        f"--forward-mode={point['testpmd_mode']}",
        f"--nb-cores={workers}",
        *(f"--{name}={queues}" for name in ("rxq", "txq")),
        *(f"--{name}={ring_size}" for name in ("rxd", "txd")),
        # As our forwarder does. Left alone, virtio frees a whole ring's buffers in one stall.
        *[f"--txfreet={ring_size - _FREED_AT_ONCE}"] * (virtio and ring_size > 2 * _FREED_AT_ONCE),
        f"--total-num-mbufs={mbufs}",
        *(jumbo if eal.is_jumbo(point) else ()),
        f"--portlist={','.join(map(str, ids))}",
        *(f"--eth-peer={ids[port]},{mac}" for port, mac in enumerate(peer_macs)),
        # Looped frames never run out, so it must not try to flush them.
        "--no-flush-rx",
        "--no-mlockall",
        "--disable-link-check",
        *(_PACKED if _can_pack(end, point, mbufs) else ()),
    ]


def _command(_: End | None, point: Point, eal_words: list[str], __: Sequence[str]) -> list[str]:
    argv = []
    for word in shlex.split(point.text("dut_command")):
        # Inside a longer word, such as the script of `sh -c`, they arrive quoted for a shell.
        argv += eal_words if word == "{eal}" else [word.replace("{eal}", shlex.join(eal_words))]
    return argv


@contextmanager
def running(
    rig: Rig,
    link: Link,
    point: Point,
    argv: Sequence[str],
    environment: Mapping[str, str],
    stop_signal: signal.Signals = signal.SIGINT,
) -> Iterator[ExternalDut]:
    """Any program at the DUT's end of the link, under the point's policy."""
    end, cpus = link.dut, sorted(set(eal.dut_worker_cpus(rig.lab, point)))
    pace = paced.Preloaded(end.host, point) if paced.is_paced(point) else None
    command = Command(
        [*end.launcher, *argv],
        eal.environment(end)
        | (pace.environment if pace else {})
        | calibration.environment(rig, point)
        | dict(environment),
        cpus=cpus if point.has("dut", Trait.IN_KERNEL) else (),
        talks=False,
        stop_signal=stop_signal,
        may_detach=point.has("dut", Trait.OPAQUE),
    )
    with end.host.start("DUT", command) as process:
        dut = ExternalDut(end.host, process, cpus, pace)
        if point.has("link", Trait.CABLED):
            dut.devices = [device.partition(",")[0] for device in eal.port_devices(end)]
        yield dut


def _eal_words(lab: Lab, point: Point, end: End | Ports) -> list[str]:
    memory_mb = _MEMORY_MB * -(-point.integer("max_frame_bytes") // 4096)
    return eal.arguments(end, eal.dut_worker_cpus(lab, point), memory_mb, telemetry=True)


@contextmanager
def _start(
    arguments: _Arguments, rig: Rig, link: Link, point: Point, peer_macs: Sequence[str]
) -> Iterator[Dut]:
    argv = arguments(link.dut, point, _eal_words(rig.lab, point, link.dut), peer_macs)
    with running(rig, link, point, argv, {}) as dut:
        if arguments is _testpmd and not link.dut.hugepages:
            dut.facts["dut_pool_packed"] = _PACKED[0] in argv
        if link.generator is None:
            dut.await_packets(rig.deadline_s(_START_DEADLINE_S))
        yield dut


def program_needs(rig: Rig, point: Point, name: str, if_missing: str = "") -> list[str]:
    if not (path := rig.dut.call(files.which, name)):
        raise LabError(f"{rig.dut.name}: there is no program '{name}'", if_missing)
    preload.refuse_policy(point)
    pace = paced.needs(rig.dut, path) if paced.is_paced(point) else ()
    return [path, *pace, *own_code.libraries(rig.dut, point).values()]


def _shown_command(lab: Lab, point: Point) -> list[str]:
    eal_words = _eal_words(lab, point, point.part("link", LinkKind).preview(lab, point))
    return [f"start: {shlex.join(_command(None, point, eal_words, ()))}"]


def _validate_command(_: Lab, point: Point) -> None:
    if "{eal}" not in str(point["dut_command"]):
        raise InputError(
            "dut=command needs a dut_command with {eal} where the EAL arguments go",
            "For instance: --set dut_command='dpdk-testpmd {eal} -- --forward-mode=io'",
        )
    calibration.validate(point)


def dpdk_dut(
    program: str | Callable[[Rig, Point], str],
    arguments: _Arguments,
    *,
    help: str = "",
    parameters: Sequence[Param] = (),
    if_missing: str = "Install it on the DUT, or give its full path there.",
) -> DutKind:
    """Any DPDK program as a DUT, with a policy from the preloaded library.

    `arguments(end, point, eal_words, peer_macs)` returns its whole command line.
    """

    def needs(rig: Rig, point: Point) -> list[str]:
        name = program if isinstance(program, str) else program(rig, point)
        return program_needs(rig, point, name, if_missing)

    return DutKind(
        start=partial(_start, arguments),
        validate=lambda _, point: calibration.validate(point),
        caveats=calibration.caveats,
        needs=needs,
        help=help,
        traits=(Trait.TAKES_POLICY,),
        parameters=parameters,
    )


TESTPMD = replace(
    dpdk_dut(
        lambda rig, _: _testpmd_name(rig.dut),
        _testpmd,
        help="DPDK's own forwarder",
        parameters=[
            Param("testpmd_mode", Choice("mac", "io"), "mac", "io touches no frame", "dut")
        ],
        if_missing="Run `pollbench provision`.",
    ),
    rank=1,
)
_COMMAND = "a DPDK program to test; {eal} becomes the EAL arguments for the lab's ports and cores"
COMMAND = replace(
    dpdk_dut(
        lambda _, point: shlex.split(point.text("dut_command"))[0],
        _command,
        help="any DPDK program",
        parameters=[Param("dut_command", CommandLine(), None, _COMMAND, "dut")],
        if_missing="Give its full path on the DUT.",
    ),
    validate=_validate_command,
    commands=_shown_command,
    traits=(Trait.TAKES_POLICY, Trait.OPAQUE),
    rank=4,
)
