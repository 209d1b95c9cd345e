"""Opens a result folder."""

import json
import sys
from collections.abc import Collection
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from pollbench.analysis.columns import as_number
from pollbench.analysis.errors import InputError, suggest
from pollbench.analysis.store import records
from pollbench.analysis.store.latencies import Latencies
from pollbench.analysis.store.records import Claim, Findings, Manifest, Readings, Trial
from pollbench.analysis.views import Row, Value

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")
TABLES = ("trials", "results", "claims")
_COPY_AGAIN = "Copy the whole folder again from where it was measured."


@dataclass(frozen=True)
class Journal:
    trials: list[Trial]
    intact_bytes: int
    torn: bool


class _Row(dict[str, Value]):
    """A key that applies to no trial is not listed, and is still null for whoever asks."""

    def __init__(self, cells: Row, idle_keys: Collection[str]) -> None:
        super().__init__(cells)
        self._idle_keys = idle_keys

    def __missing__(self, key: str) -> None:
        if key not in self._idle_keys:
            raise KeyError(key)


def details_path(folder: Path, trial_index: int) -> Path:
    return folder / records.DETAILS_FOLDER / f"{trial_index:06d}.json"


def _interned(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Every trial repeats the same names and reasons; a long campaign keeps one copy of each."""
    return {sys.intern(k): sys.intern(v) if isinstance(v, str) else v for k, v in pairs}


def read_journal(folder: Path) -> Journal:
    path = folder / records.JOURNAL_FILE
    trials: list[Trial] = []
    intact_bytes = 0
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, start=1):
                try:
                    trial = Trial(**json.loads(line, object_pairs_hook=_interned))
                except (ValueError, TypeError):
                    if file.read(1):
                        raise InputError(f"{path}: line {number} is damaged", _COPY_AGAIN) from None
                    return Journal(trials, intact_bytes, torn=True)
                if not line.endswith(b"\n"):
                    return Journal(trials, intact_bytes, torn=True)
                if trial.index != len(trials):
                    raise InputError(f"{path}: trials are missing at line {number}", _COPY_AGAIN)
                trials.append(trial)
                intact_bytes += len(line)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", _COPY_AGAIN) from None
    return Journal(trials, intact_bytes, torn=False)


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", _COPY_AGAIN) from None
    except (ValueError, RecursionError):
        raise InputError(f"{path} is cut short or is not JSON", _COPY_AGAIN) from None


def _validated(shape: type[T], data: object, path: Path) -> T:
    try:
        return TypeAdapter(shape).validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise InputError(f"{path} is damaged: {where}: {first['msg']}", _COPY_AGAIN) from None


def read_details(folder: Path, trial_index: int) -> Readings:
    path = details_path(folder, trial_index)
    try:
        return Readings.from_json(_read_json(path))
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(f"{path} is damaged", _COPY_AGAIN) from None


def read_manifest(folder: Path) -> Manifest:
    path = folder / records.MANIFEST_FILE
    fix = "Name a folder that `pollbench run` wrote."
    if not path.is_file():
        problem = f"has no {records.MANIFEST_FILE}" if folder.is_dir() else "is not a folder"
        raise InputError(f"{folder} is not a pollbench result: it {problem}", fix)
    data = _read_json(path)
    version = data.get("format_version") if isinstance(data, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{folder} is not a pollbench result: {path.name} names no format", fix)
    if version > records.FORMAT_VERSION:
        raise InputError(
            f"{folder} has result format {version}, newer than the {records.FORMAT_VERSION} "
            "that this pollbench reads",
            "Upgrade pollbench.",
        )
    return _validated(Manifest, data, path)


class Result:
    """A stored run. `trials`, `results` and `claims` are its tables as DataFrames."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        self.manifest = read_manifest(self.folder)
        journal = read_journal(self.folder)
        self.records = journal.trials
        self._latencies = Latencies(partial(read_details, self.folder))
        caveats = self.manifest.caveats
        if records.EMULATED not in caveats and any(t.values.get("emulated") for t in self.records):
            caveats.append(records.EMULATED)
        path = self.folder / records.FINDINGS_FILE
        self.findings = (
            _validated(Findings, _read_json(path), path)
            if path.exists()
            else Findings(complete=False)
        )
        # What a reader must be told about the folder itself.
        self.warnings: list[str] = []
        if journal.torn:
            self.warnings.append(f"{self.folder}: the journal's last line is torn and is left out")
        if not self.findings.complete:
            self.warnings.append(f"{self.folder}: the run did not finish; --resume completes it")
        elif details_path(self.folder, len(self.records) + journal.torn).exists():
            self.warnings.append(f"{self.folder}: the journal is cut short; trials are missing")

    @cached_property
    def parameters(self) -> list[str]:
        """The columns of `trials` that say what was asked for."""
        return list(dict.fromkeys(key for trial in self.records for key in trial.point))

    def part(self, experiment: str) -> "Result":
        """One experiment of a study, as if it had been run alone."""
        part = object.__new__(Result)
        part.folder, part.warnings, part._latencies = self.folder, self.warnings, self._latencies
        part.records = [t for t in self.records if t.point.get("experiment") == experiment]
        used = {
            key: list(dict.fromkeys(trial.point.get(key) for trial in part.records))
            for key in part.parameters
        }
        part.manifest = replace(self.manifest, settings=used)
        own = (row for row in self.findings.results if row.get("experiment") == experiment)
        part.findings = Findings(results=[row for row in own if "status" not in row])
        return part

    def details(self, trial_index: int) -> Readings:
        """A trial's histograms and series, read from disk on each call."""
        return read_details(self.folder, trial_index)

    def trial_rows(self, **more: Value) -> list[Row]:
        """The rows that figures are estimated from, with these further columns."""
        return [self._latencies.row(trial, **more) for trial in self.records]

    @cached_property
    def _idle_keys(self) -> set[str]:
        """The keys that apply to no trial. Format 1 keeps the table that it was released with."""
        if self.manifest.format_version < 2:
            return set()
        used = {k for trial in self.records for k, v in trial.point.items() if v is not None}
        return set(self.parameters) - used - set(records.FIXED_KEYS)

    def _trial_row(self, trial: Trial, *, every: bool) -> Row:
        if self.manifest.format_version < 2:
            return trial.row()
        row: Row = {}
        for column, value in (stored := trial.row()).items():
            if every or column not in self._idle_keys:
                row[column] = value
            beside = column in trial.point and as_number(column, value)
            if beside and beside[0] not in stored:
                row[beside[0]] = beside[1]
        return row

    def _table(self, name: str, *, every: bool = False) -> tuple[list[str], list[Row]]:
        always: tuple[str, ...] = ()
        if name == "trials":
            rows = [self._trial_row(trial, every=every) for trial in self.records]
            always = ("trial", "valid", "invalid_reason", *records.FIXED_COLUMNS)
        elif name == "results":
            rows = self.findings.results
            always = ("budget_met",) if rows else ()
        elif name == "claims":
            rows = [asdict(claim) for claim in self.findings.claims]
            always = tuple(field.name for field in fields(Claim))
        else:
            raise InputError(f"there is no table '{name}'", suggest(name, TABLES))
        seen = dict.fromkeys(column for row in rows for column in row)
        return list(seen | dict.fromkeys(always)), rows

    def columns(self, table: str, *, every: bool = False) -> list[str]:
        """With `every`, the keys that apply to no trial are among them."""
        return self._table(table, every=every)[0]

    def rows(self, table: str, *, every: bool = False) -> list[Row]:
        """A table whose rows all have every column, with None for what is absent."""
        columns, rows = self._table(table, every=every)
        return [_Row({c: row.get(c) for c in columns}, self._idle_keys) for row in rows]

    def _frame(self, table: str) -> "pd.DataFrame":
        from pollbench.analysis.store.frames import Frame

        columns, rows = self._table(table)
        frame = Frame(rows, columns=columns)
        frame.idle_keys = self._idle_keys
        return frame

    @cached_property
    def trials(self) -> "pd.DataFrame":
        return self._frame("trials")

    @property
    def valid_trials(self) -> "pd.DataFrame":
        return self.trials[self.trials["valid"].astype(bool)]

    @cached_property
    def results(self) -> "pd.DataFrame":
        return self._frame("results")

    @cached_property
    def claims(self) -> "pd.DataFrame":
        return self._frame("claims")
