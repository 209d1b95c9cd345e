"""Writes report.html and figures/ from the stored data alone."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from pollbench.analysis import tables
from pollbench.analysis.dataset import Dataset, findings_of
from pollbench.analysis.output import writing
from pollbench.analysis.records import Findings
from pollbench.analysis.report import context
from pollbench.analysis.report.exhibits import FIGURES_FOLDER, Exhibit, Exhibits
from pollbench.analysis.result import Result
from pollbench.analysis.views import Table, View

REPORT_FILE = "report.html"
# A longer table is cut on the page; its files have every row.
_MOST_ROWS = 200


def _views(findings: Findings) -> list[View]:
    named = any(view.name == "claims" for view in findings.views)
    if named or not findings.claims:
        return findings.views
    rows = [{k.replace("_", " "): v for k, v in asdict(c).items()} for c in findings.claims]
    return [Table(name="claims", title="Claims", rows=rows), *findings.views]


def _blocks(exhibits: Sequence[Exhibit]) -> list[list[Exhibit]]:
    """Neighbouring figures share a grid."""
    return [list(run) for _, run in groupby(exhibits, key=lambda e: isinstance(e.view, Table))]


def _render(**values: object) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).resolve().parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html.j2")
    return tables.printable(page.render(tables=tables, most_rows=_MOST_ROWS, **values))


def write_report(results: Sequence[Result]) -> Path:
    """Write the last result's report, set beside the others if there are any; return its path."""
    result = results[-1]
    data = Dataset([result])
    findings = findings_of(result)
    path = result.folder / REPORT_FILE
    with writing(result.folder):
        exhibits = Exhibits(result.folder / FIGURES_FOLDER)
        page = _render(
            manifest=result.manifest,
            findings=findings,
            warnings=[*data.caveats, *result.warnings],
            trial_count=len(result.records),
            blocks=_blocks([exhibits.add(view, data) for view in _views(findings)]),
            overlay=None,
            invalid=context.invalid_trials(data.points("trials")),
            absent=context.absent_readings(result),
            set_up=context.set_up(result),
        )
        path.write_text(page, "utf-8")
    return path
