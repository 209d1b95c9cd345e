"""What ssh would do to reach a host.

`ssh -G` works that out, as paramiko's reader of ~/.ssh/config lacks Include and parts of Match.
"""

import os
import re
import shlex
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pollbench.analysis.errors import InputError, LabError

CONNECT_DEADLINE_S = 10
_LOCAL_TOOL_DEADLINE_S = 10


@dataclass(frozen=True)
class Target:
    name: str
    address: str
    port: int
    user: str
    key_files: tuple[str, ...]
    # Whether the agent's other keys are to be left untried.
    only_key_files: bool
    agent_socket: str | None
    # The host's name in the known_hosts files.
    known_as: str
    known_hosts_files: tuple[str, ...]
    # A command whose standard streams lead to the host; empty for a direct connection.
    proxy: tuple[str, ...]
    connect_deadline_s: float
    # What the user can type to try the same connection.
    by_hand: str


def run_openssh(*argv: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_LOCAL_TOOL_DEADLINE_S,
        )
    except FileNotFoundError:
        raise LabError(f"{argv[0]} is not installed", "Install openssh-client.") from None
    except subprocess.TimeoutExpired:
        raise LabError(f"`{shlex.join(argv)}` hangs", "Check your ssh configuration.") from None


def _effective_options(address: str, arguments: Sequence[str]) -> dict[str, list[str]]:
    done = run_openssh("ssh", "-G", *arguments, "--", address)
    if done.returncode != 0:
        cause = "; ".join(done.stderr.partition("usage:")[0].strip().splitlines())
        raise InputError(f"ssh rejects the settings: {cause}", "Check them, and ~/.ssh/config.")
    options = defaultdict(list)
    for line in done.stdout.splitlines():
        key, _, value = line.partition(" ")
        if value != "none":
            options[key].append(value)
    return options


def _jump_command(jumps: str, destination: str, arguments: Sequence[str]) -> tuple[str, ...]:
    """The command that ssh itself runs for ProxyJump, less its prompts."""
    *earlier, last = jumps.split(",")
    config = [word for i, word in enumerate(arguments) if "-F" in (word[:2], *arguments[i - 1 : i])]
    return (
        *("ssh", *config, "-o", "BatchMode=yes", "-W", destination),
        *(("-J", ",".join(earlier)) if earlier else ()),
        *("--", "ssh://" + last.removeprefix("ssh://")),
    )


def _paths(text: str) -> list[str]:
    """ssh prints a list of paths without quotes, so only a path's start shows where one ends."""
    return re.split(r" (?=[/~])", text)


def resolve_target(name: str, address: str, arguments: Sequence[str]) -> Target:
    options = _effective_options(address, arguments)
    one = {key: values[0] for key, values in options.items()}
    host, port, user = one["hostname"], int(one["port"]), one["user"]
    tokens = {"h": host, "p": str(port), "r": user, "n": address, "d": os.path.expanduser("~")}

    def expand(text: str) -> str:
        text = re.sub("%(.)", lambda found: tokens.get(found[1], found[0].replace("%%", "%")), text)
        return os.path.expanduser(text)

    proxy: tuple[str, ...] = ()
    if "proxyjump" in one:
        proxy = _jump_command(one["proxyjump"], f"[{host}]:{port}", arguments)
    elif "proxycommand" in one:
        proxy = ("/bin/sh", "-c", f"exec {expand(one['proxycommand'])}")
    agent = one.get("identityagent", "SSH_AUTH_SOCK")
    known_hosts = options["userknownhostsfile"] + options["globalknownhostsfile"]
    return Target(
        name=name,
        address=host,
        port=port,
        user=user,
        key_files=tuple(map(expand, options["identityfile"])),
        only_key_files=one["identitiesonly"] == "yes",
        agent_socket=expand(agent) if "/" in agent else os.environ.get(agent.removeprefix("$")),
        known_as=one.get("hostkeyalias") or (host if port == 22 else f"[{host}]:{port}"),
        known_hosts_files=tuple(expand(path) for text in known_hosts for path in _paths(text)),
        proxy=proxy,
        connect_deadline_s=float(one.get("connecttimeout", 0)) or CONNECT_DEADLINE_S,
        by_hand=shlex.join(["ssh", *arguments, address]),
    )
