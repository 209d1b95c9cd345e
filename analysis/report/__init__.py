"""Writes report.html and figures/ from the stored data alone."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from pollbench.analysis import tables
from pollbench.analysis.findings import cautions
from pollbench.analysis.findings.claims_table import claims_table
from pollbench.analysis.findings.dataset import Dataset, findings_of, run_names
from pollbench.analysis.output import writing
from pollbench.analysis.overlay import overlay_views, runs_table, trend_views
from pollbench.analysis.report import context
from pollbench.analysis.report.exhibits import FIGURES_FOLDER, Exhibit, Exhibits
from pollbench.analysis.result import Result
from pollbench.analysis.store.facts import fact_notes
from pollbench.analysis.store.records import Findings
from pollbench.analysis.views import Table

REPORT_FILE = "report.html"
# A longer table is cut on the page; its files have every row.
_MOST_ROWS = 200
_MOST_OVERLAID = 4
_HEIGHT_STEP_INCHES = 1.1


def _blocks(exhibits: Sequence[Exhibit]) -> list[list[Exhibit]]:
    """Neighbouring figures of about one height share a grid, so that its rows are even."""

    def height(exhibit: Exhibit) -> int:
        return int(exhibit.height_inches / _HEIGHT_STEP_INCHES)

    runs = groupby(exhibits, key=lambda exhibit: isinstance(exhibit.view, Table))
    return [list(own) for _, run in runs for _, own in groupby(sorted(run, key=height), height)]


def _lead(findings: Findings, shown: Sequence[Exhibit]) -> Exhibit | None:
    drawn = [exhibit for exhibit in shown if exhibit.png_base64]
    named = [exhibit for exhibit in drawn if exhibit.view.name == findings.lead_figure]
    return next(iter(named or drawn), None)


def _claims(
    findings: Findings, shown: Sequence[Exhibit], exhibits: Exhibits, data: Dataset
) -> dict[str, object] | None:
    if not findings.claims:
        return None
    drawn = {exhibit.view.name: exhibit for exhibit in reversed(shown) if exhibit.png_base64}
    return {
        "table": exhibits.add(claims_table(findings.claims), data),
        "cards": [(claim, drawn.get(claim.figure or "")) for claim in findings.claims],
    }


def _overlay(results: Sequence[Result], exhibits: Exhibits) -> dict[str, object]:
    history = sorted(results, key=lambda result: result.manifest.created_at)
    names = run_names(history)
    everything = Dataset(history, names)
    recent = Dataset(history[-_MOST_OVERLAID:], names[-_MOST_OVERLAID:])
    shown = [
        exhibits.add(runs_table(everything), everything),
        *(exhibits.add(view, recent) for view in overlay_views(recent)),
        *(exhibits.add(view, everything) for view in trend_views(everything)),
    ]
    warnings = [
        *everything.caveats,
        *(text for run in results[:-1] for text in cautions.warnings(run)),
    ]
    for run, name in zip(history[:-1], names, strict=False):
        warnings += [f"{name} against {names[-1]}: {n}" for n in fact_notes(run, history[-1])]
    if len(history) > _MOST_OVERLAID:
        warnings.append(f"The overlays show the newest {_MOST_OVERLAID} runs; the trends show all.")
    return {"warnings": warnings, "blocks": _blocks(shown)}


def _render(**values: object) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).resolve().parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html.j2")
    return tables.printable(
        page.render(tables=tables, causes=context.by_cause, most_rows=_MOST_ROWS, **values)
    )


def write_report(results: Sequence[Result]) -> Path:
    """Write the last result's report, set beside the others if there are any; return its path."""
    result = results[-1]
    data = Dataset([result])
    findings, points = findings_of(result), data.points("trials")
    path = result.folder / REPORT_FILE
    with writing(result.folder):
        exhibits = Exhibits(result.folder / FIGURES_FOLDER)
        shown = [exhibits.add(view, data) for view in findings.views]
        lead = _lead(findings, shown)
        rest = (exhibit for exhibit in shown if exhibit is not lead)
        sections = groupby(rest, key=lambda exhibit: exhibit.view.section)
        answer = findings.answer or next(iter(findings.summary), "")
        page = _render(
            manifest=result.manifest,
            findings=findings,
            answer=answer,
            others=[sentence for sentence in findings.summary if sentence not in answer],
            lead=lead,
            trust=context.trust(result, points),
            # Those that decide whether to read on stand on the first screen.
            grave=[*result.warnings, *(c for c in data.caveats if c == cautions.EMULATED)],
            warnings=[*data.caveats, *cautions.warnings(result), *cautions.power_notes(result)],
            claims=_claims(findings, shown, exhibits, data),
            sections=[(name, _blocks(list(own))) for name, own in sections],
            overlay=_overlay(results, exhibits) if len(results) > 1 else None,
            invalid=context.invalid_trials(points),
            disturbed=context.disturbed_trials(points),
            absent=context.absent_readings(result),
            set_up=context.set_up(result),
        )
        path.write_text(page, "utf-8")
    return path
