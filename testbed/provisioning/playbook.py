"""Runs one of our playbooks, and tells what it does."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pollbench.analysis.errors import LabError
from pollbench.testbed.build import PLAYBOOKS
from pollbench.testbed.hosts.secret import Secret

YAML_SUFFIXES = [
    case(s) for s in (".yml", ".yaml", ".json") for case in (str, str.upper, str.title)
]
SETTINGS = {
    "ANSIBLE_STDOUT_CALLBACK": "pollbench_events",
    "ANSIBLE_CALLBACK_PLUGINS": str(PLAYBOOKS / "callback_plugins"),
    "ANSIBLE_INVENTORY_PLUGINS": str(PLAYBOOKS / "inventory_plugins"),
    "ANSIBLE_INVENTORY_ENABLED": "script,auto,yaml,pollbench_ini,toml",
    "ANSIBLE_INVENTORY_UNPARSED_FAILED": "1",
    "ANSIBLE_YAML_FILENAME_EXT": ",".join(YAML_SUFFIXES),
    "ANSIBLE_HOST_KEY_CHECKING": "1",
    "ANSIBLE_NOCOLOR": "1",
    "LC_ALL": "C.UTF-8",
}
# The user's environment overrides these.
DEFAULTS = {
    "ANSIBLE_PIPELINING": "1",
    "ANSIBLE_PYTHON_INTERPRETER": "auto_silent",
    "ANSIBLE_FORKS": "20",
    "ANSIBLE_TIMEOUT": "30",
    "ANSIBLE_SSH_ARGS": "-o ControlMaster=auto -o ControlPersist=15s "
    "-o ServerAliveInterval=5 -o ServerAliveCountMax=6",
}
SUDO_ASKS = ("Missing sudo password", "a password is required")


@dataclass(frozen=True)
class Event:
    kind: Literal["task", "change", "note", "failure"]
    host: str
    text: str


Listener = Callable[[Event], None]


@dataclass(frozen=True)
class Play:
    inventory: Path
    sudo_password: Secret
    vault_password: Secret | None = None
    playbook: str = "site.yml"
    options: Sequence[str] = ()
    settings: Mapping[str, str] = field(default_factory=dict)


@contextmanager
def _password_files(play: Play) -> Iterator[dict[str, int]]:
    """Pipes, by the option that takes each: no password is in a command line or on a disk."""
    secrets = {"--become-password-file": play.sudo_password, "--vault-id": play.vault_password}
    pipes = {}
    for option, secret in secrets.items():
        if secret and secret.value:
            pipes[option], writer = os.pipe()
            with open(writer, "w") as file:
                file.write(secret.value)
    try:
        yield pipes
    finally:
        for reader in pipes.values():
            os.close(reader)


def run_once(play: Play, listen: Listener) -> list[Event]:
    argv = [sys.executable, "-m", "ansible.cli.playbook", "-i", str(play.inventory), *play.options]
    events, other_output = [], []
    with (
        _password_files(play) as pipes,
        subprocess.Popen(
            [*argv, *(f"{o}=/dev/fd/{fd}" for o, fd in pipes.items()), PLAYBOOKS / play.playbook],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=list(pipes.values()),
            env=DEFAULTS | dict(os.environ) | SETTINGS | dict(play.settings),
            text=True,
        ) as ansible,
    ):
        assert ansible.stdout
        try:
            for line in ansible.stdout:
                if line.startswith('{"kind"'):
                    events.append(Event(**json.loads(line)))
                    listen(events[-1])
                else:
                    other_output.append(line)
        except BaseException:
            ansible.terminate()
            raise
    if ansible.returncode != 0 and not any(event.kind == "failure" for event in events):
        events.append(Event("failure", "ansible-playbook", "".join(other_output[-60:]).strip()))
    return events


def run_play(play: Play, listen: Listener) -> list[Event]:
    """Returns the changes. A play is idempotent, so it starts over when sudo wants a password."""
    events = run_once(play, listen)
    failures = [event for event in events if event.kind == "failure"]
    needs_password = any(words in event.text for event in failures for words in SUDO_ASKS)
    changes = [event for event in events if event.kind == "change"]
    if needs_password and play.sudo_password.value is None and play.sudo_password.ask():
        return changes + run_play(play, listen)
    if failures:
        fix = "Run this in a terminal, or set ansible_become_password or ANSIBLE_BECOME_PASS."
        cause = "\n".join(f"{event.host}: {event.text}" for event in failures)
        raise LabError(cause, fix if needs_password else "")
    return changes
