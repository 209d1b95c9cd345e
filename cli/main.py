"""The `pollbench` command. Each subcommand imports what it needs when it is called."""

import os
import signal
import sys
import traceback
import warnings
from functools import cache
from typing import Annotated

import typer

from pollbench import __version__
from pollbench.analysis.errors import InputError, PollbenchError
from pollbench.cli import (
    calibrate,
    catalogue,
    compare,
    doctor,
    execute,
    export,
    guests,
    lab,
    new,
    predict,
    provision,
    report,
    rerun,
    restore,
    run,
    streams,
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
app.command()(calibrate.calibrate)
app.command()(run.run)
app.command()(rerun.rerun)
app.command()(report.report)
app.command()(export.export)
app.command()(versus.versus)
app.command()(compare.compare)
app.command()(tune.tune)
app.command()(predict.predict)
app.command("exec", context_settings={"allow_interspersed_args": False})(execute.execute)
app.command()(restore.restore)
app.add_typer(lab.app, name="lab")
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

    Exit status: 0 done; 1 a regression or a missed objective; 2 bad input; 3 the lab failed, a
    point has no valid trial, or something unforeseen happened.
    """


@cache
def _warn_once(text: str) -> None:
    print(f"Warning: {text}", file=sys.stderr)


def _failed(error: BaseException) -> int:
    from pollbench.testbed.registry import blamed

    known = error if isinstance(error, PollbenchError) else blamed(error)
    if known is None:
        last = traceback.extract_tb(error.__traceback__)[-1]
        if os.environ.get("POLLBENCH_TRACEBACK"):
            traceback.print_exception(error)
        known = PollbenchError(
            f"unforeseen {type(error).__name__} at {last.filename}:{last.lineno}: {error}",
            "Please report it, with what POLLBENCH_TRACEBACK=1 adds. Finished trials are kept.",
        )
    print(f"error: {known}", file=sys.stderr)
    return known.exit_status


def _status() -> int:
    try:
        app(prog_name="pollbench")
    except SystemExit as leaving:
        # Only a verdict may give 1. Python and the libraries give it for any failure.
        is_verdict = isinstance(leaving.__context__, typer.Exit)
        if isinstance(leaving.code, str) or (leaving.code == 1 and not is_verdict):
            return _failed(leaving.__context__ or leaving)
        return leaving.code or 0
    except Exception as error:
        return _failed(error)
    return 0


def main() -> None:
    # NumPy's worker threads would spin on the CPUs that are being measured.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A CI runner's SIGTERM takes the same orderly way out as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    warnings.showwarning = lambda message, *_, **__: _warn_once(str(message))
    output = streams.guard("stdout")
    streams.guard("stderr")
    status = _status()
    if output:
        sys.stdout.flush()
    if output and output.failure:
        cause = f"cannot write to standard output: {output.failure.strerror}"
        status = max(status, _failed(InputError(cause, "Make room, or send it elsewhere.")))
    sys.exit(status)
