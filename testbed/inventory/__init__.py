"""A user's lab, read from an Ansible inventory with the groups dut and generator."""

import itertools
import os
from dataclasses import dataclass, replace
from pathlib import Path

from pollbench.analysis.errors import InputError, suggest
from pollbench.testbed.hosts.secret import Secret
from pollbench.testbed.inventory.hosts import InventoryHost, read_host
from pollbench.testbed.inventory.reader import VAULT_FIX, Variables, read_hosts
from pollbench.testbed.lab import VIRTUAL_LINE_RATE_BPS, Lab

ROLES = ("dut", "generator")


@dataclass(frozen=True)
class Inventory:
    hosts: list[InventoryHost]
    labs: list[Lab]
    # What the user has typed so far, so that a playbook need not ask again.
    vault_password: Secret
    sudo_password: Secret


def _members(
    path: Path, everyone: list[Variables], groups: list[str], role: str
) -> list[Variables]:
    members = [host for host in everyone if role in host.groups]
    if not members:
        raise InputError(
            f"{path}: the group '{role}' is missing or has no host",
            f"Groups with hosts: {', '.join(groups) or 'none'}. docs/lab.md has an example.",
        )
    for host in members:
        if set(ROLES) <= set(host.groups):
            raise InputError(
                f"{path}: host {host.host} is in both dut and generator",
                "List the machine under two names with the same ansible_host, one for each role.",
            )
    return members


def _pairs(
    duts: list[InventoryHost], generators: list[InventoryHost]
) -> list[tuple[InventoryHost, InventoryHost]]:
    key = "pollbench_generator"
    by_name = {host.node.name: host for host in generators}
    partners: dict[str, InventoryHost] = {}
    for dut in duts:
        name = dut.settings.get("generator") or (
            generators[0].node.name if len(by_name) == 1 else ""
        )
        if not name:
            fix = f"Name the generator that is cabled to it: {', '.join(by_name)}."
            raise dut.variables.mistake(key, "this is needed with several generators", fix)
        if name not in by_name:
            cause = f"'{name}' is not in the group generator"
            raise dut.variables.mistake(key, cause, suggest(name, by_name))
        if name in partners:
            raise dut.variables.mistake(
                key,
                f"{name} already serves {partners[name].node.name}",
                "Give each DUT a generator of its own, which may be a second name for a machine.",
            )
        partners[name] = dut
    return [(dut, by_name[name]) for name, dut in partners.items()]


def _check_nothing_shared(hosts: list[InventoryHost]) -> None:
    for first, second in itertools.combinations(hosts, 2):
        for name in ("cores", "ports") if first.machine == second.machine else ():
            if shared := set(getattr(first.node, name)) & set(getattr(second.node, name)):
                raise second.variables.mistake(
                    f"pollbench_{name}",
                    f"{min(shared)} is also given to {first.node.name}, on the same machine",
                    f"Give each role {name} of its own.",
                )


def _check_cabling(dut: InventoryHost, generator: InventoryHost) -> None:
    key, counts = "pollbench_ports", (len(dut.node.ports), len(generator.node.ports))
    if counts[0] != counts[1]:
        fewer, other = (dut, generator) if counts[0] < counts[1] else (generator, dut)
        cause = f"it has {min(counts)} and {other.node.name} has {max(counts)}"
        raise fewer.variables.mistake(key, cause, "List both ends of each cable, in one order.")
    if counts[0] not in (0, 1, 2, 4):
        raise dut.variables.mistake(key, f"it has {counts[0]} ports", "List 1, 2 or 4.")
    if counts[0] == 0 and dut.machine != generator.machine:
        raise dut.variables.mistake(
            key,
            f"this is missing, and a virtual link cannot reach {generator.node.name}",
            "List the PCI addresses of the cabled ports on both hosts (`lspci -D` shows them).",
        )


def _line_rate_bps(dut: InventoryHost, generator: InventoryHost) -> float:
    key = "pollbench_line_rate"
    rates = {
        host.settings["line_rate"] for host in (dut, generator) if "line_rate" in host.settings
    }
    if len(rates) > 1:
        raise dut.variables.mistake(key, f"{generator.node.name} has another", "Set it once.")
    if not rates and dut.node.ports:
        raise dut.variables.mistake(key, "this is missing", "Give the links' speed, as in 10Gbps.")
    return float(rates.pop()) if rates else VIRTUAL_LINE_RATE_BPS


def _lab(dut: InventoryHost, generator: InventoryHost) -> Lab:
    if generator.node.external:
        raise generator.variables.mistake("pollbench_external", "only a DUT can be", "Remove it.")
    if dut.node.external:
        node = replace(generator.node, name=dut.node.name, bmc=dut.node.bmc, external=True)
        dut = replace(dut, node=node, machine=generator.machine)
    _check_cabling(dut, generator)
    emulated = any(host.settings.get("emulated") for host in (dut, generator))
    line_rate_bps = _line_rate_bps(dut, generator)
    return Lab("guests" if emulated else "remote", dut.node, generator.node, line_rate_bps)


def _load(path: Path, vault_password: Secret) -> Inventory:
    everyone, groups = read_hosts(path, vault_password)
    sudo_password = Secret("sudo password on the lab's hosts: ", os.getenv("ANSIBLE_BECOME_PASS"))
    folder = path.absolute() if path.is_dir() else path.absolute().parent
    duts, generators = (
        [read_host(host, folder, sudo_password) for host in _members(path, everyone, groups, role)]
        for role in ROLES
    )
    _check_nothing_shared(duts + generators)
    labs = [_lab(*pair) for pair in _pairs(duts, generators)]
    return Inventory(duts + generators, labs, vault_password, sudo_password)


def load_inventory(path: Path) -> Inventory:
    vault_password = Secret("Vault password: ")
    try:
        return _load(path, vault_password)
    except InputError as error:
        if error.fix != VAULT_FIX or vault_password.ask() is None:
            raise
    return _load(path, vault_password)


def load_labs(path: Path) -> list[Lab]:
    """One Lab for each DUT and its generator. No host is contacted."""
    return load_inventory(path).labs
