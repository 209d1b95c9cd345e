"""Errors that are shown to the user as a cause and a fix, never as a traceback."""

import difflib
from collections.abc import Iterable


class PollbenchError(Exception):
    exit_status = 3

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(f"{cause}\n{fix}" if fix else cause)
        self.cause = cause
        self.fix = fix


class InputError(PollbenchError):
    """What the user wrote is wrong."""

    exit_status = 2


class LabError(PollbenchError):
    """A host, a link or a tool failed, or lacks something."""

    exit_status = 3


class PollbenchWarning(UserWarning):
    """The work is done, but not as well as it could be."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A fix for a misspelt name: the nearest known one, else all of them."""
    names = sorted(known)
    nearest = difflib.get_close_matches(word, names, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names)}."
