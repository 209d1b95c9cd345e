"""Files on the host."""

from __future__ import annotations

import base64
import glob
import hashlib
import os
import shutil
from pathlib import Path

from pollbench.testbed.agent import AgentError


def read_text(path: str) -> str | None:
    """None if it is missing or cannot be read."""
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return None


def matching(pattern: str) -> list[str]:
    return sorted(glob.glob(pattern))


def read_matching(pattern: str) -> dict[str, str]:
    """The readable files that match a glob, without surrounding white space."""
    texts = {path: read_text(path) for path in matching(pattern)}
    return {path: text.strip() for path, text in texts.items() if text is not None}


def write_text(path: str, text: str) -> None:
    try:
        Path(path).write_text(text)
    except OSError as error:
        raise AgentError(f"cannot write '{text[:40]}' to {path}: {error.strerror}") from None


def append_base64(path: str, data: str) -> None:
    with open(path, "ab") as file:
        file.write(base64.b64decode(data))


def exists(path: str) -> bool:
    return os.path.exists(path)


def make_folder(path: str) -> None:
    os.makedirs(path, exist_ok=True)


def remove_folder(path: str) -> None:
    shutil.rmtree(path, ignore_errors=True)


def which(program: str) -> str | None:
    """Looks in the sbin folders too, which an ordinary user's PATH lacks."""
    return shutil.which(program, path=os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin")


def sha256(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
