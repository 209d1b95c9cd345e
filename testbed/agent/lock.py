"""One run at a time on a host. The lock is held by the agent's process, so it cannot outlive it."""

from __future__ import annotations

import fcntl
import json
import os
from contextlib import suppress

from pollbench.testbed.agent import server

# The same file for every user: two people's runs disturb each other as much as one person's.
_PATH = "/tmp/pollbench.lock"


def _open() -> int:
    # Linux refuses O_CREAT on another user's file in a sticky folder, so that comes second.
    while True:
        with suppress(FileNotFoundError):
            return os.open(_PATH, os.O_RDWR | os.O_NOFOLLOW)
        with suppress(FileExistsError):
            descriptor = os.open(_PATH, os.O_RDWR | os.O_CREAT | os.O_EXCL)
            os.fchmod(descriptor, 0o666)
            return descriptor


def _release(descriptor: int) -> None:
    with suppress(OSError):
        os.unlink(_PATH)
    os.close(descriptor)


def acquire(owner: str, token: str) -> str | None:
    """None once the run with this token holds the lock, else the owner of the run that does."""
    while True:
        descriptor = _open()
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            with os.fdopen(descriptor) as file:
                try:
                    holder = json.load(file)
                except ValueError:
                    return "a run that is just starting"
            return None if holder["token"] == token else str(holder["owner"])
        # The last holder may have removed the file between our open and our lock.
        if os.fstat(descriptor).st_nlink:
            server.at_exit.callback(_release, descriptor)
            os.ftruncate(descriptor, 0)
            os.write(descriptor, json.dumps({"owner": owner, "token": token}).encode())
            return None
        os.close(descriptor)
