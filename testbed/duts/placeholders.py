"""Fills in the {names} of a recipe's commands. A value never becomes anything but text."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence

from pollbench.analysis.columns import as_number
from pollbench.analysis.errors import InputError, suggest
from pollbench.analysis.views import Value
from pollbench.testbed import eal
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.kinds import Kind
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.parts import End, Ports
from pollbench.testbed.traffic import addresses

_MEMORY_MB = 1024
# ${NAME} is the shell's, and {{ and }} are one brace each.
_NAME = re.compile(r"\$\{[^{}]*\}|\{\{|\}\}|\{(\w+)\}")
_OURS = re.compile(
    r"eal\w*|lcores|cpus?\d*|cpu_mask|port\d+|port_(list|count|mask)|peer_mac\d+|folder|mtu"
)
_SHELLS = ("sh", "bash", "dash", "zsh", "ash")
_OPERATORS = ("|", "||", "&&", "&", ">", ">>", "<", "2>&1")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""")


class Word(Kind):
    """Any text. A whole number is kept as one, so that figures can run along it."""

    def parse(self, text: str) -> Value:
        return int(text) if re.fullmatch(r"0|[1-9]\d{0,17}", text, re.A) else text


def check_name(path: str, key: str) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", key) or _OURS.fullmatch(key):
        cause = f"{path}: keys: '{key}' cannot be a key's name"
        raise InputError(cause, "Use lower-case letters, digits and _, and no placeholder's name.")


def keys_in(commands: Iterable[str]) -> set[str]:
    return {found[1] for command in commands for found in _NAME.finditer(command) if found[1]}


def values(
    lab: Lab, point: Point, ports: End | Ports, folder: str, peer_macs: Sequence[str]
) -> dict[str, list[str]]:
    """Each is a list of words."""
    cpus = list(dict.fromkeys(eal.dut_worker_cpus(lab, point)))
    names = ports.interfaces if point.has("dut", Trait.IN_KERNEL) else eal.port_devices(ports)
    sides = addresses.SIDES[point.integer("ip")]
    single: dict[str, object] = {
        key: side + 1 for key, side in zip(addresses.IP_KEYS, sides, strict=True)
    }
    for key, value in ((key, value) for key, value in point.items() if value is not None):
        single[key] = int(value) if isinstance(value, bool) else value
        if number := as_number(key, value):
            single.setdefault(number[0], f"{number[1]:.15g}")
    single |= {
        "lcores": eal.lcores(cpus),
        "cpus": ",".join(map(str, cpus)),
        "cpu_mask": f"{sum(1 << cpu for cpu in cpus):#x}",
        "port_count": ports.port_count,
        "port_mask": f"{2**ports.port_count - 1:#x}",
        "folder": folder,
        "mtu": eal.mtu(point),
    }
    for name, each in {"cpu": cpus, "port": names, "peer_mac": peer_macs}.items():
        single |= {f"{name}{number}": value for number, value in enumerate(each)}
    return {name: [str(value)] for name, value in single.items()} | {
        "eal": eal.arguments(ports, cpus, _MEMORY_MB, telemetry=True),
        "eal_memory": eal.memory(ports, _MEMORY_MB),
        "eal_devices": list(ports.devices),
        "port_list": list(names),
    }


def _words(name: str, known: Mapping[str, list[str]]) -> list[str]:
    if name not in known:
        near = suggest(name, known)
        fix = near if near.startswith("Did") else "Set it, give it a default, or write {{ and }}."
        raise InputError(f"{{{name}}} has no value", fix)
    return known[name]


def _within(word: str, known: Mapping[str, list[str]], *, is_script: bool) -> str:
    if is_script and (quoted := keys_in(_QUOTED.findall(word))):
        raise InputError(
            f"{{{quoted.pop()}}} stands within quotes in a shell's script",
            "Move it out of them: its value arrives quoted.",
        )
    join = shlex.join if is_script else " ".join
    braces = {"{{": "{", "}}": "}"}
    return _NAME.sub(lambda m: join(_words(m[1], known)) if m[1] else braces.get(m[0], m[0]), word)


def fill(command: str, known: Mapping[str, list[str]]) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"cannot split `{command}`: {error}", "Check its quotes.") from None
    if not words or set(words) & set(_OPERATORS):
        raise InputError(f"`{command}` is not one command", "Use a list, or sh -c '...'.")
    argv: list[str] = []
    for at, word in enumerate(words):
        in_shell = any(os.path.basename(before) in _SHELLS for before in words[:at])
        is_script = in_shell and bool(re.fullmatch(r"-[a-z]*c[a-z]*", words[at - 1]))
        if not is_script and (alone := re.fullmatch(r"\{(\w+)\}", word)):
            argv += _words(alone[1], known)
        else:
            argv.append(_within(word, known, is_script=is_script))
    return argv
