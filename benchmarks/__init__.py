"""The speed targets and the error rates. `make bench` runs them all; they need a quiet machine.

Each module has a function `measure(folder)` that yields `Figure`s, and may keep result folders
below `folder`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    # With its interval and n where there is one.
    measured: str
    target: str = ""
    # None for a figure that is only stated.
    met: bool | None = None
