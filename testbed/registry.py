"""Finds parts and scenarios: those that installed packages register, and those in a user's file."""

import sys
import traceback
from collections import UserDict
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

from pollbench.analysis.errors import InputError, PollbenchError
from pollbench.testbed.parameters.choosing import Parts
from pollbench.testbed.parameters.point import Declared
from pollbench.testbed.text_files import read_text

T = TypeVar("T")
_loaded_files: set[str] = set()
_entry_points = cache(metadata.entry_points)


def _fix(entry: metadata.EntryPoint) -> str:
    return f"Mend or uninstall the package {entry.dist.name if entry.dist else entry.module}."


class Registry(UserDict[str, T]):
    """The installed parts of one kind, by name."""

    def __init__(self, group: str, base: type, wanted: Callable[[str], bool] = bool) -> None:
        """`wanted` is asked about each entry's module."""
        self._group, self._base, self._wanted = f"pollbench.{group}", base, wanted

    def _load(self, entry: metadata.EntryPoint) -> Any:
        what = f"the entry point {entry.name} = {entry.value} of {self._group}"
        try:
            found = entry.load()
        except Exception as error:
            raise InputError(f"{what}: {type(error).__name__}: {error}", _fix(entry)) from error
        if not issubclass(found if isinstance(found, type) else type(found), self._base):
            raise InputError(f"{what} is no {self._base.__name__}", _fix(entry))
        return found

    @cached_property
    def data(self) -> dict[str, T]:  # type: ignore[override]
        entries = _entry_points().select(group=self._group)
        if not any(map(is_ours, (entry.module for entry in entries))):
            raise InputError(
                f"pollbench's own entry points of {self._group} are not installed",
                "Install it again: `make setup` in its source tree, or `pip install`.",
            )
        found: dict[str, T] = {}
        for entry in sorted(entries, key=lambda entry: not is_ours(entry.module)):
            if (name := entry.name.lower()) in found:
                raise InputError(f"two packages register {name} in {self._group}", _fix(entry))
            if self._wanted(entry.module):
                found[name] = self._load(entry)
        return dict(
            sorted(found.items(), key=lambda item: (vars(item[1]).get("rank", 100), item[0]))
        )

    def __getitem__(self, name: str) -> T:
        # A package may derive a part from one of ours while it is itself being loaded.
        if "data" not in vars(self):
            for entry in _entry_points().select(group=self._group, name=name):
                if is_ours(entry.module) and self._wanted(entry.module):
                    return cast(T, self._load(entry))
        return self.data[name]

    def _part_in(self, path: str) -> Declared:
        part = getattr(load_module(Path(path)), "KIND", None)
        if not isinstance(part, self._base) or not isinstance(part, Declared):
            name = self._base.__name__
            raise InputError(f"{path} has no {name} named KIND", f"Add KIND = {name}(...).")
        return replace(part, source=Path(path).read_bytes())

    def choice(self: "Registry[Any]", topic: str, joins: str = "", *words: str) -> Parts:
        """The kind of the key that chooses among these, or takes one from a file."""
        return Parts(topic, self, self._part_in, (".py",), joins, words)


def is_ours(module: str) -> bool:
    return module.startswith("pollbench.")


def load_module(path: Path) -> ModuleType:
    text = read_text(path)  # Python's own message would not name the encoding
    path = path.resolve()
    module = ModuleType(f"pollbench_file_{path.stem}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    _loaded_files.add(str(path))
    try:
        # Not through the import system, whose cache misses an edit within the same second.
        exec(compile(text, path, "exec"), vars(module))
    except PollbenchError:
        raise
    except (Exception, SystemExit) as error:
        raise mistake_in(path, error) from None
    return module


def mistake_in(path: Path, error: BaseException) -> InputError:
    """An exception from a user's file, as a message that names their line."""
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    line = error.lineno if isinstance(error, SyntaxError) else (lines or [None])[-1]
    where = f"{path}, line {line}" if line else str(path)
    return InputError(f"{where}: {type(error).__name__}: {error}", "Fix that file.")


def blamed(error: BaseException) -> InputError | None:
    """As `mistake_in`, if the exception passed through any file of the user's."""
    files = [f.filename for f in traceback.extract_tb(error.__traceback__)]
    own = [name for name in files if name in _loaded_files]
    return mistake_in(Path(own[-1]), error) if own else None
