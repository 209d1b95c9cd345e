"""A program running on a host, and the JSON-lines conversation with those of our own."""

import json
import queue
import re
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any, Self

from pollbench.analysis.errors import InputError, LabError
from pollbench.testbed.agent import processes
from pollbench.testbed.hosts.connection import CALL_DEADLINE_S, Connection, ConnectionLostError

_TAIL_LINES = 12


class TrialError(LabError):
    """A program died or hung. The trial is invalid, and a fresh start may succeed."""


@dataclass(frozen=True)
class Command:
    """How to start a program on a host."""

    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: str | None = None
    cpus: Sequence[int] = ()
    nice: int = 0
    # Whether its standard output is read line by line, or goes to its log.
    talks: bool = True
    # Gives it a pseudo-terminal for input.
    terminal: bool = False
    # Our own programs end when their input closes; others are asked with this signal.
    stop_signal: signal.Signals | None = None
    # The user's own path for each uploaded file, to be named in the program's refusals.
    originals: Mapping[str, str] = field(default_factory=dict)
    # A user's command may start sessions or daemons, which are measured and ended with it.
    may_detach: bool = False


class Process:
    """A context manager: leaving it ends the program and its children, and keeps its log."""

    def __init__(
        self, connection: Connection, label: str, command: Command, keep_log: Callable[[str], None]
    ) -> None:
        self.label = label
        self.status: int | None = None
        self._connection = connection
        self._command = command
        self._keep_log = keep_log
        self._final_log: str | None = None
        self._handle, self._mailbox = connection.open_mailbox()
        self.pid = connection.call(
            processes.spawn,
            self._handle,
            list(command.argv),
            env=dict(command.env),
            cwd=command.cwd,
            cpus=list(command.cpus) or None,
            nice=command.nice,
            talks=command.talks,
            terminal=command.terminal,
            may_detach=command.may_detach,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: object, __: TracebackType | None
    ) -> None:
        # The agent ends its programs by itself when the connection goes.
        with suppress(ConnectionLostError):
            self.end(grace_s=5 if kind is None else 0.5)

    def end(self, grace_s: float = 5) -> None:
        if self._final_log is None:
            self._final_log = ""
            try:
                self._final_log = self._connection.call_within(
                    CALL_DEADLINE_S + grace_s,
                    processes.end,
                    self._handle,
                    grace_s,
                    self._command.stop_signal,
                )
            finally:
                self._connection.close_mailbox(self._handle)
            self._keep_log(self._final_log)

    def log(self) -> str:
        if self._final_log is not None:
            return self._final_log
        return self._connection.call(processes.read_log, self._handle)

    def _end_of_log(self) -> str:
        tail = "\n".join(self.log().strip().splitlines()[-_TAIL_LINES:])
        return f"; its log ends:\n{tail}" if tail else "; its log is empty"

    def failure(self, what: str) -> TrialError:
        return TrialError(f"the {self.label} {what}{self._end_of_log()}")

    def _death(self) -> TrialError:
        assert self.status is not None
        if self.status < 0:
            return self.failure(f"died of signal {-self.status} ({signal.strsignal(-self.status)})")
        return self.failure(f"exited with status {self.status}")

    def write(self, text: str) -> None:
        self._connection.call(processes.send, self._handle, text)

    def send_signal(self, number: signal.Signals) -> None:
        self._connection.call(processes.send_signal, self._handle, number)

    def read_line(self, wait_s: float) -> str | None:
        """The next line of output; None if it has ended or `wait_s` passes first."""
        if self.status is not None:
            return None
        try:
            message = self._mailbox.get(timeout=max(wait_s, 0))
        except queue.Empty:
            return None
        if "lost" in message:
            self._mailbox.put(message)
            raise self._connection.lost()
        self.status = message.get("status")
        return message.get("line")

    def wait(self, wait_s: float) -> int | None:
        """Its exit status (minus the signal that killed it), or None if it still runs.

        Output that has not been read is passed over.
        """
        until_s = time.monotonic() + wait_s
        while self.read_line(until_s - time.monotonic()) is not None:
            pass
        return self.status

    def check_alive(self) -> None:
        if self.wait(0) is not None:
            raise self._death()

    def expect(self, event: str, deadline_s: float) -> dict[str, Any]:
        """Wait for an event of the control protocol, passing over any other."""
        until_s = time.monotonic() + deadline_s
        while (line := self.read_line(until_s - time.monotonic())) is not None:
            try:
                message: dict[str, Any] = dict(json.loads(line))
            except (ValueError, TypeError):
                continue
            if message.get("event") == "error":
                error = InputError if message["kind"] == "input" else LabError
                cause, fix = message["cause"], message.get("fix") or ""
                # `doctor` and `tune` may have no result folder to keep that log in.
                if re.search(r"\bthe log\b", fix):
                    cause += self._end_of_log()
                for copy, original in self._command.originals.items():
                    cause = cause.replace(copy, original)
                raise error(f"{self.label}: {cause}", fix)
            if message.get("event") == event:
                return message
        if self.status is not None:
            raise self._death()
        raise self.failure(f"hung: no '{event}' within {deadline_s:g} s")

    def send(self, command: str, **fields: object) -> None:
        self.write(json.dumps({"cmd": command, **fields}) + "\n")

    def request(self, command: str, deadline_s: float, **fields: object) -> dict[str, Any]:
        self.send(command, **fields)
        return self.expect(command, deadline_s)
