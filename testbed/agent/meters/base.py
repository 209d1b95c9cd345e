"""What every instrument is given, and what it gives back."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from pollbench.testbed.agent import files

# Monotonic seconds and a snapshot: the first is the window's start, and the last its end.
Samples = list[tuple[float, Any]]


class Absent(Exception):
    """The reason why an instrument has no reading."""


@dataclass(frozen=True)
class Site:
    """What holds for a whole run."""

    sysfs: str = "/sys"
    # The DUT's PCI addresses.
    ports: list[str] = field(default_factory=list)
    # The fields of the inventory's BMC, with the certificate's text in place of its path.
    bmc: dict[str, Any] = field(default_factory=dict, repr=False)
    # If this host is not the DUT: why its own instruments say nothing of that.
    no_login: str = ""


class Report:
    def __init__(self) -> None:
        self.values: dict[str, float | str] = {}
        self.absent: dict[str, str] = {}
        self.series: dict[str, dict[str, list[float]]] = {}

    def lacks(self, columns: Iterable[str], reason: str) -> None:
        for column in columns:
            self.values.pop(column, None)
            self.absent[column] = reason


class HostMeter:
    """Made once per run. Any method may raise Absent, or fail on a file, and the run goes on."""

    title: ClassVar[str]
    # Reported as absent when the instrument fails. The first is its headline figure.
    columns: ClassVar[tuple[str, ...]]
    # Whether it takes snapshots during the window as well as at its ends.
    periodic: ClassVar[bool] = False
    # The same, but only where the load changes over the window.
    follows_load: ClassVar[bool] = False
    # Whether it can measure another machine.
    is_remote: ClassVar[bool] = False

    def __init__(self, site: Site) -> None:
        self.site = site
        self.cpus: list[int] = []

    def prepare(self, cpus: list[int], group_id: int | None) -> None:
        """Before a trial's traffic, so it may take time. `group_id` is the DUT's process group."""
        self.cpus = cpus

    def snapshot(self) -> Any:
        """Under traffic, perhaps on a measured CPU: read, and leave the parsing for later."""

    def finish(self) -> None:
        """The window has ended, or was abandoned."""

    def read(self, samples: Samples, report: Report) -> None:
        raise NotImplementedError


def length_s(samples: Samples, shortest_s: float = 0) -> float:
    elapsed_s = samples[-1][0] - samples[0][0]
    if elapsed_s <= shortest_s:
        raise Absent(f"the window is too short for this counter, which needs {shortest_s:g} s")
    return elapsed_s


def read_bytes(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def read_line(path: str) -> str:
    """Empty if the file cannot be read."""
    return (files.read_text(path) or "").strip()


def cpu_list(text: str) -> list[int]:
    """The kernel's notation, as in 0-3,8."""
    spans = [part.split("-") for part in text.split(",") if part[:1].isdigit()]
    return [cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)]


def cpu_vendor(sysfs: str) -> str:
    """Returns "intel", "amd" (which stands for Hygon too) or "other"."""
    alias = read_line(f"{sysfs}/devices/system/cpu/modalias")
    codes = {"x86,ven0000": "intel", "x86,ven0002": "amd", "x86,ven0009": "amd"}
    return next((name for code, name in codes.items() if code in alias), "other")


def repeat(interval_s: float, action: Callable[[], None]) -> threading.Event:
    """Act on a thread of its own, first after one interval, until the event is set."""
    done = threading.Event()

    def loop() -> None:
        due_s = time.monotonic() + interval_s
        while not done.wait(due_s - time.monotonic()):
            action()
            due_s = max(due_s + interval_s, time.monotonic() + interval_s / 2)

    threading.Thread(target=loop, daemon=True).start()
    return done
