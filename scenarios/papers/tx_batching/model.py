"""The findings of the scenario `tx-batching`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from pollbench.analysis.columns import describe, digits
from pollbench.analysis.findings.evidence import settled
from pollbench.analysis.findings.summary import headline_table, sweep_findings
from pollbench.analysis.result import Result
from pollbench.analysis.statistics.contrast import Contrast, contrasts, surest_cut
from pollbench.analysis.statistics.points import (
    Repeats,
    distinguishing,
    order,
    select,
    trial_points,
)
from pollbench.analysis.statistics.stats import INTERVAL_NAME
from pollbench.analysis.store.records import Findings
from pollbench.analysis.views import Curve, Plot, Row, SeriesPlot, Table, Value, View

_SCHEME_KEYS = ("tx_batch", "rx_burst")
LATENCY = "latency_mean_us"
# By ports: at which Gbit/s the paper finds which cut in mean latency, at light and heavy load.
PUBLISHED_CUTS = {1: ((5, 0.0356), (12, 0.45)), 4: ((4, 0.0435), (13, 0.5554))}
# Table 3: by Tx batch, the useful share of cycles at 10 Gbit/s.
PUBLISHED_UTILISATION = {4: 0.8204, 8: 0.642, 16: 0.6311, 32: 0.6354, 64: 0.6362}
_UTILISATION = "dut_useful_cycle_share"
_REPLAY = "On link=replay sending only frees the buffers, so it gains less from a batch than a NIC."


def _baselines(points: Sequence[Repeats]) -> list[Repeats]:
    """Those with a fixed Rx burst and the largest fixed Tx batch."""
    fixed = [p for p in points if all(isinstance(p.parameters[key], int) for key in _SCHEME_KEYS)]
    largest = max((point.parameters["tx_batch"] for point in fixed), key=order, default=None)
    return select(fixed, tx_batch=largest)


def _paced(points: Sequence[Repeats]) -> list[Repeats]:
    return [point for point in points if point.parameters["rate"] != "max"]


def latency_contrasts(points: Sequence[Repeats], **scheme: Value) -> list[Contrast]:
    """Mean latency under a scheme, such as tx_batch="adaptive", over that of the fixed batch."""
    return contrasts(select(_paced(points), **scheme), _baselines(points), list(scheme), LATENCY)


def throughput_contrasts(points: Sequence[Repeats]) -> list[Contrast]:
    adaptive = select(points, tx_batch="adaptive", rate="max")
    return contrasts(adaptive, _baselines(points), ["tx_batch"], "rx_pps")


def describe_baseline(base: Repeats) -> str:
    interval = base.estimate("flush_interval_us")
    lasting = f", {digits(interval.mean)} µs" if interval else ""
    batch, polls = base.parameters["tx_batch"], base.parameters["tx_flush_polls"]
    return f"a fixed batch of {batch} (flushed every {polls} polls{lasting})"


def _sentences(points: Sequence[Repeats], case: str) -> Iterator[str]:
    schemes = {
        "adaptive batching": "tx_batch",
        "adapting only the Rx burst (our own reading of Smart Batching)": "rx_burst",
    }
    for name, key in schemes.items():
        if best := surest_cut(latency_contrasts(points, **{key: "adaptive"})):
            yield (
                f"{case}, {name} does best at {best.point.parameters['rate']}: its mean latency is "
                f"{best.percent()} of that of {describe_baseline(best.base)}, {best.amounts()}."
            )
    for top in throughput_contrasts(points):
        doubt = "; the generator was the limit, so the DUT's own may differ" if top.limited else ""
        yield (
            f"{case}, adaptive batching keeps {top.percent()} of the fixed batch's top "
            f"throughput, {top.amounts()}{doubt}."
        )


def nearest_rate(fixed: Sequence[Repeats], gbps: int, end: int) -> Repeats:
    """The point at the published rate, or else the one at this end (0 or -1) of the rates."""
    ordered = sorted(fixed, key=lambda point: order(point.parameters["rate"]))
    return (select(ordered, rate=f"{gbps}Gbps") or ordered)[end]


def _published(points: Sequence[Repeats], ports: Value) -> list[Curve]:
    """The paper gives cuts, so they are drawn as taken off our fixed batch's mean."""
    fixed = [point for point in _baselines(_paced(points)) if point.samples(LATENCY)]
    cuts = next((cuts for count, cuts in PUBLISHED_CUTS.items() if count == ports and fixed), ())
    x, y = [], []
    for end, (gbps, cut) in zip((0, -1), cuts, strict=False):
        point = nearest_rate(fixed, gbps, end)
        x.append(fmean(point.samples("rate_pps")))
        y.append(settled(point.estimate(LATENCY), LATENCY).mean * (1 - cut))
    label = "published cut, off our fixed batch"
    return [Curve(label=label, x=x, y=y, source="published", column=LATENCY)] * bool(x)


def _views(points: Sequence[Repeats], ports: Value, case: str) -> Iterator[View]:
    where: Row = {"ports": ports}
    by = distinguishing(points, given=["rate"])
    for name, title, columns in (
        ("latency", "latency", [LATENCY, "latency_p50_us"]),
        (
            "utilisation",
            "utilisation and batch",
            [_UTILISATION, "packets_per_tx_burst"],
        ),
    ):
        if y := [column for column in columns if any(p.samples(column) for p in _paced(points))]:
            yield Plot(
                name=f"{name}-ports{ports}",
                title=f"{case}: {title} against offered rate",
                references=_published(points, ports) if name == "latency" else [],
                x="rate_pps",
                y=y,
                y_log=name == "latency",
                note="rx_burst=adaptive is our own reading of Smart Batching.",
                where=where,
                by=by,
            )
    if any(point.rows for point in select(points, rate="max")):
        yield Plot(
            name=f"throughput-ports{ports}",
            title=f"{case}: top throughput",
            x="tx_batch",
            y=["rx_pps"],
            style="bars",
            where=where | {"rate": "max"},
        )
    if any(point.rows for point in select(points, tx_batch="adaptive")):
        yield SeriesPlot(
            name=f"batcher-ports{ports}",
            title=f"{case}: the adaptive batcher over time",
            note="Batched is 1 in the state that waits for the threshold, and 0 in the direct one.",
            panels=[("batcher_q0", column) for column in ("utilisation", "batched", "threshold")],
            where=where | {"tx_batch": "adaptive"},
        )


def batching_findings(result: Result) -> Findings:
    findings, points = sweep_findings(result), trial_points(result)
    if not any(point.rows for point in points):
        return findings
    sentences: list[str] = []
    columns = [
        c for c in ("rx_pps", LATENCY, "latency_p50_us") if any(p.samples(c) for p in points)
    ]
    views: list[View] = [headline_table(points, columns, "adaptive-batching")]
    for ports in dict.fromkeys(point.parameters["ports"] for point in points):
        case = "On one port" if ports == 1 else f"On {ports} ports"
        sentences += _sentences(select(points, ports=ports), case)
        views += _views(select(points, ports=ports), ports, case)
    return replace(findings, summary=sentences or findings.summary, views=views)


def _replay_caveats(points: Sequence[Repeats]) -> list[str]:
    return [_REPLAY] if select(points, link="replay") else []


def grid_findings(result: Result, column: str, what: str) -> Findings:
    """A column against each of the two batch sizes, with the other at 64."""
    points = trial_points(result)
    plots = [
        Plot(
            name=f"{column}-{key}",
            title=f"{what} against the {name}",
            caveats=_replay_caveats(points),
            x=key,
            y=[column],
            where={other: 64},
        )
        for key, other, name in (
            ("tx_batch", "rx_burst", "Tx batch"),
            ("rx_burst", "tx_batch", "Rx burst"),
        )
    ]
    table = headline_table(points, [column], f"{column}-by-batch")
    return replace(sweep_findings(result), summary=[], views=[table, *plots])


def train_findings(result: Result) -> Findings:
    plot = Plot(
        name="batch-trains",
        title="Mean latency against the Rx burst, in trains of frames",
        note="The trains are our own choice: the paper does not give the load of its Figure 4.",
        x="rx_burst",
        y=[LATENCY],
        style="bars",
    )
    return replace(sweep_findings(result), summary=[], views=[plot])


def load_findings(result: Result) -> Findings:
    points = [point for point in trial_points(result) if point.rows]
    rate = nearest_rate(points, 10, -1).parameters["rate"]
    shown = describe(_UTILISATION)
    rows: list[Row] = [
        {
            "Tx batch": (batch := point.parameters["tx_batch"]),
            "n": len(point.rows),
            "Useful cycles (%)": shown.cell(point.estimate(_UTILISATION)),
            "Published (%)": next(
                (100 * share for size, share in PUBLISHED_UTILISATION.items() if size == batch),
                None,
            ),
        }
        for point in select(points, rate=rate)
    ]
    views: list[View] = [
        Table(
            name="utilisation-by-batch",
            title=f"Useful share of cycles at {rate}",
            rows=rows,
            note=f"With the {INTERVAL_NAME} in brackets. The published ones are at 10 Gbit/s.",
        ),
        Plot(
            name="batch-load",
            title="Mean latency and useful cycles against the load, by Tx batch",
            x="rate_pps",
            y=[LATENCY, _UTILISATION],
            by=["tx_batch"],
        ),
    ]
    return replace(sweep_findings(result), summary=[], views=views)


def window_findings(result: Result) -> Findings:
    plot = Plot(
        name="batch-window",
        title="Top throughput against the adaptive batcher's window",
        note="The level line is the fixed batch.",
        caveats=_replay_caveats(trial_points(result)),
        x="batch_window",
        y=["rx_pps"],
        by=["tx_batch"],
        x_log=True,
    )
    return replace(sweep_findings(result), summary=[], views=[plot])
