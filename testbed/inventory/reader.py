"""Reads an inventory with Ansible's own code, so that it means here what it means to a playbook."""

import functools
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ansible import constants
from ansible._internal._datatag._tags import Origin
from ansible.errors import AnsibleError
from ansible.inventory.manager import InventoryManager, _InventoryDataWrapper
from ansible.parsing import vault
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.loader import init_plugin_loader, inventory_loader
from ansible.template import Templar
from ansible.vars.manager import VariableManager

from pollbench.analysis.errors import InputError
from pollbench.testbed import text_files
from pollbench.testbed.build import PLAYBOOKS
from pollbench.testbed.inventory import pitfalls
from pollbench.testbed.secret import Secret

VAULT_FIX = "Set ANSIBLE_VAULT_PASSWORD_FILE to a file with the right password."


class Variables:
    """A host's variables, with those of its groups. Each is templated and decrypted on use."""

    def __init__(self, name: str, source: Path, raw: Mapping[str, Any], loader: Any) -> None:
        self.host = name
        self.groups: list[str] = [str(group) for group in raw["group_names"]]
        self.names = [str(key) for key in raw]
        self._source = source
        self._raw = raw
        self._templar = Templar(loader=loader, variables=raw)

    def get(self, key: str) -> Any:
        value = self._raw.get(key)
        try:
            value = self._templar.template(value)
            return str(value) if isinstance(value, vault.EncryptedString) else value
        except AnsibleError as error:
            cause = _describe(error)
            raise self.mistake(key, cause, VAULT_FIX if _is_vault(cause) else "") from None

    def mistake(self, key: str, cause: str, fix: str = "") -> InputError:
        origin = Origin.get_tag(self._raw.get(key))
        place = str(self._source)
        if origin and origin.path:
            place = f"{origin.path}:{origin.line_num}" if origin.line_num else origin.path
        return InputError(f"{place}: host {self.host}: {key}: {cause}", fix)


class _CheckingLoader(DataLoader):  # type: ignore[misc]
    """Every file comes through here, once it is decrypted: group_vars and host_vars too."""

    def __init__(self) -> None:
        super().__init__()
        # Ansible wraps what is raised here, or in a folder of inventories only warns of it.
        self.refusal: InputError | None = None

    def _get_file_contents(self, file_name: str) -> tuple[bytes, bool]:
        path = Path(self.path_dwim(file_name))
        try:
            text_files.check_size(path)
            content, was_plain = super()._get_file_contents(file_name)
            text = text_files.decode(path, bytes(content))
            pitfalls.check_lines(path, text)
            if path.suffix != ".ini":
                pitfalls.check_yaml(path, text)
        except InputError as error:
            self.refusal = self.refusal or error
            raise
        return content, was_plain


def _describe(error: BaseException) -> str:
    """Ansible's message and line number, without its excerpt, which could show a password."""
    causes, line = [], None
    current: BaseException | None = error
    while current:
        causes.append(str(getattr(current, "_message", current)).partition("\n")[0].rstrip("."))
        origin = getattr(current, "obj", None)
        origin = origin if isinstance(origin, Origin) else Origin.get_tag(origin)
        line = f"{origin.path}:{origin.line_num}" if origin and origin.line_num else line
        current = current.__cause__ if isinstance(current, AnsibleError) else None
    text = causes[0] + "".join(f": {cause}" for cause in causes[1:] if cause not in causes[0])
    return f"{text} (at {line})" if line else text


def _is_vault(cause: str) -> bool:
    return bool(re.search(r"decrypt|vault secret", cause, re.IGNORECASE))


@functools.cache
def _start_ansible() -> Any:
    """Ansible keeps its plugins and its Vault passwords per process."""
    init_plugin_loader()
    inventory_loader.add_directory(str(PLAYBOOKS / "inventory_plugins"))
    if not vault.VaultSecretsContext.current(optional=True):
        vault.VaultSecretsContext.initialize(vault.VaultSecretsContext([]))
    return vault.VaultSecretsContext.current()


def _vault_secrets(loader: Any, typed: Secret) -> list[tuple[str, Any]]:
    identities = list(constants.config.get_config_value("DEFAULT_VAULT_IDENTITY_LIST") or [])
    if password_file := constants.config.get_config_value("DEFAULT_VAULT_PASSWORD_FILE"):
        identities.append(f"default@{password_file}")
    secrets = []
    for identity in identities:
        label, _, source = identity.partition("@") if "@" in identity else ("", "", identity)
        if source != "prompt":
            secret = vault.get_file_vault_secret(filename=source, vault_id=label, loader=loader)
            secret.load()
            secrets.append((label or "default", secret))
    if typed.value is not None:
        secrets.append(("default", vault.VaultSecret(typed.value.encode())))
    return secrets


def _format_of(path: Path) -> str | None:
    """The plugin for a plain file, so that a mistake gets that one parser's message."""
    if path.is_dir():
        return None
    path.stat()  # a missing file is an inventory that was not given
    text = text_files.read_text(path)
    if text.startswith(("#!", "$ANSIBLE_VAULT")) or re.search(r"^plugin:", text, re.MULTILINE):
        return None
    is_yaml = path.suffix in (".yml", ".yaml", ".json")
    looks_yaml = re.search(r"^(\w+:\s*$|---|\{)", text, re.MULTILINE)
    if looks_yaml and not is_yaml and path.suffix:
        raise InputError(f"{path} holds YAML", "Ansible needs its name to end in .yml or .yaml.")
    return "yaml" if is_yaml or looks_yaml else "pollbench_ini"


def _parse(path: Path, loader: Any) -> Any:
    source = str(path.absolute())
    manager = InventoryManager(loader, sources=[source], parse=False)
    if plugin_name := _format_of(path):
        if plugin_name == "yaml":
            loader.load_from_file(source)  # the plugin would drop a syntax error's line number
        plugin = inventory_loader.get(plugin_name)
        manager._inventory.current_source = source
        wrapper = _InventoryDataWrapper(manager._inventory, plugin, Origin(path=source))
        plugin.parse(wrapper, loader, source)
    else:
        if path.is_file():
            loader.get_text_file_contents(source)  # a missing Vault password fails here, by name
        manager.parse_source(source)
    manager.reconcile_inventory()
    return manager


@contextmanager
def _as_input_error(path: Path, loader: _CheckingLoader) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}", "Give --lab an Ansible inventory.") from None
    except AnsibleError as error:
        cause = _describe(error)
        fix = VAULT_FIX if _is_vault(cause) else "docs/lab.md shows an inventory."
        raise loader.refusal or InputError(f"{path}: {cause}", fix) from None
    if loader.refusal:
        raise loader.refusal


def read_hosts(path: Path, vault_password: Secret) -> list[Variables]:
    context = _start_ansible()
    loader = _CheckingLoader()
    with _as_input_error(path, loader):
        context.secrets = _vault_secrets(loader, vault_password)
        loader.set_vault_secrets(context.secrets)
        manager = _parse(path, loader)
        variables = VariableManager(loader=loader, inventory=manager)
        # Without a base, Ansible would also take group_vars from the current folder.
        loader.set_basedir(str(PLAYBOOKS))
        return [
            Variables(str(name), path, variables.get_vars(host=host), loader)
            for name, host in manager.hosts.items()
        ]
