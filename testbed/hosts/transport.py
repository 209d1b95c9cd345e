"""How a long-lived command is started on a host: here as a child process, elsewhere over SSH."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

from pollbench.analysis.errors import LabError


class Channel(Protocol):
    """The standard streams of a running command. One thread reads while others write."""

    def read(self) -> bytes:
        """Block for some output; b"" once the command or the connection has ended."""

    def write(self, data: bytes) -> None:
        """Send all of it, or raise OSError."""

    def close(self) -> str:
        """End its input, wait a bounded time for it to exit, and return its standard error."""


class Transport(Protocol):
    """One connection to a host. Its methods raise LabError."""

    @property
    def python(self) -> str:
        """The interpreter that runs the agent."""

    def open(self, argv: Sequence[str], *, root: bool) -> Channel:
        """Start a command, under sudo if `root`; sudo's password is dealt with on return."""

    def close(self) -> None: ...


class _Pipes:
    _EXIT_DEADLINE_S = 20

    def __init__(self, argv: Sequence[str]) -> None:
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 (closed in close)
        # In a group of its own it outlives a signal to the controller's group, and cleans up.
        self._process = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            bufsize=0,
            process_group=0,
        )
        assert self._process.stdin and self._process.stdout
        self._stdin, self._stdout = self._process.stdin, self._process.stdout

    def read(self) -> bytes:
        data = self._stdout.read(1 << 16)
        if not data:
            self._stdout.close()
        return data

    def write(self, data: bytes) -> None:
        unwritten = memoryview(data)
        while unwritten:
            unwritten = unwritten[self._stdin.write(unwritten) :]

    def close(self) -> str:
        self._stdin.close()
        try:
            self._process.wait(self._EXIT_DEADLINE_S)
        except subprocess.TimeoutExpired:
            with suppress(PermissionError):
                self._process.kill()
        with self._stderr:
            self._stderr.seek(0)
            return self._stderr.read().decode(errors="replace")


class LocalTransport:
    python = sys.executable

    def open(self, argv: Sequence[str], *, root: bool) -> Channel:
        if root and not shutil.which("sudo"):
            raise LabError("this machine has no sudo", "Install it, or run as root.")
        return _Pipes(["sudo", "-n", "--", *argv] if root else argv)

    def close(self) -> None:
        """Child processes need no connection."""
