"""`pollbench tune`."""

from typing import Annotated

import typer

from pollbench.cli import options


def tune(
    latency: Annotated[
        str | None, typer.Option(metavar="TIME", help="The objective for latency. Required.")
    ] = None,
    rate: Annotated[
        str | None,
        typer.Option(metavar="R[,R...]", help="The load. Several must all meet the objectives."),
    ] = None,
    percentile: Annotated[
        str | None, typer.Option(metavar="P", help="What --latency is for. Default: 50.")
    ] = None,
    loss: Annotated[
        str | None, typer.Option(metavar="SHARE", help="The objective for loss. Default: 0.1%.")
    ] = None,
    minimise: Annotated[
        str | None, typer.Option(metavar="COST", help="cpu (default), watts or system-watts.")
    ] = None,
    lab: options.LabFile = None,
    assignments: options.Assignments = None,
    out: options.OutFolder = None,
    resume: options.Resume = False,
    dry_run: options.DryRun = False,
    wait: options.Wait = "0s",
) -> None:
    """Find the cheapest policy and settings that meet latency and loss objectives.

    Describe other traffic with --set, as in --set size=imix, or --set pattern=profile --set
    load_profile=day.csv. Exits 1 if nothing meets the objectives.
    """
    from pollbench.cli.run import measure, print_plan
    from pollbench.scenarios.framework import execution
    from pollbench.scenarios.tune import Tune
    from pollbench.scenarios.tune.findings import winner

    named = {
        "max_latency": latency,
        "rate": rate,
        "percentile": percentile,
        "max_loss": loss,
        "minimise": minimise,
    }
    words = [f"{key}={value}" for key, value in named.items() if value is not None]
    given = options.read_assignments([*words, *(assignments or [])])
    campaign = execution.plan_campaign(Tune(), execution.load_labs(lab), given)
    if dry_run:
        print_plan(campaign)
    elif not winner(measure(campaign, out, resume, wait).findings.results):
        raise typer.Exit(1)
