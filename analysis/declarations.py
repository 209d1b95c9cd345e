"""Reads what C files declare with PB_DECLARATION, from their text, so that none need be built."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from pollbench.analysis.errors import InputError

Declaration = dict[str, Any]

_DATAPLANE = Path(__file__).parents[1] / "dataplane"
_START = re.compile(r"=\s*PB_DECLARATION\(\s*")
_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.S)


def declarations_in(text: str, origin: str) -> list[Declaration]:
    if "PB_DECLARATION" not in text:
        return []
    code = _STRING_OR_COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    try:
        return [json.JSONDecoder().raw_decode(code, at.end())[0] for at in _START.finditer(code)]
    except json.JSONDecodeError as error:
        raise InputError(
            f"{origin}:{error.lineno}: the declaration is not JSON: {error.msg}",
            "Put names in double quotes, write numbers as 1000 or 1e3, and no comma before a }.",
        ) from None


@cache
def built_in(role: str) -> dict[str, Declaration]:
    """By name, ours of one role: "policy", "function", or "group" for options that are shared."""
    return dict(sorted((found[role], found) for found in _everything() if role in found))


@cache
def _everything() -> list[Declaration]:
    patterns = ("pace/*.c", "pace/policies/*.c", "nf/*.c", "apps/forwarder/*.c")
    paths = (path for pattern in patterns for path in _DATAPLANE.glob(pattern))
    return [found for path in paths for found in declarations_in(path.read_text(), str(path))]


@cache
def baseline() -> str:
    """The policy that the others are set against."""
    return next(k for k, v in built_in("policy").items() if "baseline" in v.get("traits", ()))
