"""Unpacks what the source_archive filter packed."""

from __future__ import annotations

import base64
import io
import tarfile
from pathlib import Path


def unpack_sources(archive_base64: str, folder: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(archive_base64))) as archive:
        # Where Python has the filter, it warns unless one is chosen.
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
