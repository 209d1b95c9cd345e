"""Ansible's INI format, also when a Windows editor has put a byte-order mark before it."""

from __future__ import annotations

import codecs
import tempfile
from pathlib import Path
from typing import Any

from ansible.plugins.inventory import ini


class InventoryModule(ini.InventoryModule):  # type: ignore[misc]
    NAME = "pollbench_ini"

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        content = Path(path).read_bytes()
        if not content.startswith(codecs.BOM_UTF8):
            super().parse(inventory, loader, path)
            return
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, Path(path).name)
            copy.write_bytes(content.removeprefix(codecs.BOM_UTF8))
            super().parse(inventory, loader, str(copy))
