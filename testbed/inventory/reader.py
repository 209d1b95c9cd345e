"""Has Ansible read an inventory, so that it means here what it means to a playbook."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pollbench.analysis.errors import InputError
from pollbench.testbed import text_files
from pollbench.testbed.hosts.secret import Secret
from pollbench.testbed.inventory import pitfalls
from pollbench.testbed.inventory.as_typed import Assignment
from pollbench.testbed.provisioning.playbook import YAML_SUFFIXES, Play, run_once

VAULT_FIX = "Set ANSIBLE_VAULT_PASSWORD_FILE to a file with the right password."


class Variables:
    """A host's variables, with those of its groups. One that is broken is refused on use."""

    def __init__(
        self, name: str, source: Path, told: Mapping[str, Any], typed: Sequence[Assignment]
    ) -> None:
        self.host, self._source, self._typed = name, source, typed
        self.names: list[str] = told["names"]
        self._values, self._errors = told["values"], told["errors"]
        self.groups: list[str] = self._values["group_names"]

    def _origin(self, key: str) -> Assignment | None:
        """The assignment that most likely won: the host's, then a group's, then that of all."""
        owners = ("all", *self.groups, self.host)
        own = [each for each in self._typed if each.key == key and each.owner in owners]
        return max(reversed(own), key=lambda each: owners.index(each.owner), default=None)

    def get(self, key: str) -> Any:
        if cause := self._errors.get(key):
            raise self.mistake(key, cause, VAULT_FIX if _is_vault(cause) else "")
        value, origin = self._values.get(key), self._origin(key)
        # YAML reads the PCI addresses 61:00.0 and 0001:01:00.0 as the same number in base 60.
        return origin.texts if origin and origin.is_base_60 and origin.value == value else value

    def mistake(self, key: str, cause: str, fix: str = "") -> InputError:
        place = origin.place if (origin := self._origin(key)) else self._source
        return InputError(f"{place}: host {self.host}: {key}: {cause}", fix)


def _is_vault(cause: str) -> bool:
    return bool(re.search(r"decrypt|vault secret", cause, re.IGNORECASE))


def _plugin_for(path: Path) -> str | None:
    """The one for a plain file, so that a mistake gets that one parser's message."""
    text = text_files.read_text(path)
    if text.startswith(("#!", "$ANSIBLE_VAULT")) or re.search(r"^plugin:", text, re.MULTILINE):
        return None
    is_yaml = path.suffix in YAML_SUFFIXES
    looks_yaml = re.search(r"^(\w+:\s*$|---|\{)", text, re.MULTILINE)
    if looks_yaml and not is_yaml and path.suffix:
        raise InputError(f"{path} holds YAML", "Ansible needs its name to end in .yml or .yaml.")
    return "yaml" if is_yaml or looks_yaml else None if path.suffix == ".toml" else "pollbench_ini"


def _files(folder: Path, pattern: str, *suffixes: str) -> list[Path]:
    found = (path for path in sorted(folder.glob(pattern)) if path.is_file())
    wanted = ("", *YAML_SUFFIXES, *suffixes)
    return [p for p in found if p.suffix in wanted and not re.search(r"^\.|~$", p.name)]


def _read_as_typed(path: Path) -> list[Assignment]:
    typed = []
    for source in _files(path, "*", ".ini") if path.is_dir() else [path]:
        if plugin := _plugin_for(source):
            typed += pitfalls.read(source, is_yaml=plugin == "yaml")
    folder = path if path.is_dir() else path.parent
    for source in (*_files(folder, "group_vars/**/*"), *_files(folder, "host_vars/**/*")):
        _, name, *within = source.relative_to(folder).parts
        owner = name if within else name.removesuffix(source.suffix)
        typed += pitfalls.read(source, is_yaml=True, owner=owner)
    pitfalls.check_values(typed)
    return typed


def _refusal(path: Path, output: str) -> InputError:
    """Ansible's message and line number, without its excerpt, which could show a password."""
    found = re.search(r"^\[(?:WARNING|ERROR)\]: (Failed to parse.*)", output, re.MULTILINE)
    found = found or re.search(r"^\[ERROR\]: (.*)", output, re.MULTILINE)
    cause = (found[1] if found else output.partition("\n")[0]).rstrip(".")
    lines = re.findall(r"^Origin: (/.*?:\d+)", output, re.MULTILINE)
    fix = VAULT_FIX if _is_vault(cause) else "docs/lab.md shows an inventory."
    return InputError(f"{path}: {cause}{f' (at {lines[0]})' if lines else ''}", fix)


def read_hosts(path: Path, vault_password: Secret) -> tuple[list[Variables], list[str]]:
    """The hosts of the groups dut and generator, and the groups that have any host."""
    try:
        path.stat()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}", "Give --lab an Ansible inventory.") from None
    typed = _read_as_typed(path)
    # Its output has passwords in it.
    settings = {"ANSIBLE_LOG_PATH": os.devnull, "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "1"}
    if path.is_file() and (plugin := _plugin_for(path)):
        settings["ANSIBLE_INVENTORY_ENABLED"] = plugin
    play = Play(path, Secret(""), vault_password, "variables.yml", settings=settings)
    events = {event.kind: event.text for event in run_once(play, lambda _: None)}
    if "note" not in events:
        raise _refusal(path, events.get("failure", "Ansible said nothing"))
    told = json.loads(events["note"])
    hosts = [Variables(name, path, own, typed) for name, own in told["hosts"].items()]
    return hosts, told["groups"]
