"""`pollbench predict`."""

from pathlib import Path
from typing import Annotated

import typer

from pollbench.analysis.errors import InputError
from pollbench.cli import options


def predict(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A result of `run contention` or `run papers`.")
    ],
    mix: Annotated[
        str, typer.Argument(metavar="MIX", help="As in 2xMON/FW/RE, with // between sockets.")
    ],
    sockets: Annotated[
        int | None, typer.Option(min=1, max=16, help="Rank the placements on this many sockets.")
    ] = None,
    cores: Annotated[
        int | None, typer.Option(min=1, help="Of each socket. Default: just enough.")
    ] = None,
    run: Annotated[bool, typer.Option("--run", help="Run the mix, and report the error.")] = False,
    lab: options.LabFile = None,
    assignments: options.Assignments = None,
    out: options.OutFolder = None,
    resume: options.Resume = False,
    wait: options.Wait = "0s",
) -> None:
    """Predict from stored profiles how much each flow of a mix slows down."""
    from pollbench.analysis.findings import cautions
    from pollbench.analysis.result import Result
    from pollbench.cli import tables
    from pollbench.scenarios.papers.contention.forecast import Forecast
    from pollbench.scenarios.papers.contention.keys import FlowList
    from pollbench.scenarios.papers.contention.mixes import flows_of, parse_mix

    if not run and (lab or assignments or out or resume):
        raise InputError("--lab, --set, --out and --resume are for running the mix", "Add --run.")
    profiled, placed = Result(folder), parse_mix(str(FlowList().parse(mix)))
    forecast = Forecast(profiled, placed)
    tables.print_table(forecast.flows())
    if sockets or cores or len(placed) > 1:
        count = len(flows_of(placed))
        sockets = sockets or (-(-count // cores) if cores else len(placed))
        enough = max(map(len, placed)) if sockets == len(placed) else -(-count // sockets)
        tables.print_table(forecast.ranking(sockets, cores or enough))
    tables.print_lines(["", *forecast.notes(), *cautions.caveats(profiled)])
    tables.print_warnings(profiled.warnings)
    if run:
        from pollbench.cli.run import measure
        from pollbench.scenarios.framework import execution
        from pollbench.scenarios.papers.contention.verify import Verification

        given = options.read_assignments(assignments)
        scenario = Verification(profiled, forecast)
        measure(
            execution.plan_campaign(scenario, execution.load_labs(lab), given), out, resume, wait
        )
