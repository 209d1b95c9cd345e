"""`pollbench new`."""

import re
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from pollbench.analysis.errors import InputError, suggest

_TEMPLATES = Path(__file__).parent / "templates"
# For each kind of part, its file's suffix and the words that run it.
_PARTS = {
    "policy": (".c", "sweep --set policy=busy,{}"),
    "function": (".c", "sweep --set nf=l2,{}"),
    "scenario": (".py", "{}"),
    "dut": (".yml", "sweep --set dut={}"),
    "generator": (".py", "sweep --set generator={}"),
    "probe": (".py", "sweep --set probe={}"),
}


def _prefix(name: str) -> str:
    """What the part's keys begin with, so that they are none of ours."""
    from pollbench.testbed.parameters.table import common

    prefix = name.lower().replace("-", "_")
    taken = any(key.startswith(f"{prefix}_") for key in common()[0])
    return f"my_{prefix}" if taken else prefix


def new(
    part: Annotated[str, typer.Argument(metavar="|".join(_PARTS))],
    name: Annotated[str, typer.Argument(metavar="NAME", help="The file's name, such as nap.")],
) -> None:
    """Write a working file to start from, in this folder."""
    if part not in _PARTS:
        raise InputError(f"there is no template for a '{part}'", suggest(part, _PARTS))
    suffix, words = _PARTS[part]
    name = name.removeprefix("./").removesuffix(suffix)
    if not re.fullmatch(r"[A-Za-z][\w-]{0,19}", name, re.A):
        raise InputError(
            f"'{name}' is no name", "Use a letter and up to 19 letters, digits, - or _."
        )
    path, prefix = Path(name + suffix), _prefix(name)
    template = Template((_TEMPLATES / f"{part}{suffix}.in").read_text())
    text = template.substitute(file=path, name=prefix, Name=prefix.title().replace("_", ""))
    try:
        with path.open("x") as file:
            file.write(text)
    except OSError as error:
        raise InputError(
            f"cannot write {path}: {error.strerror}", "Choose another name or folder."
        ) from None
    print(f"Wrote {path}. To run it:\n  pollbench run {words.format(f'./{path}')}")
