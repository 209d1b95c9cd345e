"""`pollbench exec`."""

import os
import signal
from pathlib import Path
from typing import Annotated

import typer

from pollbench.analysis.errors import InputError
from pollbench.cli import options


def execute(
    command: Annotated[
        list[str], typer.Argument(metavar="-- PROGRAM...", help="The program and its arguments.")
    ],
    policy: Annotated[
        str | None,
        typer.Option(metavar="P", help="A policy, or your own FILE.c. Default: auto."),
    ] = None,
    latency_budget: Annotated[
        str | None, typer.Option(metavar="TIME", help="For auto. Default: 300us.")
    ] = None,
    latency_percentile: Annotated[
        str | None, typer.Option(metavar="P", help="What the budget is for. Default: 50.")
    ] = None,
    peak_rate: Annotated[
        str | None,
        typer.Option(
            metavar="RATE", help="The most that may arrive on a queue. Default: line rate."
        ),
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=V", help="Any other key of the policy: vacation=50us."),
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write pace's figures here, as JSON, at exit."),
    ] = None,
) -> None:
    """Run an unmodified DPDK program under a wait policy, to save CPU."""
    from pollbench.testbed.duts.preload import local_command

    named = {
        "policy": policy,
        "latency_budget": latency_budget,
        "latency_percentile": latency_percentile,
        "peak_rate": peak_rate,
    }
    words = [f"{key}={value}" for key, value in named.items() if value is not None]
    given = {"policy": "auto"} | options.read_assignments([*words, *(assignments or [])])
    path, environment = local_command(command[0], given, report)
    # Python ignores these, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(path, command, environment)
    except OSError as error:
        raise InputError(f"cannot run {path}: {error.strerror}", "Check the program.") from None
