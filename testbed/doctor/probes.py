"""Tries each instrument on the idle DUT, and asks which host settings it has."""

import time
from collections.abc import Iterator

from pollbench.analysis.columns import digits
from pollbench.analysis.errors import PollbenchError
from pollbench.analysis.store.records import Readings
from pollbench.testbed.agent import files, tuning
from pollbench.testbed.agent.meters import bmc, cpu, ipmi
from pollbench.testbed.agent.meters.table import METERS
from pollbench.testbed.doctor.finding import Finding, point_with, refusal
from pollbench.testbed.hosts.rig import Rig
from pollbench.testbed.probes.instruments import Instruments
from pollbench.testbed.probes.tuning import spared_cpus

_WINDOW_S = 0.3
_BMC_WINDOW_S = 4 * bmc.INTERVAL_S
_NOTICEABLE_CORES = 0.2


def _watch_idle_host(rig: Rig) -> Readings:
    has_bmc = rig.dut.node.bmc.address or any(rig.dut.call(files.exists, d) for d in ipmi.DEVICES)
    with Instruments(rig).watch(point_with(rig.lab), None) as meter:
        meter.mark()
        time.sleep(_BMC_WINDOW_S if has_bmc else _WINDOW_S)
        meter.stop()
        return meter.read()


def instruments(rig: Rig) -> Iterator[Finding]:
    try:
        readings = _watch_idle_host(rig)
    except PollbenchError as error:
        yield refusal("problem", "probes", error)
        return
    # With no DUT, there are no threads to read.
    for kind in (kind for kind in METERS if kind is not cpu.Threads):
        column = kind.columns[0]
        if (value := readings.number(column)) is None:
            yield Finding("absent", kind.title, readings.absent[column])
        else:
            yield Finding("ok", kind.title, f"{column} reads {digits(value)}")
    if (busy := readings.number("busy_cores") or 0) > _NOTICEABLE_CORES:
        text = f"other programs are using {busy:.2f} cores of the DUT's CPUs"
        yield Finding("warning", "load", text, "Stop them, or they will distort CPU and latency.")


def settings(rig: Rig, sysfs: str = "/sys") -> Iterator[Finding]:
    offers, lacking = rig.dut.call(tuning.survey, sysfs, spared_cpus(rig))
    for key, values in offers.items():
        yield Finding("ok", key, values)
    yield Finding("ok", "nice", "-20 to 19")
    # They usually share a cause, and so a fix.
    for number, (key, cause) in enumerate(lacking.items(), start=1):
        yield Finding("absent", key, cause, tuning.IN_FIRMWARE if number == len(lacking) else "")
