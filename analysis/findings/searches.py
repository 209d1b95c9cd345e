"""The findings of throughput searches that are part of a study."""

from collections.abc import Sequence
from dataclasses import replace

from pollbench.analysis.columns import digits, number
from pollbench.analysis.findings.summary import headline_table
from pollbench.analysis.result import Result
from pollbench.analysis.statistics.points import parameter_keys, table_points
from pollbench.analysis.store.records import Findings
from pollbench.analysis.units import parse_seconds
from pollbench.analysis.views import Plot, Row

_RFC_TRIAL_S = 60


def _shortcuts(rows: Sequence[Row]) -> list[str]:
    """What a queue holds when a trial ends is drained, not lost, and short trials feel that."""
    duration, width = rows[0]["duration"], rows[0]["width"]
    duration_s = parse_seconds(str(duration))
    if duration_s >= _RFC_TRIAL_S:
        return []
    queued_s = max(number(row.get("latency_p99_us")) or 0 for row in rows) / 1e6
    return [
        f"Trials of {duration}, where RFC 2544 asks for 60 s, and a resolution of {width}. Frames "
        f"still queued at their end may add up to {digits(100 * queued_s / duration_s, 2)} % to a "
        "rate."
    ]


def search_findings(result: Result, name: str, by: str) -> Findings:
    rows = result.findings.results
    if not rows:
        return Findings(summary=["No search finished."])
    caveats = _shortcuts(rows)
    table = headline_table(
        table_points(rows, parameter_keys(result)), ["throughput_pps"], f"{name}-table"
    )
    plot = Plot(
        name=name,
        title="Zero-loss throughput (RFC 2544)",
        caveats=caveats,
        table="results",
        x=by,
        y=["throughput_pps"],
        style="bars",
    )
    return Findings(results=rows, views=[replace(table, caveats=caveats), plot])
