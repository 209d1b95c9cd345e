"""Turns a failure to write a report or a comparison into a message."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pollbench.analysis.errors import InputError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot write {error.filename or path}: {error.strerror}",
            "Make room, fix the permissions or name another place. The trials are untouched.",
        ) from None


def save(path: Path, content: bytes) -> None:
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
