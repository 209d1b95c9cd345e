"""Section 26.1's table, graph and headline."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pollbench.analysis import units
from pollbench.analysis.statistics.points import Repeats
from pollbench.analysis.store.records import Findings
from pollbench.analysis.views import Curve, Plot, Value, View
from pollbench.scenarios.rfc2544.tables import mean_of, naming_keys, notes, phase_points, table

if TYPE_CHECKING:
    from pollbench.analysis.result import Result

_CAUSES = {
    "generator": "the generator could not hold a higher rate",
    "link": "it forwards everything at line rate",
    "ceiling": "it forwards everything at the ceiling that `rate` set",
}
_COSTS = ("cpu_cores", "package_watts", "system_watts")
_MOST_SENTENCES = 8
_CURVE_STEPS = 40


def _limits(point: Repeats) -> Value:
    return ", ".join(dict.fromkeys(str(row["limited_by"]) for row in point.rows)) or None


def _line_rate(point: Repeats) -> Value:
    return next((f"{pps:,.0f}" for pps in point.samples("line_rate_pps")), None)


def _sentence(point: Repeats, keys: Sequence[str]) -> str:
    estimate = point.estimate("throughput_pps")
    settings = point.parameters
    size = f"{settings['size']}-byte" if isinstance(settings["size"], int) else settings["size"]
    others = point.label(key for key in keys if key not in ("size", "goal"))
    frames = f"{size} IPv{settings['ip']}/{str(settings['protocol']).upper()} frames"
    frames = frames if size else "the capture's frames"
    start = f"With {frames}{f' ({others})' if others else ''}, the DUT"
    if estimate is None:
        return f"{start} has no figure: the search {notes(point)}."
    if not any(row["forwards"] for row in point.rows):
        return f"{start} forwards nothing."
    if not estimate.mean:
        return f"{start} loses frames even at {point.rows[0]['upper_bound_pps']:,} frames/s."
    limit = point.limit("throughput_pps")
    # Repeats may have met different limits, and then no one cause is true of their mean.
    cause = f": {_CAUSES[limit]}" if limit and limit == _limits(point) else ""
    line_pps = point.samples("line_rate_pps")[0]
    return (
        f"{start} has a zero-loss throughput of {'at least ' if limit else ''}"
        f"{estimate.mean:,.0f} frames/s, of a theoretical {line_pps:,.0f}{cause}."
    )


def _theoretical(points: Sequence[Repeats]) -> list[Curve]:
    curves = []
    for directions in dict.fromkeys(point.parameters["directions"] for point in points):
        by_size = {
            float(size): point.samples("line_rate_pps")[0]
            for point in points
            if point.parameters["directions"] == directions
            and point.rows
            and isinstance(size := point.parameters["size"], int)
        }
        label = "Theoretical rate" + (", both directions" if directions == 2 else "")
        if by_size:
            # It is a hyperbola, which straight lines between the measured sizes would overstate.
            least, most = min(by_size), max(by_size)
            steps = (least * (most / least) ** (n / _CURVE_STEPS) for n in range(_CURVE_STEPS))
            sizes = sorted({*by_size, *(float(round(size)) for size in steps)})
            line_bps = by_size[least] / units.line_rate_pps(1, least)
            rates_pps = [units.line_rate_pps(line_bps, size) for size in sizes]
            curves.append(Curve(label=label, x=sizes, y=rates_pps, source="limit"))
    return curves


def _genomes(points: Sequence[Repeats]) -> str:
    """RFC 6985: "IMIX" alone does not say what was sent."""
    mixes = dict.fromkeys(s for p in points if isinstance(s := p.parameters["size"], str))
    return "".join(
        f" {mix} repeats the sizes {', '.join(map(str, units.frame_sizes(mix)))} on each port."
        for mix in mixes
    )


def report(result: "Result", *, headline: bool) -> Findings:
    points = phase_points(result, "throughput")
    if not points:
        return Findings()
    zero_loss = [point for point in points if point.parameters["goal"] == "0%"]
    keys = naming_keys(points)
    rates = (
        mean_of(points, "throughput_pps")
        | mean_of(points, "upper_bound_pps", "Upper", unit_of="throughput_pps")
        | {"Line (pps)": _line_rate}
        | {"Limit": _limits}
        | mean_of(points, "cpu_cores")
        | mean_of(points, "package_watts", "Package")
        | mean_of(points, "system_watts", "System")
    )
    note = (
        "`goal` is the loss tolerated; RFC 2544 throughput is the 0% row. The upper bound is the "
        "lowest rate that missed the goal. ≥: the DUT was not the limit. CPU and power are those "
        f"of the trial at the throughput rate.{_genomes(points)}"
    )
    views: list[View] = [
        table(
            "throughput",
            "Throughput",
            points,
            "throughput_pps",
            rates,
            note=note,
            headline=headline,
        )
    ]
    if not headline:
        return Findings(views=views)
    costs = [name for name in _COSTS if any(point.samples(name) for point in zero_loss)]
    sizes = {point.parameters["size"] for point in points}
    ordered = len(sizes) > 1 and all(isinstance(size, int) for size in sizes)
    for name, title, y, where, references in (
        ("throughput", "Throughput", ["throughput_pps"], {}, _theoretical(points)),
        ("throughput-cost", "Cost at the zero-loss throughput", costs, {"goal": "0%"}, []),
    ):
        if y:
            views.append(
                Plot(
                    name=name,
                    title=f"{title} by frame size",
                    table="results",
                    where={"phase": "throughput", **where},
                    x="size",
                    y=y,
                    style="lines" if ordered else "points",
                    references=references,
                )
            )
    return Findings([_sentence(point, keys) for point in zero_loss[:_MOST_SENTENCES]], views=views)
