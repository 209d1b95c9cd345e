"""The views that set several runs side by side."""

from dataclasses import replace

from pollbench.analysis.dataset import Dataset, measured_table
from pollbench.analysis.points import Point
from pollbench.analysis.summary import metric_plots, sweep_views
from pollbench.analysis.views import Row, Table, View


def _measured(data: Dataset) -> tuple[list[Point], str]:
    table = measured_table(list(data.runs.values()))
    return data.points(table), table


def overlay_views(data: Dataset) -> list[View]:
    """The standard figures, with a line for each run."""
    points, table = _measured(data)
    views = sweep_views(points) if table == "trials" else metric_plots(points, table)
    return [replace(view, name=f"overlay-{view.name}") for view in views]


def trend_views(data: Dataset) -> list[View]:
    """Each metric from run to run, with a line for each point."""
    return [
        replace(
            plot,
            name=f"trend-{plot.name}",
            title=f"Trend of {'CPU' if plot.name == 'cpu' else plot.name}",
            x="run",
            style="lines",
            x_log=False,
        )
        for plot in metric_plots(*_measured(data))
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
