"""The host's record of what a run changed, written before each change and undone in reverse.

Each agent has a folder for its journal and scratch files, and holds a lock on it while it lives.
An unlocked folder therefore belongs to a killed agent, and `restore` finishes its work. Root's
folders are under /run, which a reboot empties just as it reverts the changes.
"""

from __future__ import annotations

import fcntl
import json
import os
import shutil
import stat
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pollbench.testbed.agent import AgentError, family, files, server

_ROOT_STATE = Path("/run/pollbench")
_JOURNAL = "journal.json"
_guard = threading.RLock()
_own_folder: Path | None = None


def _state_folder() -> Path:
    uid = os.geteuid()
    path = _ROOT_STATE if uid == 0 else Path(f"/tmp/pollbench-{uid}")
    path.mkdir(mode=0o755, exist_ok=True)
    status = path.lstat()
    # Journals are executed, so no one else may be able to plant one.
    if status.st_uid != uid or not stat.S_ISDIR(status.st_mode) or status.st_mode & 0o022:
        raise AgentError(f"{path} is not a folder that only this user can write", "Remove it.")
    return path


def _try_lock(folder: Path) -> int | None:
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except FileNotFoundError:
        return None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def scratch() -> str:
    """A private folder with a short path, for sockets too, that vanishes with the run."""
    global _own_folder
    with _guard:
        if _own_folder is None:
            # Named as a run's folder only once locked, so that no one takes it for abandoned.
            new = Path(tempfile.mkdtemp(prefix="new-", dir=_state_folder()))
            _try_lock(new)
            _own_folder = new.rename(new.with_name("run-" + new.name[len("new-") :]))
            server.at_exit.callback(_finish, _own_folder)
        return str(_own_folder)


def _load(folder: Path) -> list[dict[str, Any]]:
    text = files.read_text(str(folder / _JOURNAL))
    return json.loads(text) if text else []


def _store(folder: Path, entries: list[dict[str, Any]]) -> None:
    partial = folder / (_JOURNAL + ".partial")
    partial.write_text(json.dumps(entries))
    partial.replace(folder / _JOURNAL)


def record(description: str, undo: Callable[..., object], *args: Any) -> None:
    """Call before making a change. `undo(*args)` must be harmless if the change never happens."""
    entry = {"what": description, "undo": f"{undo.__module__}.{undo.__name__}", "args": args}
    with _guard:
        folder = Path(scratch())
        _store(folder, [*_load(folder), entry])


def write_setting(path: str, value: str, previous: str | None = None) -> None:
    """Write a file in /sys or /proc. `previous` is for files that read unlike they are written."""
    if previous is None:
        previous = Path(path).read_text().strip()
    record(f"{path} back to {previous}", put_back, path, previous)
    files.write_text(path, value)


def put_back(path: str, value: str) -> None:
    """The setting is left alone if it was never changed, or went with its device."""
    current = files.read_text(path)
    if current is not None and current.strip() != value:
        files.write_text(path, value)


def depth() -> int:
    with _guard:
        return len(_load(Path(scratch())))


def _undo(folder: Path, keep: int) -> list[str]:
    entries = _load(folder)
    undone, failures = [], []
    for index in reversed(range(keep, len(entries))):
        entry = entries[index]
        try:
            server.invoke(entry["undo"], entry["args"], {})
        except Exception as error:
            # It stays in the journal for the next attempt; the earlier changes are still undone.
            failures.append(f"{entry['what']} ({error})")
            continue
        undone.append(entries.pop(index)["what"])
        _store(folder, entries)
    if failures:
        raise AgentError(
            "could not undo: " + "; ".join(failures),
            f"Run `pollbench restore`, or undo it by hand and remove {folder}.",
        )
    return undone


def undo_to(keep: int) -> list[str]:
    """Undo this agent's changes, last first, until `keep` of them are left."""
    with _guard:
        return _undo(Path(scratch()), keep)


def _finish(folder: Path) -> list[str]:
    with _guard:
        family.end_recorded(folder)
        undone = _undo(folder, 0)
        shutil.rmtree(folder)
        return undone


def restore() -> list[str]:
    """Undo what this user's killed agents left, and describe each change undone."""
    undone = []
    for folder in _state_folder().glob("run-*"):
        descriptor = _try_lock(folder)
        if descriptor is not None:
            try:
                undone += _finish(folder) if folder.exists() else []
            finally:
                os.close(descriptor)
    return undone


def root_has_leftovers() -> bool:
    """Lets an ordinary user's run find out whether restoring needs sudo."""
    return any(_ROOT_STATE.glob("run-*"))
