"""The instruments on the DUT's host, which testbed/agent/meters/table.py lists."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from pollbench.analysis.errors import InputError, LabError
from pollbench.analysis.store.records import Readings
from pollbench.testbed.agent.meters import window
from pollbench.testbed.hosts.connection import ConnectionLostError
from pollbench.testbed.hosts.host import Host
from pollbench.testbed.hosts.rig import Rig
from pollbench.testbed.lab import Bmc
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parts import Dut, Meter, ProbeKind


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

    @cached_property
    def _host(self) -> Host:
        host = self._rig.dut
        # Real ports take root anyway. Elsewhere an instrument is no reason to call sudo.
        if self._rig.lab.cabled:
            with suppress(LabError):
                host = host.root
        host.call(window.discover, self._sysfs, [*host.node.ports], _bmc_fields(host.node.bmc))
        return host

    def check(self, point: Point) -> None:
        """A missing instrument refuses nothing, but is found out before any traffic."""
        _ = self._host

    @contextmanager
    def watch(self, point: Point, dut: Dut | None) -> Iterator[Meter]:
        cpus = dut.cpus if dut else self._rig.lab.dut.cores
        self._host.call(window.prepare, sorted(set(cpus)), dut.process.pid if dut else None)
        meter = _Window(self._host)
        try:
            yield meter
        finally:
            if meter.is_open:
                with suppress(ConnectionLostError):
                    self._host.call(window.abandon)


KIND = ProbeKind(make=Instruments, help="CPU time, power, frequency and counters", rank=1)
