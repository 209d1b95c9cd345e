"""Columns that combine several of a trial's readings, and checks of one against another."""

import math

from pollbench.analysis.store.records import BUDGETED_LATENCY, Readings
from pollbench.testbed.parameters.point import Point

_ENERGY = {"joules_per_mpacket": "package_watts", "system_joules_per_mpacket": "system_watts"}
# How far the host's accounting may be from the truth: it counts in steps of 10 ms, and takes part
# of each wake-up for idle time.
_ACCOUNTING_CORES, _ACCOUNTING_S = 0.1, 0.02
# No program forwards a frame in less. A command that only asks a service to forward reads so.
_LEAST_CPU_PER_FRAME_S = 1e-9


def _why_absent(readings: Readings, name: str) -> str:
    return readings.absent.get(name, f"this trial does not measure {name}")


def _add_energy(readings: Readings) -> None:
    rx_pps = readings.number("rx_pps")
    for column, power in _ENERGY.items():
        watts = readings.number(power)
        if watts is None:
            readings.set(column, None, _why_absent(readings, power))
        else:
            joules = watts / rx_pps * 1e6 if rx_pps else None
            readings.set(column, joules, "no packet was forwarded")


def _check_power(readings: Readings) -> None:
    package, system = readings.number("package_watts"), readings.number("system_watts")
    if package is not None and system is not None and package > system:
        readings.doubts.append(
            f"package power ({package:.0f} W) is above the whole system's ({system:.0f} W), so "
            "one of the two sensors is wrong"
        )


def _check_own_cpu(readings: Readings) -> None:
    cores, rx_pps = readings.number("cpu_cores"), readings.number("rx_pps")
    if cores is not None and rx_pps and cores < rx_pps * _LEAST_CPU_PER_FRAME_S:
        readings.set("cpu_cores", None, "the DUT's own processes did not do its work")


def _add_other_cpu(readings: Readings) -> None:
    # cpu_cores is the DUT's own, with whatever the kernel did for it.
    busy, own = readings.number("busy_cores"), readings.number("cpu_cores")
    if busy is None or own is None:
        lacking = "busy_cores" if busy is None else "cpu_cores"
        readings.set("other_cpu_cores", None, _why_absent(readings, lacking))
        return
    # A co-runner may have CPUs of its own, and an unpinned DUT may use any.
    corunner = readings.number("corunner_cpu_cores")
    error = _ACCOUNTING_CORES + _ACCOUNTING_S / (readings.number("window_s") or math.inf)
    if own > busy + error and corunner is None:
        doubt = f"the DUT used {own:.2f} cores, and the host found its CPUs busy for {busy:.2f}"
        doubt += " (it may sample in step with constant traffic, so try pattern=poisson)"
        readings.doubts.append(doubt)
        readings.set("other_cpu_cores", None, doubt)
    else:
        readings.set("other_cpu_cores", max(0.0, busy - own - (corunner or 0)), "")


def derive(readings: Readings) -> None:
    _add_energy(readings)
    _check_power(readings)
    _check_own_cpu(readings)
    _add_other_cpu(readings)


def check_budget(readings: Readings, point: Point) -> None:
    histogram = readings.histograms.get("latency")
    if point.get("latency_budget") and histogram:
        latency_ns = histogram.percentile_ns(float(point["latency_percentile"] or 50))
        if latency_ns is not None:
            readings.values[BUDGETED_LATENCY] = latency_ns / 1e3
            readings.values["budget_met"] = latency_ns <= point.seconds("latency_budget") * 1e9
