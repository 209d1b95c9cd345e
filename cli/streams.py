"""Keeps a reader that has left, or a full disk, from ending a command halfway."""

import io
import sys
from typing import Any


class Stream(io.FileIO):
    """Drops what cannot be written. A closed pipe is the reader's choice, and so no failure."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if not isinstance(error, BrokenPipeError):
                self.failure = error
            return len(data)


def guard(name: str) -> Stream | None:
    """Replace sys.stdout or sys.stderr, unless it is closed."""
    if (text := getattr(sys, name)) is None:
        return None
    raw = Stream(text.fileno(), "w", closefd=False)
    guarded = io.TextIOWrapper(
        io.BufferedWriter(raw), text.encoding, "backslashreplace", line_buffering=True
    )
    setattr(sys, name, guarded)
    return raw
