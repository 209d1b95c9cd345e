"""The findings of the scenario `co-runner`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pollbench.analysis.columns import describe, digits, outward
from pollbench.analysis.findings.summary import headline_table, summary_row, sweep_findings
from pollbench.analysis.result import Result
from pollbench.analysis.statistics.contrast import contrasts
from pollbench.analysis.statistics.points import Repeats, distinguishing, select, trial_points
from pollbench.analysis.store.records import Findings
from pollbench.analysis.views import Plot

SLOWDOWN = "corunner_slowdown"
AT_LEAST = "corunner_slowdown_at_least"
_COUNTS = {"trial", "repeat", "attempt"}
_FIGURES = (
    ("dut", "The DUT, alone and beside the co-runner", ("rx_pps", "loss_ratio", "latency_p99_us")),
    ("slowdown", "The co-runner's time over its time alone", (SLOWDOWN,)),
    ("cpu", "Who got the CPUs", ("cpu_cores", "corunner_cpu_cores")),
)


def without_partial_times(point: Repeats) -> Repeats:
    """If some repeats did not finish, the mean of the others would be too low."""
    if not point.samples(AT_LEAST):
        return point
    unknown = {SLOWDOWN: None, "corunner_time_s": None}
    rows = [{**row, AT_LEAST: row.get(AT_LEAST) or row.get(SLOWDOWN)} for row in point.rows]
    return replace(point, rows=[row | unknown for row in rows])


def _on_the_corunner(point: Repeats) -> str:
    if bound := point.estimate(AT_LEAST):
        return f"did not always finish, and takes at least {digits(bound.mean)} times as long"
    if not (slowdown := point.estimate(SLOWDOWN)):
        cpu = point.estimate("corunner_cpu_cores")
        return f"was not timed, and gets {digits(cpu.mean)} cores" if cpu else "was not timed"
    interval = "no interval"
    if slowdown.low is not None and slowdown.high is not None:
        interval = f"95 % interval {outward(max(slowdown.low, 0), slowdown.high)}"
    return f"takes {digits(slowdown.mean)} times as long as alone ({interval})"


def _on_the_dut(point: Repeats, alone: Sequence[Repeats]) -> str:
    clauses = [
        f"forwards {found.amounts()} alone"
        + (", which the generator limited" if found.limited else "")
        for found in contrasts([point], alone, ["corunner"], "rx_pps")[:1]
    ]
    if loss := point.estimate("loss_ratio"):
        clauses.append(f"loses {describe('loss_ratio').resolved_text(loss)}")
    return ", and ".join(clauses)


def _sentences(points: Sequence[Repeats]) -> Iterator[str]:
    alone = select(points, corunner="none")
    shared = [point for point in points if point.rows and point not in alone]
    keys = distinguishing(shared, given=["corunner"]) or ["policy"]
    for point in shared:
        yield (
            f"Beside {point.label(keys) or 'the DUT'}, {point.parameters['corunner']} "
            f"{_on_the_corunner(point)}. The DUT {_on_the_dut(point, alone)}."
        )


def corunner_findings(result: Result) -> Findings:
    points = [without_partial_times(point) for point in trial_points(result)]
    if not any(point.rows for point in points):
        return sweep_findings(result)
    present = {name for p in points for name in set().union(*p.rows) if p.samples(name)}
    columns = ["rx_pps", "loss_ratio", "cpu_cores", "corunner_alone_s", SLOWDOWN, AT_LEAST]
    plots = [
        Plot(name=name, title=title, x="corunner", y=y, style="bars")
        for name, title, wanted in _FIGURES
        # Plots are drawn from the trials, where the repeats that finished would stand alone.
        if (y := [c for c in wanted if c in present and (c != SLOWDOWN or AT_LEAST not in present)])
    ]
    table = headline_table(points, [column for column in columns if column in present])
    rows = [
        summary_row(point, sorted(present - set(result.parameters) - _COUNTS)) for point in points
    ]
    return Findings(summary=list(_sentences(points)), results=rows, views=[table, *plots])
