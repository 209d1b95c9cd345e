"""Reads a file that a user wrote, and says so if an editor saved it as something else."""

import codecs
import re
from pathlib import Path

from pollbench.analysis.errors import InputError

MAX_TEXT_MB = 1
_SAVE_AS_UTF8 = "Save it as plain text in UTF-8."


def check_size(path: Path, limit_mb: int = MAX_TEXT_MB) -> None:
    """Refuse what is no readable file, or too large, without reading it."""
    try:
        if not path.is_file():
            raise InputError(f"{path} is not a file", "Check the path.")
        with path.open("rb") as file:
            size_bytes = file.seek(0, 2)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", "Check the path.") from None
    if size_bytes > limit_mb << 20:
        raise InputError(f"{path} is too large", f"The limit is {limit_mb} MB.")


def decode(path: Path | str, content: bytes) -> str:
    """Without a byte-order mark, and with \\n at the end of each line."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path} is not UTF-8 text but UTF-16", _SAVE_AS_UTF8)
    if b"\0" in content:
        raise InputError(f"{path} is not UTF-8 text but binary, or UTF-16", _SAVE_AS_UTF8)
    content = re.sub(rb"\r\n?", b"\n", content.removeprefix(codecs.BOM_UTF8))
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this line is not UTF-8 text", _SAVE_AS_UTF8) from None


def read_text(path: Path) -> str:
    check_size(path)
    return decode(path, path.read_bytes())
