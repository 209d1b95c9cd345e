"""Finds all of a program's processes, even those that left its process group.

A cgroup holds them where one can be had. Elsewhere they are known by descent, or by a mark in
their environment. Both are recorded in the agent's folder, so they can be found after a crash.
"""

from __future__ import annotations

import os
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pollbench.testbed.agent import files

_MARK = "POLLBENCH_FAMILY"
_RECORD_PREFIX = "family-"
_DEATH_WAIT_S = 5


def _own_cgroup() -> Path | None:
    mounts = (line.split() for line in (files.read_text("/proc/mounts") or "").splitlines())
    root = next((words[1] for words in mounts if words[2] == "cgroup2"), None)
    lines = (files.read_text("/proc/self/cgroup") or "").splitlines()
    own = next((line[3:] for line in lines if line.startswith("0::")), None)
    return Path(root + own) if root and own else None


def _stat(pid: int) -> list[str] | None:
    """The fields after its name; None if it has ended."""
    fields = (files.read_text(f"/proc/{pid}/stat") or "").rpartition(")")[2].split()
    return fields if fields and fields[0] != "Z" else None


def _pids() -> list[int]:
    return [int(entry) for entry in os.listdir("/proc") if entry.isdigit()]


@dataclass(frozen=True)
class Family:
    record: Path
    cgroup: Path | None

    @classmethod
    def found(cls, folder: str, number: int) -> Family:
        record, parent = Path(folder, f"{_RECORD_PREFIX}{number}"), _own_cgroup()
        # Under the CPU controller, a cgroup of its own would change the program's share of a CPU.
        if (
            parent
            and "cpu" not in (files.read_text(f"{parent}/cgroup.subtree_control") or "").split()
        ):
            cgroup = parent / f"pollbench-{Path(folder).name}-{number}"
            record.write_text(str(cgroup))
            with suppress(OSError):
                cgroup.mkdir()
                return cls(record, cgroup)
        record.write_text("")
        return cls(record, None)

    @property
    def environment(self) -> dict[str, str]:
        return {_MARK: str(self.record)}

    def join(self) -> None:
        """Called by the first process, before it executes the program."""
        if self.cgroup:
            with suppress(OSError):
                (self.cgroup / "cgroup.procs").write_text("0")

    def as_joined_by(self, pid: int) -> Family:
        """A cgroup that could be made may still have refused the process."""
        if not self.cgroup or self.cgroup.name in (files.read_text(f"/proc/{pid}/cgroup") or ""):
            return self
        self.cgroup.rmdir()
        self.record.write_text("")
        return Family(self.record, None)

    def _is_marked(self, pid: int) -> bool:
        with suppress(OSError):
            entries = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
            return f"{_MARK}={self.record}".encode() in entries
        return False

    def members(self) -> list[int]:
        if self.cgroup:
            listed = (files.read_text(str(path)) for path in self.cgroup.rglob("cgroup.procs"))
            return [int(pid) for text in listed for pid in (text or "").split()]
        parents = {pid: int(stat[1]) for pid in _pids() if (stat := _stat(pid))}
        found = set(filter(self._is_marked, parents))
        while children := {pid for pid in parents if parents[pid] in found} - found:
            found |= children
        return sorted(found)

    def used_s(self) -> float | None:
        """CPU time so far, of processes that have ended too. None without a cgroup."""
        lines = (files.read_text(f"{self.cgroup}/cpu.stat") or "") if self.cgroup else ""
        counters = dict(line.split() for line in lines.splitlines())
        return int(counters["usage_usec"]) / 1e6 if counters else None

    def send_signal(self, number: int, but_group: int | None = None) -> None:
        for pid in self.members():
            with suppress(ProcessLookupError, PermissionError):
                if os.getpgid(pid) != but_group:
                    os.kill(pid, number)

    def wait(self) -> None:
        """Until the last one has ended."""
        while members := self.members():
            while _stat(members[0]):
                time.sleep(0.1)

    def _remove_cgroup(self) -> bool:
        """It stays busy for a moment after its last process is no longer listed."""
        for folder, _, _ in os.walk(self.cgroup, topdown=False) if self.cgroup else ():
            with suppress(OSError):
                os.rmdir(folder)
        return not (self.cgroup and self.cgroup.exists())

    def end(self) -> None:
        until_s = time.monotonic() + _DEATH_WAIT_S
        while time.monotonic() < until_s and (self.members() or not self._remove_cgroup()):
            self.send_signal(signal.SIGKILL)
            time.sleep(0.005)
        self.record.unlink(missing_ok=True)


# By the id of their first process.
families: dict[int, Family] = {}


def members(group_id: int) -> list[int]:
    """A program's process group, and its family if it has one."""
    found = set(families[group_id].members()) if group_id in families else set()
    for pid in _pids():
        with suppress(OSError):
            if os.getpgid(pid) == group_id:
                found.add(pid)
    return sorted(found)


def end_recorded(folder: Path) -> None:
    for record in folder.glob(f"{_RECORD_PREFIX}*"):
        Family(record, Path(cgroup) if (cgroup := record.read_text()) else None).end()
