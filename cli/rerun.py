"""`pollbench rerun`."""

from pathlib import Path
from typing import Annotated

import typer

from pollbench.cli import options
from pollbench.cli.tables import print_lines


def rerun(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The result to repeat.")],
    lab: options.LabFile = None,
    out: options.OutFolder = None,
    resume: options.Resume = False,
    dry_run: options.DryRun = False,
    wait: options.Wait = "0s",
) -> None:
    """Repeat a stored result on this lab, and compare the two.

    It runs any code of the user's that the result names. Exits 1 if anything regressed, or if a
    claim that held now fails, or the reverse.
    """
    from pollbench.analysis.compare import compare
    from pollbench.analysis.compare.claims import changed_verdicts
    from pollbench.analysis.result import Result
    from pollbench.cli.compare import exit_by, print_comparison
    from pollbench.cli.run import measure, print_plan
    from pollbench.scenarios.framework.execution import load_labs
    from pollbench.scenarios.rerun import plan_again, set_by_the_lab

    stored = Result(folder)
    campaign = plan_again(stored, load_labs(lab), lambda text: print_lines([f"Note: {text}"]))
    if dry_run:
        print_plan(campaign)
        return
    new = measure(campaign, out, resume, wait)
    print_lines(["", f"Against {folder}:"])
    if not stored.findings.claims:
        comparison = compare(stored, new, ignore=set_by_the_lab(stored, new))
        print_comparison(comparison)
        exit_by(comparison, strict=False)
        return
    # A study scales its rates to the lab, so what two runs share is their verdicts.
    lines, overturned = changed_verdicts(stored.findings.claims, new.findings.claims)
    print_lines(lines)
    if overturned:
        raise typer.Exit(1)
