"""Runs a point's co-runner from before the warm-up, and measures it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from pollbench.analysis.errors import InputError, LabError
from pollbench.analysis.store.records import Readings
from pollbench.testbed import eal
from pollbench.testbed.agent import cputime, scheduling
from pollbench.testbed.corunners.places import PLACES, Seat, Started
from pollbench.testbed.corunners.programs import CoRunnerKind, Job
from pollbench.testbed.hosts.host import Host
from pollbench.testbed.hosts.rig import Rig
from pollbench.testbed.kernel.network import as_root, require_programs
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters import corunner
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.parts import Dut, Meter, ProbeKind
from pollbench.testbed.traffic import SHAPED_PATTERNS


def has_corunner(point: Point) -> bool:
    return bool(point.parts("corunner"))


def shared_cpus(lab: Lab, point: Point) -> tuple[int, ...]:
    cpus, count = eal.dut_cores(lab, point), point.integer("corunner_cores")
    if count > len(cpus):
        raise InputError(
            f"corunner_cores: {count} were asked for, and the DUT has {len(cpus)}",
            "Lower it, or give the DUT more cores.",
        )
    return cpus[:count]


def why_untimed(point: Point) -> str | None:
    """A co-runner's time means something only if the load lasts as long as it does."""
    if not point.has("generator", Trait.STAYS_UP) and not point.has("link", Trait.NO_GENERATOR):
        return f"generator={point['generator']} cannot keep the load on until the co-runner ends"
    if point["pattern"] in SHAPED_PATTERNS:
        return f"pattern={point['pattern']} ends before the co-runner does"
    return None if point["corunner_limit"] else "without corunner_limit it is not waited for"


class Running:
    """A meter. Its `stop` waits for the co-runner to finish, so it must be the last one."""

    def __init__(self, host: Host, job: Job, started: Started, point: Point) -> None:
        self._host, self._job, self._started, self._point = host, job, started, point
        self._process = started.process
        self._samples: list[tuple[float, dict[str, float]]] = []
        self._outlasted_window = False
        self._elapsed_s = 0.0
        self.emulated = started.emulated

    def _sample(self) -> None:
        self._samples.append(self._host.call(cputime.sample, self._started.group_id))

    def mark(self) -> None:
        self._sample()

    def stop(self) -> None:
        self._sample()
        self._outlasted_window = self._process.wait(0) is None
        self.finish(0 if why_untimed(self._point) else self._point.seconds("corunner_limit"))

    def finish(self, wait_s: float) -> float | None:
        """Its time from start to end, or None if it is still running after `wait_s`."""
        status = self._process.wait(wait_s)
        self._elapsed_s = time.monotonic() - self._started.at_s
        return None if status is None else self._elapsed_s

    def fault(self) -> str | None:
        """Why a co-runner that has ended did not do its work."""
        if self._process.status is None:
            return None
        if status := self._process.status:
            how = f"died of signal {-status}" if status < 0 else f"exited with status {status}"
            return self._process.failure(how).cause
        shortfall = self._job.shortfall(self._process.log())
        return shortfall and self._process.failure(shortfall).cause

    def _cpu_cores(self) -> float:
        (first_s, before), (last_s, after) = self._samples
        return sum(s - before.get(pid, 0) for pid, s in after.items()) / (last_s - first_s)

    def read(self) -> Readings:
        readings = Readings({"emulated": True} if self.emulated else {})
        if fault := self.fault():
            readings.invalid.append(fault)
        elif not self._outlasted_window:
            readings.invalid.append(
                "the co-runner ended early, within the window: give it more work, or shorten "
                "the duration"
            )
        if readings.invalid:
            return readings
        readings.values["corunner_cpu_cores"] = self._cpu_cores()
        if reason := why_untimed(self._point):
            readings.set("corunner_time_s", None, reason)
        elif self._process.status is None:
            readings.set("corunner_time_s", None, "it had not finished at corunner_limit")
            readings.values["corunner_stopped_after_s"] = self._elapsed_s
        else:
            readings.values["corunner_time_s"] = self._elapsed_s
        return readings


@contextmanager
def running(rig: Rig, point: Point, dut: Dut | None = None) -> Iterator[Running]:
    job = point.part("corunner", CoRunnerKind)(rig.dut, point)
    nice = None if point["corunner_nice"] is None else point.integer("corunner_nice")
    start = PLACES[point.text("corunner_place")]
    dut_group = rig.dut.call(scheduling.group_of, dut.process.pid) if dut else None
    with start(rig.dut, job, Seat(shared_cpus(rig.lab, point), nice, dut_group)) as started:
        own_group = rig.dut.call(scheduling.group_of, started.group_id)
        niced = nice is not None or point["nice"] is not None
        if niced and dut_group not in (None, own_group) and started.process.wait(0) is None:
            raise LabError(
                f"nice levels would have no effect: the scheduler has the DUT in {dut_group} and "
                f"the co-runner in {own_group}",
                "Run pollbench as root, or leave nice and corunner_nice unset.",
            )
        yield Running(rig.dut, job, started, point)


class CoRunner:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._checked: set[str] = set()

    def check(self, point: Point) -> None:
        if not has_corunner(point):
            return
        host = self._rig.dut
        shared_cpus(self._rig.lab, point)
        asked = str([point[key] for key in ("corunner", "corunner_command", "corunner_place")])
        if asked not in self._checked:
            point.part("corunner", CoRunnerKind)(host, point)
            if point["corunner_place"] == "guest":
                as_root(host, "corunner_place=guest")
                require_programs(host, ssh="openssh-client", **{"qemu-system-x86_64": "QEMU"})
            self._checked.add(asked)

    @contextmanager
    def watch(self, point: Point, dut: Dut | None) -> Iterator[Meter | None]:
        if not has_corunner(point):
            yield None
            return
        with running(self._rig, point, dut) as meter:
            yield meter


# It is last, because it is waited for once the instruments have stopped.
KIND = ProbeKind(make=CoRunner, help="the co-runner", parameters=corunner.PARAMS, rank=1000)
