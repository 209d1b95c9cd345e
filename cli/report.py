"""pollbench report"""

from pathlib import Path
from typing import Annotated

import typer

from pollbench.cli.tables import print_findings, print_lines, print_warnings


def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Result folders.")],
) -> None:
    """Write DIR/report.html and DIR/figures/ from the stored data.

    With several folders, the last one's report also overlays them all and plots their trend.
    """
    from pollbench.analysis.report import REPORT_FILE, write_report
    from pollbench.analysis.result import Result

    results = [Result(folder) for folder in folders]
    for result in results[:-1]:
        print_warnings(result.warnings)
        if not (result.folder / REPORT_FILE).exists():
            write_report([result])
    path = write_report(results)
    print_findings(results[-1])
    print_lines([f"Report: {path}"])
