"""The instruments on the DUT's host, which testbed/agent/meters/table.py lists."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from pollbench.analysis.errors import InputError, LabError
from pollbench.analysis.store.records import Readings
from pollbench.testbed.agent.meters import window
from pollbench.testbed.duts.box import NO_LOGIN
from pollbench.testbed.hosts.connection import ConnectionLostError
from pollbench.testbed.hosts.host import Host
from pollbench.testbed.hosts.rig import Rig
from pollbench.testbed.lab import Bmc
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.parts import Dut, Meter, ProbeKind
from pollbench.testbed.traffic import SHAPED_PATTERNS


def _bmc_fields(bmc: Bmc) -> dict[str, Any]:
    fields = asdict(bmc)
    if bmc.certificate:
        try:
            fields["certificate"] = Path(bmc.certificate).expanduser().read_text(errors="ignore")
        except OSError as error:
            raise InputError(
                f"cannot read the BMC's certificate {bmc.certificate}: {error.strerror}",
                "Check pollbench_bmc_certificate, which names a file on this machine.",
            ) from None
    return fields


class _Window:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.is_open = False

    def mark(self) -> None:
        self.is_open = True
        self._host.call(window.mark)

    def stop(self) -> None:
        self._host.call(window.stop)
        self.is_open = False

    def read(self) -> Readings:
        return Readings.from_json(self._host.call(window.read))


class Instruments:
    def __init__(self, rig: Rig, sysfs: str = "/sys") -> None:
        self._rig, self._sysfs = rig, sysfs
        self._of_a_box: bool | None = None

    @cached_property
    def _host(self) -> Host:
        host = self._rig.dut
        # Real ports take root anyway. Elsewhere an instrument is no reason to call sudo.
        if self._rig.lab.cabled:
            with suppress(LabError):
                host = host.root
        return host

    def _discover(self, point: Point) -> None:
        """Of a box, only the power can be read: the host's other instruments are not its own."""
        is_box = point.has("dut", Trait.UNREACHABLE)
        if is_box == self._of_a_box:
            return
        node, self._of_a_box = self._host.node, is_box
        bmc = _bmc_fields(node.bmc)
        if point.get("power_command"):
            bmc = {"protocol": "command", "argv": shlex.split(point.text("power_command"))}
        elif is_box and not node.bmc.address:
            bmc = {"protocol": "none"}
        self._host.call(window.discover, self._sysfs, [*node.ports], bmc, NO_LOGIN * is_box)

    def check(self, point: Point) -> None:
        """A missing instrument refuses nothing, but is found out before any traffic."""
        self._discover(point)

    @contextmanager
    def watch(self, point: Point, dut: Dut | None) -> Iterator[Meter]:
        cpus = dut.cpus if dut else self._rig.lab.dut.cores
        self._discover(point)
        over_time = point.get("pattern") in (*SHAPED_PATTERNS, "pcap")
        self._host.call(
            window.prepare, sorted(set(cpus)), dut.process.pid if dut else None, over_time
        )
        meter = _Window(self._host)
        try:
            yield meter
        finally:
            if meter.is_open:
                with suppress(ConnectionLostError):
                    self._host.call(window.abandon)


KIND = ProbeKind(make=Instruments, help="CPU time, power, frequency and counters", rank=1)
