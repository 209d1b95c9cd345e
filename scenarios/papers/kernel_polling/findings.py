"""The findings of the round trips of the scenario `kernel-polling`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pollbench.analysis.columns import describe
from pollbench.analysis.findings.summary import headline_table, present, sweep_findings
from pollbench.analysis.result import Result
from pollbench.analysis.statistics.points import Repeats, order, select, trial_points
from pollbench.analysis.store.records import Findings
from pollbench.analysis.views import Curve, HistogramPlot, Plot, Row, SeriesPlot, Value, View

_POWER = ("system_watts", "package_watts")
_POWER_SERIES = [("power_system", "system_watts"), ("power", "package_watts")]
_ROUND_TRIP = ("latency_p50_us", "latency_p99_us", "latency_max_us")
_INTERRUPTS = ("interrupts_per_s", "port_interrupts_per_s", "net_rx_softirqs_per_s")
_PUBLISHED_IDLE_WATTS = {"napi": 170, "kbp": 181, "ee-kbp": 170, "ee-kbp-no-cstates": 195}
_BY = ["configuration"]


def _bars(name: str, title: str, y: Sequence[str], where: Row, *, log: bool = False) -> Plot:
    return Plot(name=name, title=title, x=_BY[0], y=list(y), style="bars", where=where, y_log=log)


def _idle(points: Sequence[Repeats], where: Row) -> Iterator[View]:
    if idle := select(points, rate="0"):
        y = present(idle, *_POWER, "cpu_cores")
        plot = _bars("kernel-idle", "With no traffic", y, {**where, "rate": "0"})
        published = Curve(
            label="Fujimoto et al.",
            x=[],
            names=list(_PUBLISHED_IDLE_WATTS),
            y=list(_PUBLISHED_IDLE_WATTS.values()),
            source="published",
            column="system_watts",
        )
        yield replace(plot, references=[published] * ("system_watts" in y))


def _at_rate(points: Sequence[Repeats], where: Row, suffix: str) -> Iterator[View]:
    at = f"at {where['rate']}, {where['size']} B"
    if y := present(points, *_ROUND_TRIP):
        yield _bars(f"kernel-round-trip{suffix}", f"Round trip {at}", y, where, log=True)
        yield HistogramPlot(
            name=f"kernel-tail{suffix}",
            title=f"Tail of the round trip {at}",
            histogram="latency",
            where=where,
            by=_BY,
        )
    yield _power_over_time(where, f"kernel-power-time{suffix}", at)


def _power_over_time(where: Row, name: str, at: str) -> View:
    return SeriesPlot(
        name=name, title=f"Power over time {at}", panels=_POWER_SERIES, where=where, by=_BY
    )


def _views(points: Sequence[Repeats], size: Value, suffix: str) -> Iterator[View]:
    rates = sorted({point.parameters["rate"] for point in points} - {"0"}, key=order, reverse=True)
    for rank, rate in enumerate(rates):
        where: Row = {"size": size, "rate": rate}
        yield from _at_rate(select(points, rate=rate), where, suffix + f"-{rate}" * bool(rank))
    for name, what, columns in (
        ("cost", "Cost", ("cpu_cores", *_POWER)),
        ("interrupts", "Interrupts on the DUT's CPUs", _INTERRUPTS),
    ):
        if y := present(points, *columns):
            yield Plot(
                name=f"kernel-{name}{suffix}",
                title=f"{what} against offered rate, {size} B",
                x="rate",
                y=y,
                where={"size": size},
                by=_BY,
            )


def _sentences(points: Sequence[Repeats]) -> Iterator[str]:
    rate = max((point.parameters["rate"] for point in points), key=order)
    for column in ("latency_p50_us", "latency_max_us", "cpu_cores", "interrupts_per_s"):
        found = (
            (estimate, point.parameters["configuration"])
            for point in select(points, rate=rate)
            if (estimate := point.estimate(column))
        )
        ranked = sorted(found, key=lambda pair: pair[0].mean)
        if len(ranked) > 1:
            shown = describe(column)
            low, high = (
                f"{shown.resolved_text(own)} ({name})" for own, name in (ranked[0], ranked[-1])
            )
            yield f"{shown.quantity} at {rate}: the means range from {low} to {high}."


def round_trip_findings(result: Result) -> Findings:
    points = [point for point in trial_points(result) if point.rows]
    first, *others = sorted({point.parameters["size"] for point in points}, key=order)
    smallest = select(points, size=first)
    columns = ("cpu_cores", *_ROUND_TRIP, "loss_ratio", "interrupts_per_s", *_POWER)
    views = [
        headline_table(points, present(points, *columns), "kernel-summary"),
        *_idle(smallest, {"size": first}),
        _power_over_time({"size": first, "rate": "0"}, "kernel-power-time-idle", "with no traffic"),
        *_views(smallest, first, ""),
        *(view for s in others for view in _views(select(points, size=s), s, f"-{s}B")),
    ]
    sentences = list(_sentences(smallest))
    if not present(points, *_POWER):
        views = [view for view in views if not isinstance(view, SeriesPlot)]
        sentences.append("Power was not measured; the absent readings say why.")
    return replace(sweep_findings(result), summary=sentences, views=views)
