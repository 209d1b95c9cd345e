"""The C sources that are built on each host: their hash, and an archive that carries them there.

Both Ansible and pollbench itself load this file, so they agree on the name of a build.
"""

from __future__ import annotations

import base64
import hashlib
import io
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path

SOURCE_ROOT = Path(__file__).resolve().parents[2]
# What an in-tree meson or Kbuild run, or an editor, leaves behind.
LEFT_OVER = ("*.o", "*.ko", "*.mod", "*.mod.c", "*.order", "*.symvers", "*.pyc", "*~", ".*")


def _files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if any(path.match(pattern) for pattern in LEFT_OVER) or (path / "meson-info").exists():
            continue
        if path.is_dir():
            yield from _files(path)
        else:
            yield path


def _contents(folder: str) -> Iterator[tuple[str, bytes]]:
    """Symbolic links are followed and modes ignored: a wheel keeps neither."""
    top = SOURCE_ROOT / folder
    for path in _files(top):
        yield path.relative_to(top).as_posix(), path.read_bytes()


def source_hash(folder: str) -> str:
    digest = hashlib.sha256()
    for name, data in _contents(folder):
        digest.update(f"{name}\0{len(data)}\0".encode() + data)
    return digest.hexdigest()[:16]


def source_archive(folder: str) -> str:
    """A tar.gz in base64. It travels as a module's argument, which saves a file transfer."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, data in _contents(folder):
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            entry.mode = 0o755 if data.startswith(b"#!") else 0o644
            archive.addfile(entry, io.BytesIO(data))
    return base64.b64encode(packed.getvalue()).decode()


def file_checksum(path: str) -> str:
    """Of a tool's archive, which may be too large to hold in memory."""
    with open(path, "rb") as file:
        digest = hashlib.sha256()
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


class FilterModule:
    def filters(self) -> dict[str, Callable[[str], str]]:
        return {f.__name__: f for f in (source_hash, source_archive, file_checksum)}
