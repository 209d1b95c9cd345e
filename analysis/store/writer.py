"""Writes a result folder so that a crash at any moment costs at most the trial in flight."""

import fcntl
import hashlib
import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pollbench.analysis.errors import InputError, LabError
from pollbench.analysis.result import details_path, read_journal
from pollbench.analysis.store import records
from pollbench.analysis.store.records import Findings, Manifest, Readings, Trial
from pollbench.analysis.views import Row


def _plain(value: Any) -> Any:
    """Scenarios compute with NumPy, whose scalars the json module does not know."""
    if hasattr(value, "item"):
        return value.item()
    raise TypeError(f"a {type(value).__name__} cannot be stored in a result")


def _encode(data: object, indent: int | None = None) -> bytes:
    # Reading it back turns NaN and the infinities, which JSON lacks, into null.
    finite = json.loads(json.dumps(data, default=_plain), parse_constant=lambda _: None)
    return json.dumps(finite, indent=indent).encode() + b"\n"


def _replace(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class ResultWriter:
    """Appends trials to a folder, after those it already has. Threads may share one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.Lock()
        with self._writing():
            for name in (records.DETAILS_FOLDER, records.LOGS_FOLDER):
                (folder / name).mkdir(parents=True, exist_ok=True)
            self._journal = (folder / records.JOURNAL_FILE).open("ab", buffering=0)
        try:
            fcntl.flock(self._journal, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._journal.close()
            raise InputError(
                f"another run is writing {folder}", "Wait for it, or choose another --out."
            ) from None
        journal = read_journal(folder)
        self.earlier_trials = journal.trials
        self._next_index = len(journal.trials)
        # A torn last line would otherwise swallow the next trial.
        self._journal.truncate(journal.intact_bytes)

    def close(self) -> None:
        self._journal.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except OSError as error:
            raise LabError(
                f"cannot write to {self.folder}: {error.strerror}",
                "Make room or fix its permissions. Finished trials are kept: add --resume.",
            ) from None

    def write_manifest(self, manifest: Manifest) -> None:
        with self._writing():
            _replace(self.folder / records.MANIFEST_FILE, _encode(asdict(manifest), indent=1))

    def write_source(self, path: str, content: bytes) -> None:
        copy = records.source_path(self.folder, path, hashlib.sha256(content).hexdigest())
        with self._writing():
            copy.parent.mkdir(exist_ok=True)
            _replace(copy, content)

    def write_findings(self, findings: Findings) -> None:
        with self._writing():
            _replace(self.folder / records.FINDINGS_FILE, _encode(asdict(findings), indent=1))

    def append_log(self, name: str, text: str) -> None:
        with self._writing(), (self.folder / records.LOGS_FOLDER / name).open("a") as file:
            file.write(text)

    def _append_whole(self, line: bytes) -> None:
        """Half a line is taken back: another pair's trial may follow it once there is room."""
        intact_bytes = os.fstat(self._journal.fileno()).st_size
        try:
            unwritten = memoryview(line)
            while unwritten:
                unwritten = unwritten[self._journal.write(unwritten) :]
            os.fsync(self._journal.fileno())
        except OSError:
            self._journal.truncate(intact_bytes)
            raise

    def append(
        self, key: str, attempt: int, repeat: int, started_at: str, point: Row, readings: Readings
    ) -> Trial:
        with self._writing():
            line = _encode(
                asdict(
                    Trial(
                        index=self._next_index,
                        key=key,
                        attempt=attempt,
                        repeat=repeat,
                        started_at=started_at,
                        point=point,
                        invalid_reason="; ".join(readings.invalid) or None,
                        values=readings.values,
                        absent=readings.absent,
                    )
                )
            )
            # The details go first, so that every journal line has them.
            histograms = {name: h.to_json() for name, h in readings.histograms.items()}
            details = _encode({"histograms": histograms, "series": readings.series})
            _replace(details_path(self.folder, self._next_index), details)
            self._append_whole(line)
            self._next_index += 1
        return Trial(**json.loads(line))
