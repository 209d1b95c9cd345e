"""Columns that combine an instrument's reading with the trial's final figures."""

from pollbench.analysis.records import Readings

_ENERGY = {"joules_per_mpacket": "package_watts", "system_joules_per_mpacket": "system_watts"}


def _why_absent(readings: Readings, name: str) -> str:
    return readings.absent.get(name, f"this trial does not measure {name}")


def derive(readings: Readings) -> None:
    rx_pps = readings.number("rx_pps")
    for column, power in _ENERGY.items():
        watts = readings.number(power)
        if watts is None:
            readings.set(column, None, _why_absent(readings, power))
        else:
            joules = watts / rx_pps * 1e6 if rx_pps else None
            readings.set(column, joules, "no packet was forwarded")
    # cpu_cores is the DUT's own, with whatever the kernel did for it.
    busy, own = readings.number("busy_cores"), readings.number("cpu_cores")
    corunner = readings.number("corunner_cpu_cores") or 0
    other = None if busy is None or own is None else max(0.0, busy - own - corunner)
    lacking = "busy_cores" if busy is None else "cpu_cores"
    readings.set("other_cpu_cores", other, _why_absent(readings, lacking))
