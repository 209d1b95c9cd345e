"""Takes all the instruments through a traffic window, in one call for each of its steps."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from pollbench.testbed.agent.meters.base import Absent, HostMeter, Report, Samples, Site, repeat
from pollbench.testbed.agent.meters.table import METERS

# Every wake-up costs the package a little of the sleep that is being measured.
SAMPLE_INTERVAL_S = 0.2
_MAX_SAMPLES = 1000


class _Track:
    """One instrument, its samples of the current window, and why it failed if it has."""

    def __init__(self, kind: type[HostMeter], site: Site) -> None:
        self.kind = kind
        self.meter: HostMeter | None = None
        self.failure: str | None = None
        self.samples: Samples = []
        self._ticks, self._stride = 0, 1
        with self.attempt():
            if site.no_login and not kind.is_remote:
                raise Absent(site.no_login)
            self.meter = kind(site)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        try:
            yield
        except Absent as reason:
            self.failure = str(reason)
        except (OSError, ValueError, LookupError) as error:
            self.failure = f"{self.kind.title} could not be read: {error}"

    def restart(self) -> None:
        self.samples, self._ticks, self._stride = [], 0, 1

    def sample(self) -> None:
        if self.meter and not self.failure:
            with self.attempt():
                before_s = time.monotonic()
                snapshot = self.meter.snapshot()
                self.samples.append(((before_s + time.monotonic()) / 2, snapshot))

    def tick(self) -> None:
        """A long window keeps fewer samples, but takes them all so that no wrap is missed."""
        self.sample()
        self._ticks += 1
        if self._ticks % self._stride:
            del self.samples[-1:]
        elif len(self.samples) > _MAX_SAMPLES:
            self.samples, self._stride = self.samples[::2], self._stride * 2


class Window:
    def __init__(self, site: Site, kinds: Iterable[type[HostMeter]] = METERS) -> None:
        self._tracks = [_Track(kind, site) for kind in kinds]
        self._guard = threading.Lock()
        self._sampling = threading.Event()
        self._complete = self._over_time = False

    def prepare(self, cpus: list[int], group_id: int | None, over_time: bool = False) -> None:
        self._complete, self._over_time = False, over_time
        for track in self._tracks:
            if track.meter:
                track.failure = None
                with track.attempt():
                    track.meter.prepare(cpus, group_id)

    def mark(self) -> None:
        self.abandon()
        with self._guard:
            for track in self._tracks:
                track.restart()
                track.sample()
            periodic = [
                t
                for t in self._tracks
                if not t.failure and (t.kind.periodic or (self._over_time and t.kind.follows_load))
            ]

            def tick() -> None:
                with self._guard:
                    for track in () if done.is_set() else periodic:
                        track.tick()

            if periodic:
                done = self._sampling = repeat(SAMPLE_INTERVAL_S, tick)

    def stop(self) -> None:
        with self._guard:
            self._sampling.set()
            for track in self._tracks:
                track.sample()
        self.abandon()
        self._complete = True

    def abandon(self) -> None:
        self._complete = False
        self._sampling.set()
        for track in self._tracks:
            if track.meter:
                track.meter.finish()

    def read(self) -> dict[str, Any]:
        report = Report()
        for track in self._tracks:
            if track.meter and not track.failure and self._complete:
                with track.attempt():
                    track.meter.read(track.samples, report)
            if track.failure or not self._complete:
                report.lacks(track.kind.columns, track.failure or "the trial had no window")
        return vars(report)


_window = Window(Site(), ())


def discover(sysfs: str, ports: list[str], bmc: dict[str, Any], no_login: str = "") -> None:
    global _window
    _window = Window(Site(sysfs, ports, bmc, no_login))


def prepare(cpus: list[int], group_id: int | None, over_time: bool = False) -> None:
    _window.prepare(cpus, group_id, over_time)


def mark() -> None:
    _window.mark()


def stop() -> None:
    _window.stop()


def abandon() -> None:
    _window.abandon()


def read() -> dict[str, Any]:
    return _window.read()
