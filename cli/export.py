"""pollbench export"""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from pollbench.analysis.errors import InputError, suggest
from pollbench.cli.tables import print_warnings

_FORMATS = ("csv", "json", "md", "tex")


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result folder.")],
    table: Annotated[str, typer.Option(metavar="trials|results|claims")] = "trials",
    output_format: Annotated[str, typer.Option("--format", metavar="csv|json|md|tex")] = "csv",
    every: Annotated[
        bool, typer.Option("--all", help="Keep the columns of keys that apply to no trial.")
    ] = False,
) -> None:
    """Print one of a result's tables. What was not measured is empty, or null in JSON."""
    from pollbench.analysis.findings import cautions
    from pollbench.analysis.findings.claims_table import claims_table
    from pollbench.analysis.findings.dataset import findings_of
    from pollbench.analysis.result import Result
    from pollbench.analysis.tables import to_latex, to_markdown, write_csv
    from pollbench.analysis.views import Table

    if output_format not in _FORMATS:
        raise InputError(f"there is no format '{output_format}'", suggest(output_format, _FORMATS))
    result = Result(folder)
    if table == "results":
        result.findings = findings_of(result)
    columns, rows = result.columns(table, every=every), result.rows(table, every=every)
    print_warnings([*cautions.caveats(result), *cautions.warnings(result)])
    if output_format == "csv":
        write_csv(sys.stdout, columns, rows)
    elif output_format == "json":
        print("[" + ",\n ".join(map(json.dumps, rows)) + "]")
    elif not rows:
        raise InputError(f"{folder} has no {table}", "Choose another --table.")
    else:
        shown = Table(name=table, title=table.capitalize(), rows=rows)
        if table == "claims":
            shown = claims_table(result.findings.claims)
        render = to_markdown if output_format == "md" else to_latex
        print(render(shown, cautions.caveats(result)), end="")
