"""For a load that changes: what happened when, and what a day of it would take."""

from collections.abc import Sequence

from pollbench.analysis.columns import describe, interval_columns
from pollbench.analysis.statistics.points import Repeats, distinguishing
from pollbench.analysis.statistics.stats import Estimate
from pollbench.analysis.views import Row, SeriesPlot, Table, View

_HOURS_PER_DAY = 24
# Each column of a day, what it comes from, and the factor.
_DAY = {
    "day_core_hours": ("cpu_cores", _HOURS_PER_DAY),
    "day_package_kwh": ("package_watts", _HOURS_PER_DAY / 1000),
    "day_system_kwh": ("system_watts", _HOURS_PER_DAY / 1000),
}
_MOST_NAMED = 6


def has_a_day(point: Repeats) -> bool:
    return point.parameters.get("pattern") in ("profile", "pcap") and (
        point.parameters.get("rate") != "max"
    )


def _of_a_day(point: Repeats) -> dict[str, Estimate]:
    found = {}
    for name, (column, factor) in _DAY.items() if has_a_day(point) else ():
        if own := point.estimate(column):
            low, high = (None if end is None else end * factor for end in (own.low, own.high))
            found[name] = Estimate(own.mean * factor, low, high, own.n)
    return found


def day_columns(point: Repeats) -> Row:
    figures = (interval_columns(*item) for item in _of_a_day(point).items())
    return {name: value for columns in figures for name, value in columns.items()}


def day_sentences(points: Sequence[Repeats]) -> list[str]:
    keys, said = distinguishing(points), []
    for point in points:
        if day := _of_a_day(point):
            amounts = " and ".join(describe(name).resolved_text(own) for name, own in day.items())
            said.append(f"{amounts} ({point.label(keys)})" if keys else amounts)
    more = "; the report has the others" if said[_MOST_NAMED:] else ""
    return [f"A day of this load would take {'; '.join(said[:_MOST_NAMED])}{more}."] * bool(said)


def day_views(points: Sequence[Repeats], power_panels: list[tuple[str, str]]) -> list[View]:
    if not any(map(has_a_day, points)):
        return []
    panels = [
        ("traffic", "offered_pps"),
        ("traffic", "latency_mean_us"),
        ("host_cpu", "busy_cores"),
    ]
    views: list[View] = [
        SeriesPlot(
            name="over-time",
            title="Load, latency, CPU and power over time",
            note="CPU is all the work on the DUT's CPUs, which the host counts in steps of 10 ms.",
            panels=[*panels, *(power_panels or [("power", "package_watts")])],
        )
    ]
    keys = distinguishing(points) or ["dut"]
    rows: list[Row] = [
        {key: point.shown(key) for key in keys}
        | {describe(name).heading: describe(name).cell(own) for name, own in day.items()}
        for point in points
        if (day := _of_a_day(point))
    ]
    note = "The window's mean for 24 hours, as if the load were stretched or looped to fill them."
    return views + [Table(name="day", title="A day of this load", rows=rows, note=note)] * bool(
        rows
    )
