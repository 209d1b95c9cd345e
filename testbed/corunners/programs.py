"""Each co-runner's command line, and how to tell that it did all its work."""

import glob
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass

from pollbench.analysis.errors import InputError, LabError
from pollbench.testbed.agent import files
from pollbench.testbed.hosts.host import Host
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.kinds import CommandLine, Count
from pollbench.testbed.parameters.point import Declared, Param, Point
from pollbench.testbed.registry import Registry

# About twice what a fast core does, so that the work outlasts the window.
_STRESS_OPS_PER_S = 2000


@dataclass(frozen=True)
class Job:
    """A co-runner's fixed amount of work."""

    argv: list[str]
    # Where it must run. A guest gets a copy.
    folder: str | None = None
    # From its output: what shows that it fell short although it exited with status 0.
    shortfall: Callable[[str], str | None] = lambda _: None


@dataclass(frozen=True, kw_only=True)
class CoRunnerKind(Declared):
    """A program that shares the DUT's CPUs."""

    # Takes the DUT's host, and raises if the program is not there.
    job: Callable[[Host, Point], Job]

    def __call__(self, host: Host, point: Point) -> Job:
        return self.job(host, point)


PROGRAMS: Registry[CoRunnerKind] = Registry("corunners", CoRunnerKind)


def _ferret_shortfall(output: str) -> str | None:
    # It exits with status 0 even when it cannot open its database.
    return None if "QUERY TIME" in output and "ERROR" not in output else "answered no queries"


def _ferret(host: Host, point: Point) -> Job:
    fix = "Name the lab's PARSEC in pollbench_parsec and provision, or use corunner=stress-ng."
    if not host.node.ferret:
        raise LabError(f"corunner=ferret: {host.name} has no installation of it", fix)
    folder = re.sub("^~(?=/)", lambda _: host.home, host.node.ferret)
    if not host.call(files.exists, f"{folder}/ferret"):
        raise LabError(f"{host.name}: {folder}/ferret is missing", fix)
    # With none, it reports its time as usual and exits with status 0.
    if not host.call(files.matching, f"{glob.escape(folder)}/queries/*"):
        raise LabError(f"{host.name}: {folder}/queries has no image for ferret to look for", fix)
    # The arguments of PARSEC's native run. The answers are not needed.
    arguments = ["corel", "lsh", "queries", "50", "20", point.text("corunner_cores"), "/dev/null"]
    return Job(["./ferret", *arguments], folder, _ferret_shortfall)


def _require(host: Host, point: Point, program: str, fix: str) -> None:
    """A guest has programs of its own, and a missing one shows when it is started."""
    if point["corunner_place"] == "host" and not host.call(files.which, program):
        raise LabError(f"{host.name}: the co-runner {program} is not installed", fix)


def _stress_ng(host: Host, point: Point) -> Job:
    _require(host, point, "stress-ng", "Run `pollbench provision`.")
    workers = point.integer("corunner_cores")
    ops = workers * point.integer("corunner_ops")

    def shortfall(output: str) -> str | None:
        # It exits with status 0 even when a signal ends it.
        counted = re.search(r"\] cpu +(\d+) ", output)
        done = int(counted[1]) if counted else 0
        return None if done >= ops else f"ended early, after {done} of {ops} operations"

    work = ["--cpu", str(workers), "--cpu-method", "matrixprod", "--cpu-ops", str(ops)]
    return Job(["stress-ng", *work, "--metrics-brief"], shortfall=shortfall)


def _command(host: Host, point: Point) -> Job:
    if not (argv := shlex.split(str(point["corunner_command"] or ""))):
        raise InputError("corunner=command needs a command", "Add --set corunner_command='...'.")
    _require(host, point, argv[0], "Install it, or give its full path in corunner_command.")
    return Job(argv)


def _default_ops(point: Point) -> int:
    return round(_STRESS_OPS_PER_S * (point.seconds("warmup") + point.seconds("duration")))


_OPS = f"matrix products per CPU; default: {_STRESS_OPS_PER_S} per second of warm-up and window"
_WORK = "a fixed amount of work, which must outlast the window"
FERRET = CoRunnerKind(job=_ferret, help="PARSEC's similarity search", rank=0)
STRESS_NG = CoRunnerKind(
    job=_stress_ng,
    help="matrix products",
    parameters=[Param("corunner_ops", Count(1, 10**9), _default_ops, _OPS)],
    rank=1,
)
COMMAND = CoRunnerKind(
    job=_command,
    help="any program",
    parameters=[Param("corunner_command", CommandLine(), None, _WORK)],
)


def default_corunner(lab: Lab) -> str:
    return "ferret" if lab.dut.ferret else "stress-ng"
