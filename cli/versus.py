"""`pollbench versus`."""

from typing import Annotated

import typer

from pollbench.cli import options


def versus(
    base: Annotated[
        list[str] | None, typer.Option(metavar="KEY=V", help="Set a key for the base alone.")
    ] = None,
    new: Annotated[
        list[str] | None, typer.Option(metavar="KEY=V", help="Set a key for the new arm alone.")
    ] = None,
    assignments: options.Assignments = None,
    within: Annotated[
        str | None, typer.Option(metavar="TIME", help="The longest it may measure. Default: 60s.")
    ] = None,
    threshold: options.Thresholds = None,
    lab: options.LabFile = None,
    out: options.OutFolder = None,
    junit: options.JunitFile = None,
    markdown: options.MarkdownFile = None,
    strict: options.Strict = False,
    resume: options.Resume = False,
    wait: options.Wait = "0s",
) -> None:
    """Measure two set-ups in turns until it is clear whether the new one is worse.

    With no --base or --new, it compares a set-up with itself. Exits 1 if anything regressed.
    """
    from pollbench.analysis.compare import compare
    from pollbench.cli.compare import exit_by, write_files
    from pollbench.cli.run import measure
    from pollbench.scenarios.framework import execution
    from pollbench.scenarios.versus import Versus

    named = {"time_limit": within, "thresholds": ";".join(threshold) if threshold else None}
    words = [f"{key}={value}" for key, value in named.items() if value is not None]
    given = options.read_assignments([*words, *(assignments or [])])
    scenario = Versus(
        options.read_assignments(base, "--base"), options.read_assignments(new, "--new")
    )
    campaign = execution.plan_campaign(scenario, execution.load_labs(lab), given)
    try:
        comparison = compare(measure(campaign, out, resume, wait))
    except execution.UnmeasuredError as error:
        write_files(compare(error.result), junit, markdown, strict)
        raise
    write_files(comparison, junit, markdown, strict)
    exit_by(comparison, strict)
