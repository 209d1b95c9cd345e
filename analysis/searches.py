"""The findings of throughput searches that are part of a study."""

from pollbench.analysis.points import parameter_keys, table_points
from pollbench.analysis.records import Findings
from pollbench.analysis.result import Result
from pollbench.analysis.summary import headline_table
from pollbench.analysis.views import Plot


def search_findings(result: Result, name: str, by: str) -> Findings:
    rows = result.findings.results
    if not rows:
        return Findings(summary=["No search finished."])
    first = rows[0]
    note = f"Trials of {first['duration']} and a resolution of {first['width']}"
    note += "." if first["duration"] in ("60s", "1min") else "; RFC 2544 asks for 60 s."
    table = headline_table(
        table_points(rows, parameter_keys(result)), ["throughput_pps"], f"{name}-table"
    )
    plot = Plot(
        name=name,
        title="Zero-loss throughput (RFC 2544)",
        note=note,
        table="results",
        x=by,
        y=["throughput_pps"],
        style="bars",
    )
    return Findings(results=rows, views=[table, plot])
