"""Ansible's INI format, also when a Windows editor has put a byte-order mark before it."""

from __future__ import annotations

from ansible.errors import AnsibleError
from ansible.plugins.inventory import ini


class InventoryModule(ini.InventoryModule):  # type: ignore[misc]
    NAME = "pollbench_ini"

    def _parse(self, lines: list[str]) -> None:
        try:
            super()._parse([line.removeprefix("\ufeff") for line in lines])
        except AnsibleError as error:
            error.obj = self._origin  # the line, which the caller is about to forget
            raise
