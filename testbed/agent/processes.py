"""Starts programs on the host, and ends them: by their ids, and no later than the agent ends."""

from __future__ import annotations

import ctypes
import os
import pty
import signal
import subprocess
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any

from pollbench.testbed.agent import AgentError, files, journal, server
from pollbench.testbed.agent.family import Family, families

_PR_SET_PDEATHSIG = 1
_LOG_LIMIT_BYTES = 64 * 1024
_libc = ctypes.CDLL(None)
_cpus_at_start = sorted(os.sched_getaffinity(0))


@dataclass
class _Child:
    process: subprocess.Popen[bytes]
    input: IO[bytes]
    log: IO[bytes]
    ended: threading.Event = field(default_factory=threading.Event)


_children: dict[int, _Child] = {}
_guard = threading.Lock()
_closing = False


def _popen(
    argv: list[str],
    env: dict[str, str],
    cpus: list[int] | None,
    nice: int,
    family: Family | None = None,
    **streams: Any,
) -> subprocess.Popen[bytes]:
    def prepare() -> None:
        if family:
            family.join()
        os.setpgid(0, 0)
        _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        os.sched_setaffinity(0, cpus or _cpus_at_start)
        if nice:
            os.setpriority(os.PRIO_PROCESS, 0, nice)

    env = {**env, **family.environment} if family else env
    program = argv[0] if "/" in argv[0] else files.which(argv[0]) or argv[0]
    try:
        return subprocess.Popen(
            [program, *argv[1:]], env={**os.environ, **env}, preexec_fn=prepare, **streams
        )
    except OSError as error:
        raise AgentError(
            f"cannot start {argv[0]}: {error.strerror}", "Install it, or give its full path."
        ) from None
    except subprocess.SubprocessError:
        raise AgentError(
            f"cannot start {argv[0]} on CPUs {cpus} at nice level {nice}",
            "Check that those CPUs are online. A negative level needs root.",
        ) from None


def _signal_group(pid: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, number)
    if family := families.get(pid):
        family.send_signal(number, but_group=pid)


def run(
    argv: list[str], deadline_s: float, env: dict[str, str] | None = None, stdin: str = ""
) -> dict[str, Any]:
    """Run a short command to its end. The status is None if it had to be killed."""
    pipe = subprocess.PIPE
    process = _popen(argv, env or {}, None, 0, stdin=pipe, stdout=pipe, stderr=pipe)
    try:
        stdout, stderr = process.communicate(stdin.encode(), deadline_s)
        status = process.returncode
    except subprocess.TimeoutExpired:
        _signal_group(process.pid, signal.SIGKILL)
        stdout, stderr = process.communicate()
        status = None
    return {
        "status": status,
        "stdout": stdout.decode(errors="replace"),
        "stderr": stderr.decode(errors="replace"),
    }


def check(argv: list[str], deadline_s: float = 30) -> str:
    """Run a command that must succeed, and return its output."""
    outcome = run(argv, deadline_s)
    if outcome["status"] != 0:
        problem = outcome["stderr"].strip() or f"exit status {outcome['status']}"
        raise AgentError(f"`{' '.join(argv)}` failed: {problem}")
    return str(outcome["stdout"])


def _watch(handle: int, child: _Child) -> None:
    if child.process.stdout:
        for line in child.process.stdout:
            server.emit({"process": handle, "line": line.decode(errors="replace")})
        child.process.stdout.close()
    # It is not reaped before `end`, so that its id, which names its group, cannot be reused.
    with suppress(ChildProcessError):
        info = os.waitid(os.P_PID, child.process.pid, os.WEXITED | os.WNOWAIT)
        assert info is not None
        status = info.si_status if info.si_code == os.CLD_EXITED else -info.si_status
        # A daemon's first process ends well, and leaves the work to another.
        if status == 0 and (family := families.get(child.process.pid)):
            family.wait()
        server.emit({"process": handle, "status": status})
    child.ended.set()


def spawn(
    handle: int,
    argv: list[str],
    *,
    env: dict[str, str],
    cwd: str | None,
    cpus: list[int] | None,
    nice: int,
    talks: bool,
    terminal: bool,
    may_detach: bool = False,
) -> int:
    """Start a program. If it `talks`, its output lines go to the controller, else to its log."""
    log = tempfile.TemporaryFile(dir=journal.scratch())  # noqa: SIM115 (closed in end)
    if terminal:
        our_end, its_end = pty.openpty()
    else:
        its_end, our_end = os.pipe()
    stdout = subprocess.PIPE if talks else log
    with _guard:
        try:
            if _closing:
                raise AgentError("the run is ending")
            family = Family.found(journal.scratch(), handle) if may_detach else None
            process = _popen(
                argv, env, cpus, nice, family, cwd=cwd, stdin=its_end, stdout=stdout, stderr=log
            )
        except AgentError:
            os.close(our_end)
            log.close()
            raise
        finally:
            os.close(its_end)
        if family:
            families[process.pid] = family.as_joined_by(process.pid)
        child = _children[handle] = _Child(process, os.fdopen(our_end, "wb", buffering=0), log)
    threading.Thread(target=_watch, args=(handle, child), daemon=True).start()
    return process.pid


def send(handle: int, text: str) -> None:
    # A program that has died is reported by its exit status, which says more than a broken pipe.
    with suppress(OSError):
        _children[handle].input.write(text.encode())


def send_signal(handle: int, number: int) -> None:
    _signal_group(_children[handle].process.pid, number)


def read_log(handle: int) -> str:
    """The start and the end of a long log, or all of a short one."""
    return _log_text(_children[handle].log)


def _log_text(log: IO[bytes]) -> str:
    size = os.fstat(log.fileno()).st_size
    half = _LOG_LIMIT_BYTES // 2
    data = os.pread(log.fileno(), size if size <= _LOG_LIMIT_BYTES else half, 0)
    if size > _LOG_LIMIT_BYTES:
        data += b"\n[cut]\n" + os.pread(log.fileno(), half, size - half)
    return data.decode(errors="replace")


def _kill(child: _Child) -> None:
    _signal_group(child.process.pid, signal.SIGKILL)
    if family := families.pop(child.process.pid, None):
        family.end()


def end(handle: int, grace_s: float, number: int | None) -> str:
    """Close its input and send `number`; kill its group after `grace_s`. Returns its log."""
    child = _children[handle]
    child.input.close()
    if number is not None:
        _signal_group(child.process.pid, number)
    # One that is stopped would notice neither.
    _signal_group(child.process.pid, signal.SIGCONT)
    child.ended.wait(grace_s)
    with _guard:
        if _children.pop(handle, None):
            _kill(child)
    child.process.wait()
    with child.log:
        return _log_text(child.log)


def _end_all() -> None:
    global _closing
    with _guard:
        _closing = True
        children = list(_children.values())
        _children.clear()
    for child in children:
        child.input.close()
        _signal_group(child.process.pid, signal.SIGTERM)
        _signal_group(child.process.pid, signal.SIGCONT)
    for child in children:
        child.ended.wait(1)
        _kill(child)
        child.process.wait()


def end_all_at_exit() -> None:
    """Registered after the journal, so that programs end before their settings are undone."""
    journal.scratch()
    server.at_exit.callback(_end_all)
