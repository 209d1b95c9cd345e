"""Serves one controller's calls, and leaves the host as it was when that controller goes away."""

from __future__ import annotations

import errno
import importlib
import json
import os
import select
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any

from pollbench.testbed.agent import AgentError

# A cut cable sends no end of file. A controller that is silent for this long counts as gone,
# which also ends its hold on the host's lock.
LEASE_S = 60.0

# Unwound, last first, when the agent ends for any reason but SIGKILL.
at_exit = ExitStack()
_output_lock = threading.Lock()


def emit(message: dict[str, Any]) -> None:
    unwritten = memoryview(json.dumps(message).encode() + b"\n")
    with _output_lock, suppress(OSError):
        while unwritten:
            unwritten = unwritten[os.write(1, unwritten) :]


def invoke(name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
    module, _, function = name.rpartition(".")
    return getattr(importlib.import_module(module), function)(*args, **kwargs)


def whoami() -> dict[str, Any]:
    return {"uid": os.geteuid(), "home": os.path.expanduser("~"), "pid": os.getpid()}


def keep_to_cpus(cpus: list[int]) -> None:
    """Move all the agent's threads, and so those that they start, to these CPUs."""
    for thread in os.listdir("/proc/self/task"):
        with suppress(OSError):
            os.sched_setaffinity(int(thread), cpus)


def _answer(request: dict[str, Any]) -> None:
    try:
        result = invoke(request["function"], request["args"], request["kwargs"])
        emit({"id": request["id"], "result": result})
    except AgentError as error:
        emit({"id": request["id"], "cause": error.cause, "fix": error.fix})
    except Exception as error:
        full = isinstance(error, OSError) and error.errno == errno.ENOSPC
        fix = "Make room in /tmp and /run on that host." if full else ""
        emit({"id": request["id"], "cause": f"{type(error).__name__}: {error}", "fix": fix})


def _requests(lease_s: float) -> Iterator[dict[str, Any]]:
    pending = bytearray()
    while select.select([0], [], [], lease_s)[0] and (data := os.read(0, 1 << 20)):
        pending += data
        if b"\n" in data:
            *lines, pending = pending.split(b"\n")
            # An empty line only renews the lease.
            yield from (json.loads(line) for line in lines if line)


def serve(lease_s: float) -> None:
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit())
    # The pool's threads last as long as the agent, which children's death signal relies on.
    pool = ThreadPoolExecutor(max_workers=16)
    try:
        for request in _requests(lease_s):
            pool.submit(_answer, request)
    finally:
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, signal.SIG_IGN)
        try:
            at_exit.close()
        except Exception as error:
            os.write(2, f"clean-up failed: {error}\n".encode())
            os._exit(1)
        # Calls still in flight must not keep the agent alive.
        os._exit(0)
