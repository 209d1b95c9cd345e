"""The findings of any sweep: a row per point, the finding in words, and the standard views."""

from collections.abc import Sequence
from dataclasses import replace

from pollbench.analysis.columns import describe, number, quantity
from pollbench.analysis.findings.over_time import day_columns, day_sentences, day_views
from pollbench.analysis.findings.sentences import sweep_sentences
from pollbench.analysis.result import Result
from pollbench.analysis.statistics.points import (
    Repeats,
    distinguishing,
    in_order,
    order,
    select,
    trial_points,
)
from pollbench.analysis.statistics.stats import INTERVAL_NAME
from pollbench.analysis.store.records import FIXED_COLUMNS, Findings
from pollbench.analysis.views import Curve, HistogramPlot, Plot, Row, SeriesPlot, Table, View

_POWER = ("package_watts", "system_watts")
_SHORT_HEADINGS = {
    "cpu_cores": "CPU",
    "latency_p50_us": "p50",
    "latency_p99_us": "p99",
    "rx_pps": "Rx",
    "package_watts": "Package",
    "system_watts": "System",
}
# Beyond this ratio of largest to smallest, a linear axis hides the small values.
_LOG_SPAN = 30


def sweep_findings(result: Result) -> Findings:
    points = trial_points(result)
    if not points:
        return Findings(summary=["The run has no trials."])
    measured = dict.fromkeys(FIXED_COLUMNS) | {
        name: None
        for trial in result.records
        for name, value in trial.values.items()
        if name not in trial.point and number(value) is not None
    }
    panels = _power_panels(result, points)
    return Findings(
        summary=[*sweep_sentences(points), *day_sentences(points)],
        results=[summary_row(point, list(measured)) | day_columns(point) for point in points],
        views=[
            headline_table(points),
            *sweep_views(points),
            *(day_views(points, panels) or _power_over_time(points, panels)),
        ],
    )


def summary_row(point: Repeats, columns: Sequence[str]) -> Row:
    """The point's parameters, `n`, and each column's figure with `_ci_low` and `_ci_high`."""
    row: Row = {**point.parameters, "n": len(point.rows), "invalid_trials": len(point.invalid)}
    row |= {"disturbed_trials": len(point.disturbed), "budget_met": point.budget_met}
    for column in columns:
        estimate = point.estimate(column)
        if estimate or column in FIXED_COLUMNS:
            row[column] = estimate.mean if estimate else None
        if column in FIXED_COLUMNS or (estimate and estimate.n > 1):
            row[f"{column}_ci_low"] = estimate.low if estimate else None
            row[f"{column}_ci_high"] = estimate.high if estimate else None
    if losses := point.samples("loss_ratio"):
        row["lossy_trial_share"] = sum(loss > 0 for loss in losses) / len(losses)
    if any(trial.get("limited_by") for trial in point.rows):
        limit = point.limit("rx_pps")
        row |= {"at_least": limit is not None, "limited_by": limit or "dut"}
    return row


def present(points: Sequence[Repeats], *columns: str) -> list[str]:
    return [column for column in columns if any(point.samples(column) for point in points)]


def _saturates(points: Sequence[Repeats]) -> bool:
    return any(point.parameters.get("rate") == "max" for point in points)


def headline_table(
    points: Sequence[Repeats], columns: Sequence[str] = (), name: str = "summary"
) -> Table:
    """A row per point with each figure and its interval; by default, of the standard columns."""
    keys = distinguishing(points) or [k for k in ("policy", "rate") if k in points[0].parameters]
    if not columns:
        rate = ["rx_pps"] if _saturates(points) else []
        standard = ("cpu_cores", "latency_p50_us", "latency_p99_us", "loss_ratio")
        columns = present(points, *rate, *standard) + present(points, *_POWER)[:1]
    ordered = in_order(points, ["rate", *keys])
    rows: list[Row] = [{key: p.shown(key) for key in keys} for p in ordered]
    for row, point in zip(rows, ordered, strict=True):
        row["n"] = len(point.rows)
    for metric in columns:
        column = describe(metric).fitted(value for p in points for value in p.samples(metric))
        heading = column.heading.replace(
            column.quantity, _SHORT_HEADINGS.get(metric, column.quantity)
        )
        for row, point in zip(rows, ordered, strict=True):
            estimate = point.estimate(metric)
            prefix = "≥" if point.limit(metric) else ""
            row[heading] = prefix + column.cell(estimate) if estimate else None
    note = f"From n starts of the DUT, with the {INTERVAL_NAME} in brackets."
    if "latency_p50_us" in columns:
        note += " Latency: p50 is that of the middle start, p99 that of all frames."
    if any(str(cell).startswith("<") for row in rows for cell in row.values()):
        note += " <: no frame was lost, and this is the upper bound."
    if any(point.limit(metric) for point in points for metric in columns):
        note += " ≥: the DUT was not the limit, and can do at least this."
    return Table(name=name, title="Summary", rows=rows, note=note, headline=True)


def _wide(values: Sequence[float]) -> bool:
    positive = [value for value in values if value > 0]
    return bool(positive) and max(positive) > _LOG_SPAN * min(positive)


def _amounts(points: Sequence[Repeats], key: str) -> list[float]:
    return [amount[0] for point in points if (amount := quantity(point.parameters.get(key)))]


def _x_key(points: Sequence[Repeats]) -> tuple[str, bool]:
    """The key that figures run along, and whether its values have an order."""
    keys = distinguishing(points, given=["run"])
    ordered = [key for key in keys if key == "rate" or len(set(_amounts(points, key))) > 1]
    if ordered:
        return ordered[0], True
    fallback = "policy" if points[0].parameters.get("policy") else "dut"
    return (keys[0] if keys else fallback), False


def metric_plot(
    points: Sequence[Repeats], name: str, what: str, columns: Sequence[str], table: str = "trials"
) -> list[Plot]:
    """Those of `columns` that were measured, against the key that suits the points; or nothing."""
    y = present(points, *columns)
    if not y:
        return []
    x, ordered = _x_key(points)
    x_name = describe(x).quantity
    x_name = x_name if x_name[1:2].isupper() else x_name[0].lower() + x_name[1:]
    means = [e.mean for column in y for point in points if (e := point.estimate(column))]
    return [
        Plot(
            name=name,
            title=f"{what} {'against' if ordered else 'by'} {x_name}",
            x=x,
            y=y,
            table="results" if table == "results" else "trials",
            style="lines" if ordered else "bars",
            x_log=ordered and _wide(_amounts(points, x)),
            y_log=ordered and y[0].startswith("latency") and _wide(means),
        )
    ]


def ratio_plot(name: str, title: str, x: str, y: str, names: Sequence[str], one: str) -> Plot:
    """A column of ratios in `results`, for these names in `x`. The mark at 1 is labelled `one`."""
    marks = Curve(label=one, x=[], y=[1.0] * len(names), names=list(names), source="base")
    return Plot(
        name=name,
        title=title,
        table="results",
        x=x,
        y=[y],
        style="bars",
        y_log=True,
        references=[marks],
    )


def metric_plots(points: Sequence[Repeats], table: str = "trials") -> list[Plot]:
    """The standard figures of means."""
    saturated = select(points, rate="max") if table == "trials" else []
    at_max = metric_plot(saturated, "forwarding", "Forwarded rate at saturation", ["rx_pps"])
    figures = (
        ("throughput", "Throughput", ["throughput_pps"]),
        ("cpu", "CPU", ["cpu_cores"]),
        ("loss", "Loss", ["loss_ratio"]),
        ("latency", "Latency", ["latency_p50_us", "latency_p99_us", "latency_p999_us"]),
        ("power", "Power", [*_POWER, "dram_watts"]),
        (
            "energy",
            "Energy per million packets",
            ["joules_per_mpacket", "system_joules_per_mpacket"],
        ),
    )
    plots = [plot for figure in figures for plot in metric_plot(points, *figure, table=table)]
    return [*(replace(plot, where={"rate": "max"}) for plot in at_max), *plots]


def _top_rate(points: Sequence[Repeats], column: str) -> tuple[Row, str]:
    """Selects the highest paced rate that has the column, and names it for a title."""
    rates = {point.parameters.get("rate") for point in points if point.samples(column)}
    if len(rates) < 2:
        return {}, ""
    rate = max(rates - {"max"}, key=order)
    return {"rate": rate}, f" at {rate}"


def sweep_views(points: Sequence[Repeats]) -> list[View]:
    views: list[View] = [*metric_plots(points)]
    if present(points, "latency_p50_us"):
        where, at = _top_rate(points, "latency_p50_us")
        title = f"Latency tail{at}"
        views.append(
            HistogramPlot(name="latency-tail", title=title, histogram="latency", where=where)
        )
    if len(present(points, "latency_p50_us", "cpu_cores")) == 2:
        views.append(
            Plot(
                name="cpu-latency",
                title="CPU against latency",
                note="Lower left is better.",
                x="latency_p50_us",
                y=["cpu_cores"],
                by=distinguishing(points, given=["rate"]),
                style="points",
                x_log=_wide([v for point in points for v in point.samples("latency_p50_us")]),
            )
        )
    return views


def _power_panels(result: Result, points: Sequence[Repeats]) -> list[tuple[str, str]]:
    columns = present(points, *_POWER)
    if not columns:
        return []
    trial = next(t for t in result.records if t.valid and t.number(columns[0]) is not None)
    series = result.details(trial.index).series
    return [
        (name, column)
        for name in series
        for column in series[name]
        if name.startswith("power") and column.endswith("watts")
    ]


def _power_over_time(points: Sequence[Repeats], panels: list[tuple[str, str]]) -> list[View]:
    if not panels:
        return []
    where, at = _top_rate(points, present(points, *_POWER)[0])
    return [SeriesPlot(name="power-time", title=f"Power over time{at}", panels=panels, where=where)]
