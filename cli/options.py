"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from pollbench.analysis.errors import InputError


def _scenario_names(incomplete: str) -> list[str]:
    from pollbench.scenarios.framework.table import SCENARIOS

    return [name for name in SCENARIOS if name.startswith(incomplete)]


ScenarioName = Annotated[
    str,
    typer.Argument(
        metavar="SCENARIO|FILE.py", help="See `pollbench list`.", autocompletion=_scenario_names
    ),
]
LabFile = Annotated[
    Path | None,
    typer.Option("--lab", metavar="FILE", help="An Ansible inventory. Default: this machine."),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=V[,V...]", help="Set a key; several values sweep it."),
]
OutFolder = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="The result folder. Default: results/NAME-TIME."),
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Print the plan and its duration; contact no host.")
]
Resume = Annotated[bool, typer.Option("--resume", help="Go on with the run that --out holds.")]
Wait = Annotated[
    str, typer.Option("--wait", metavar="TIME", help="How long to queue for a host that is in use.")
]
Thresholds = Annotated[
    list[str] | None,
    typer.Option(
        "--threshold", metavar="METRIC=SIZE", help="The change that matters: 5%, 20us or off."
    ),
]
JunitFile = Annotated[Path | None, typer.Option("--junit", metavar="FILE", help="Write JUnit XML.")]
MarkdownFile = Annotated[
    Path | None,
    typer.Option("--markdown", metavar="FILE", help="Write a summary for a pull request."),
]
Strict = Annotated[
    bool, typer.Option("--strict", help="Also fail on inconclusive or missing points.")
]


def read_assignments(assignments: list[str] | None, flag: str = "--set") -> dict[str, object]:
    given: dict[str, object] = {}
    for assignment in assignments or []:
        key, equals, value = assignment.partition("=")
        key = key.strip()
        if not equals:
            raise InputError(f"{flag} {assignment} has no value", f"Write {flag} KEY=VALUE.")
        if key not in given:
            given[key] = value
        elif key.endswith("command"):  # a comma belongs to a command, so this is how one is swept
            earlier = given[key]
            given[key] = [*(earlier if isinstance(earlier, list) else [earlier]), value]
        else:
            raise InputError(f"{key} is set twice", f"To sweep it, write --set {key}=A,B.")
    return given
