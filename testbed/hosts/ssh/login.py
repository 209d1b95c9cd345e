"""Checks the host's key, then proves ours."""

import os
import socket
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from paramiko.agent import AgentSSH
from paramiko.pkey import UnknownKeyType

from pollbench.analysis.errors import LabError
from pollbench.testbed.hosts.ssh.target import Target, run_openssh

_AGENT_DEADLINE_S = 30  # it may be waiting for a touch or a confirmation


def known_keys(target: Target) -> dict[str, str]:
    """The type of each trusted key by its base64. ssh-keygen knows hashed names and wildcards."""
    lines = [
        line.split()
        for path in filter(os.path.isfile, target.known_hosts_files)
        for line in run_openssh("ssh-keygen", "-F", target.known_as, "-f", path).stdout.splitlines()
        if not line.startswith("#") and len(line.split()) >= 3
    ]
    revoked = {word for words in lines if words[0] == "@revoked" for word in words}
    plain = (words for words in lines if not words[0].startswith("@"))
    return {words[2]: words[1] for words in plain if words[2] not in revoked}


def prefer_known_types(session: paramiko.Transport, known: dict[str, str]) -> None:
    """A host has several keys, and known_hosts may hold only one of them."""
    options = session.get_security_options()
    types = set(known.values())
    options.key_types = sorted(
        options.key_types, key=lambda name: ("ssh-rsa" if "rsa-sha2" in name else name) not in types
    )


def check_host_key(session: paramiko.Transport, target: Target, known: dict[str, str]) -> None:
    key = session.get_remote_server_key()
    if key.get_base64() in known:
        return
    if known:
        raise LabError(
            f"{target.name}: its host key ({key.fingerprint}) is not the one in known_hosts",
            f"If the host was reinstalled, run `ssh-keygen -R '{target.known_as}'`, "
            "then log in once with ssh.",
        )
    raise LabError(
        f"{target.name}: its host key ({key.fingerprint}) is not in known_hosts, or is revoked",
        f"Log in once with `{target.by_hand}` and check the fingerprint.",
    )


def _agent_keys(target: Target, connection: socket.socket) -> list[paramiko.PKey]:
    agent = AgentSSH()
    with suppress(OSError, paramiko.SSHException):  # like ssh, go on without a dead agent
        connection.settimeout(_AGENT_DEADLINE_S)
        connection.connect(target.agent_socket or "")
        agent._connect(connection)  # type: ignore[attr-defined]  # Agent() only knows SSH_AUTH_SOCK
    return list(agent.get_keys())


def _public_text(key_file: str) -> str:
    with suppress(OSError):
        return Path(key_file.removesuffix(".pub") + ".pub").read_text(errors="replace")
    return ""


def _keys(
    target: Target, agent: list[paramiko.PKey], skipped: list[str]
) -> Iterator[paramiko.PKey]:
    """Named keys come first, since a server allows only a few attempts."""
    named = " ".join(map(_public_text, target.key_files)).split()
    yield from (key for key in agent if key.get_base64() in named)
    for path in filter(os.path.exists, target.key_files):
        try:
            yield paramiko.PKey.from_path(path)
        except (TypeError, ValueError, OSError, UnsupportedAlgorithm, UnknownKeyType):
            skipped.append(path)
    if not target.only_key_files:
        yield from (key for key in agent if key.get_base64() not in named)


def log_in(session: paramiko.Transport, target: Target, password: str | None) -> None:
    skipped: list[str] = []
    with closing(socket.socket(socket.AF_UNIX)) as connection:
        for key in _keys(target, _agent_keys(target, connection), skipped):
            with suppress(paramiko.SSHException):
                session.auth_publickey(target.user, key)
            if session.is_authenticated() or not session.is_active():
                break
    if password is not None and session.is_active() and not session.is_authenticated():
        with suppress(paramiko.SSHException):
            session.auth_password(target.user, password)
    if not session.is_authenticated():
        locked = f" Unlock {', '.join(skipped)} with ssh-add." if skipped else ""
        raise LabError(
            f"{target.name}: no key or password was accepted for the user {target.user}",
            f"Check ansible_user and ansible_ssh_private_key_file; try `{target.by_hand}`.{locked}",
        )
