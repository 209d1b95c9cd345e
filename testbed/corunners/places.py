"""Starts a co-runner, pinned and niced: on the DUT's host, or in a guest there."""

import shlex
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass

from pollbench.analysis.errors import LabError
from pollbench.testbed.agent import files, processes, scheduling, tuning, vm
from pollbench.testbed.corunners.programs import Job
from pollbench.testbed.hosts.connection import ConnectionLostError
from pollbench.testbed.hosts.host import Host
from pollbench.testbed.hosts.process import Command, Process, TrialError
from pollbench.testbed.kernel.network import Network, as_root

_LABEL = "co-runner"
_COPY_DEADLINE_S = 600


@dataclass(frozen=True)
class Seat:
    cpus: Sequence[int]
    nice: int | None
    # The scheduler's group that the DUT is in; None while there is no DUT.
    dut_group: str | None


@dataclass(frozen=True)
class Started:
    process: Process
    # By the controller's monotonic clock.
    at_s: float
    # The process group on the DUT's host whose CPU time is the co-runner's.
    group_id: int
    emulated: bool = False


@contextmanager
def _unpinned_at_the_end(host: Host, group_id: int) -> Iterator[None]:
    """A program that the DUT starves could not even exit on its own CPUs."""
    try:
        yield
    finally:
        with suppress(ConnectionLostError):
            host.call(scheduling.unpin, group_id)


def _set_nice(host: Host, group_id: int, level: int | None) -> None:
    if level is not None and not host.call(tuning.set_nice, group_id, level):
        raise LabError(
            f"{host.name}: corunner_nice={level} is below pollbench's own level",
            "Raise it, or run pollbench without `nice`.",
        )


@contextmanager
def _on_host(host: Host, job: Job, seat: Seat) -> Iterator[Started]:
    folder, launcher = job.folder or host.scratch, []
    if seat.dut_group not in (None, host.call(scheduling.group_of)) and not host.is_root:
        # Root's agent started the DUT, and only its children share the DUT's group.
        launcher, host = host.call(scheduling.as_this_user), host.root
    # Pinned by taskset, since starting a command waits for it to get a turn on its CPUs.
    argv = [*launcher, "taskset", "-c", ",".join(map(str, seat.cpus)), *job.argv]
    command = Command(argv, cwd=folder, nice=seat.nice or 0, talks=False)
    at_s = time.monotonic()
    with host.start(_LABEL, command) as process:
        try:
            with _unpinned_at_the_end(host, process.pid):
                if seat.nice == 0:
                    _set_nice(host, process.pid, seat.nice)
                yield Started(process, at_s, process.pid)
        finally:
            process.end(grace_s=0)


def _copy(host: Host, folder: str, ssh: Sequence[str], target: str) -> None:
    unpack = shlex.join([*ssh, shlex.join(["sudo", "tar", "-xC", target])])
    argv = ["sh", "-c", f'tar -chC "$0" . | {unpack}', folder]
    host.connection.call_within(_COPY_DEADLINE_S + 5, processes.check, argv, _COPY_DEADLINE_S)


@contextmanager
def _in_guest(host: Host, job: Job, seat: Seat) -> Iterator[Started]:
    """A fresh guest with a virtual CPU on each CPU. It is pinned and niced once it has booted."""
    from pollbench.testbed.kernel.guest import booted_guest

    root = as_root(host, "corunner_place=guest")
    with booted_guest(host, Network(root), cpu_count=len(seat.cpus)) as guest:
        folder = guest.host.scratch
        if job.folder:
            _copy(root, job.folder, guest.ssh, folder)
        elif not guest.host.call(files.which, job.argv[0]):
            raise LabError(
                f"the guest has no program {job.argv[0]}",
                "Use one of Debian's base system, or corunner_place=host.",
            )
        at_s = time.monotonic()
        with guest.host.start(_LABEL, Command(job.argv, cwd=folder, talks=False)) as process:
            try:
                with _unpinned_at_the_end(root, guest.pid):
                    root.call(vm.pin_threads, guest.pid, list(seat.cpus))
                    _set_nice(root, guest.pid, seat.nice)
                    yield Started(process, at_s, guest.pid, guest.emulated)
                process.end(grace_s=0)
            except ConnectionLostError:
                # Raises again if it is the DUT's host that is gone.
                root.call(tuning.own_nice)
                raise TrialError("the co-runner's guest stopped answering") from None


PLACES: Mapping[str, Callable[[Host, Job, Seat], AbstractContextManager[Started]]] = {
    "host": _on_host,
    "guest": _in_guest,
}
