"""The `pollbench` command. Each subcommand imports what it needs when it is called."""

import os
import signal
import sys
from typing import Annotated

import typer

from pollbench import __version__
from pollbench.analysis.errors import PollbenchError
from pollbench.cli import (
    catalogue,
    compare,
    doctor,
    execute,
    export,
    guests,
    new,
    predict,
    provision,
    report,
    restore,
    run,
    tune,
    versus,
)

# Plain help: formatting it with rich would take most of the time that --help is allowed.
app = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True)
app.command("list")(catalogue.list_scenarios)
app.command()(catalogue.show)
app.command()(new.new)
app.command()(doctor.doctor)
app.command()(provision.provision)
app.command()(run.run)
app.command()(report.report)
app.command()(export.export)
app.command()(versus.versus)
app.command()(compare.compare)
app.command()(tune.tune)
app.command()(predict.predict)
app.command("exec", context_settings={"allow_interspersed_args": False})(execute.execute)
app.command()(restore.restore)
app.add_typer(guests.app, name="guests")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"pollbench {__version__}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Measure what each way of waiting for packets costs in latency, CPU and watts.

    Exit status: 0 done; 1 a regression or a missed objective; 2 bad input; 3 the lab failed, or
    a point has no valid trial.
    """


def main() -> None:
    # NumPy's worker threads would spin on the CPUs that are being measured.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A CI runner's SIGTERM takes the same orderly way out as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="pollbench")
    except Exception as error:
        from pollbench.testbed.registry import blamed

        known = error if isinstance(error, PollbenchError) else blamed(error)
        if known is None:
            raise
        print(f"error: {known}", file=sys.stderr)
        sys.exit(known.exit_status)
