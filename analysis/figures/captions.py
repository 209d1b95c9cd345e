"""The words that go with a figure. They stand beside the image, so that a paper can set them."""

from pollbench.analysis.figures.lines import chosen_rows
from pollbench.analysis.findings.dataset import Dataset
from pollbench.analysis.statistics.points import label
from pollbench.analysis.views import HistogramPlot, Plot, Row, SeriesPlot

_POINT_KEYS = ("dut", "policy", "nf", "link", "rate", "size")


def _shared(rows: list[Row], keys: list[str]) -> Row:
    values = {key: {row.get(key) for row in rows} for key in keys}
    return {key: found.pop() for key, found in values.items() if len(found) == 1}


def point_shown(view: Plot | HistogramPlot | SeriesPlot, data: Dataset) -> str:
    """The main keys, and those that the view selects, that are the same for all that it draws."""
    keys = [key for key in (*_POINT_KEYS, *view.where) if key in data.parameters]
    keys = [key for key in keys if key not in ("experiment", "phase", "stage")]
    rows = chosen_rows(data, view.table if isinstance(view, Plot) else "trials", view.where)
    shared = _shared(rows, keys)
    if any(row.get("phase") or row.get("goal") for row in rows):
        # A search's `rate` is only its ceiling.
        shared.pop("rate", None)
    if not label(shared):
        # Findings of a scenario's own do not repeat the keys of their trials.
        own = {key: value for key, value in view.where.items() if key == "experiment"}
        shared = _shared(chosen_rows(data, "trials", own), keys)
    said = ", ".join(f"{key}={value}" for key, value in shared.items() if value is not None)
    return f"At {said}." if said else ""
