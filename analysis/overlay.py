"""The views that set several runs side by side."""

from dataclasses import replace

from pollbench.analysis.findings.dataset import Dataset, measured_table
from pollbench.analysis.findings.summary import metric_plots, sweep_views
from pollbench.analysis.statistics.points import Repeats, select
from pollbench.analysis.views import Plot, Row, Table, View


def _measured(data: Dataset) -> tuple[list[Repeats], str]:
    table = measured_table(list(data.runs.values()))
    return data.points(table), table


def _by_phase(points: list[Repeats], table: str) -> list[Plot]:
    """The tests of one scenario measure at different loads, so each has figures of its own."""
    phases = dict.fromkeys(point.parameters.get("phase") for point in points)
    if len(phases) == 1:
        return metric_plots(points, table)
    return [
        replace(
            plot,
            name=f"{phase}-test-{plot.name}",
            title=f"{plot.title}, in the {phase} test",
            where={**plot.where, "phase": phase},
        )
        for phase in phases
        for plot in metric_plots(select(points, phase=phase), table)
    ]


def _not_against_the_goal(plot: Plot) -> Plot:
    """A search's goals are lines, as in its own report."""
    if plot.x != "goal":
        return plot
    title = plot.title.replace("against goal", "by frame size")
    return replace(plot, x="size", style="points", x_log=False, title=title)


def overlay_views(data: Dataset) -> list[View]:
    """The standard figures, with a line for each run."""
    points, table = _measured(data)
    searched = table == "results"
    views = (
        map(_not_against_the_goal, _by_phase(points, table)) if searched else sweep_views(points)
    )
    return [replace(view, name=f"overlay-{view.name}") for view in views]


def trend_views(data: Dataset) -> list[View]:
    """Each metric from run to run, with a line for each point."""
    return [
        replace(
            plot,
            name=f"trend-{plot.name}",
            title=f"Trend of {plot.name.replace('cpu', 'CPU').replace('-test-', ' test: ')}",
            x="run",
            style="lines",
            x_log=False,
        )
        for plot in _by_phase(*_measured(data))
    ]


def runs_table(data: Dataset) -> Table:
    rows: list[Row] = [
        {
            "run": name,
            "started": run.manifest.created_at,
            "scenario": run.manifest.scenario,
            "hosts": ", ".join(run.manifest.hosts),
            "trials": len(run.records),
            "invalid": sum(not trial.valid for trial in run.records),
        }
        for name, run in data.runs.items()
    ]
    note = "Runs made at different times also differ by whatever drifted on the hosts in between."
    return Table(name="runs", title="Runs", rows=rows, note=note)
