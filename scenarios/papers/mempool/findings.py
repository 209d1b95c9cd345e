"""The findings of the scenario `mempool`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pollbench.analysis.findings.summary import headline_table, present, sweep_findings
from pollbench.analysis.result import Result
from pollbench.analysis.statistics.contrast import Contrast, contrasts
from pollbench.analysis.statistics.points import Repeats, distinguishing, select, trial_points
from pollbench.analysis.store.records import Findings
from pollbench.analysis.views import Curve, Plot, View

FOOTPRINT = "dut_footprint_bytes"
BANDWIDTH = "memory_bytes_per_s"
# By instances, the share of memory bandwidth that the paper's stack pool saves with the CRC off.
PUBLISHED_SAVING = {1: 0.95, 2: 0.88, 4: 0.81, 8: 0.63, 12: 0.42}
_FIGURES = (
    ("footprint", "Memory that the pool cycles through", (FOOTPRINT,)),
    ("memory-bandwidth", "Memory bandwidth", (BANDWIDTH,)),
    ("throughput", "Forwarded rate", ("rx_pps",)),
    ("power", "Power", ("package_watts", "dram_watts", "system_watts")),
)


def stack_over_ring(points: Sequence[Repeats], column: str) -> list[Contrast]:
    stacks, rings = select(points, mempool="stack"), select(points, mempool="ring")
    return contrasts(stacks, rings, ["mempool"], column)


def saturates(point: Repeats) -> bool:
    return point.parameters["rate"] == "max" and point.parameters["throttle_pps"] in (None, "0")


def _span(found: Sequence[Contrast], what: str, keys: Sequence[str]) -> Iterator[str]:
    """A sentence on the best and the worst case."""
    ranked = sorted(found, key=lambda contrast: contrast.ratio.mean)
    ends = [
        f"{end.percent()}, {end.amounts()}" + (f", at {end.point.label(keys)}" if keys else "")
        for end in ranked[:1] + ranked[1:][-1:]
    ]
    if ends:
        doubt = " The generator was the limit." if any(each.limited for each in found) else ""
        extent = ends[0] if len(ends) == 1 else f"from {ends[0]}; to {ends[1]}"
        yield f"{what}, as a share of the ring pool's: {extent}.{doubt}"


def _sentences(result: Result, points: Sequence[Repeats]) -> Iterator[str]:
    keys = distinguishing(points, given=["mempool"])
    saturated = [point for point in points if saturates(point)]
    paced = [point for point in points if not saturates(point)]
    for among, column, what in (
        (points, FOOTPRINT, "The memory that the stack pool cycles through"),
        # At saturation the two carry different loads, so their bandwidths do not compare.
        (paced, BANDWIDTH, "Memory bandwidth with the stack pool"),
        (saturated, "rx_pps", "Top throughput with the stack pool"),
    ):
        yield from _span(stack_over_ring(among, column), what, keys)
    valid = [trial for trial in result.records if trial.valid]
    if not any(point.samples(BANDWIDTH) for point in points):
        reason = valid[0].absent.get(BANDWIDTH, "no probe reads it")
        yield f"Memory bandwidth was not measured: {reason}."
    if any(trial.values.get("stages_on_siblings") is False for trial in valid):
        yield (
            "The two stages did not share a core, as they do in the paper: the stack's lock then "
            "moves between cores, which costs throughput."
        )


def _published(points: Sequence[Repeats]) -> list[Curve]:
    """The paper gives savings, so they are drawn as taken off our ring pool's bandwidth."""
    rings = {p.parameters["queues"]: p for p in select(points, mempool="ring", finish_nf="aes")}
    saved = {
        float(count): (1 - saving) * estimate.mean
        for count, saving in PUBLISHED_SAVING.items()
        if count in rings and (estimate := rings[count].estimate(BANDWIDTH))
    }
    label = "published saving, off our ring pool"
    return [Curve(label=label, x=[*saved], y=[*saved.values()], source="published")] * bool(saved)


def _plots(points: Sequence[Repeats]) -> Iterator[View]:
    several = len({point.parameters["queues"] for point in points}) > 1
    for name, title, columns in _FIGURES:
        # Throughput is shown at saturation, and the rest at the load that both pools carry.
        first = next((p for p in points if saturates(p) == (name == "throughput")), points[0])
        where = {key: first.parameters[key] for key in ("rate", "throttle_pps")}
        shown = select(points, **where)
        if y := present(shown, *columns):
            load = "saturated" if saturates(first) else "at a fixed load"
            yield Plot(
                name=f"pool-{name}",
                title=f"{title} {'against instances' if several else 'by pool'}, {load}",
                note="Each queue is one instance of the pipeline." if several else "",
                x="queues" if several else "mempool",
                y=y,
                where=where,
                style="lines" if several else "bars",
                references=_published(shown) if several and y == [BANDWIDTH] else [],
            )


def mempool_findings(result: Result) -> Findings:
    findings, points = sweep_findings(result), trial_points(result)
    if not any(point.rows for point in points):
        return findings
    wanted = (FOOTPRINT, "dut_footprint_buffers", BANDWIDTH, "rx_pps")
    columns = present(points, *wanted)
    return replace(
        findings,
        summary=list(_sentences(result, points)),
        views=[headline_table(points, columns, "pools"), *_plots(points)],
    )
