"""A lab that is connected, locked and cleared of what a killed run left."""

import getpass
import os
import socket
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any

from pollbench.analysis.errors import LabError
from pollbench.testbed import build
from pollbench.testbed.agent import facts, files, journal, lock
from pollbench.testbed.hosts.host import Host, LogSink
from pollbench.testbed.lab import Lab, Node

_LOCK_RETRY_S = 0.5
# Emulated hosts take this many times longer over everything.
_EMULATION_SLOWDOWN = 6


@dataclass(frozen=True)
class Rig:
    """A lab whose hosts are connected and locked."""

    lab: Lab
    dut: Host
    generator: Host
    # By host name.
    facts: dict[str, dict[str, Any]]
    # The changes of a killed run that had to be undone first.
    restored: list[str]
    # The same for all the rigs of one run.
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    # What testbed.calibration has settled for this run, and what must be said of it.
    calibrations: dict[tuple[str, str], tuple[Mapping[str, float], list[str]]] = field(
        default_factory=dict
    )
    # Connects to the same hosts once more, for a DUT that is to be up beside this rig's.
    another: Callable[[], AbstractContextManager["Rig"]] | None = None

    @property
    def hosts(self) -> tuple[Host, Host]:
        return self.dut, self.generator

    def deadline_s(self, usual_s: float) -> float:
        return usual_s * (_EMULATION_SLOWDOWN if self.lab.emulated else 1)


def build_prefix(host: Host) -> str:
    return host.node.build or build.build_folder(host.home)


def program(host: Host, name: str, prefix: str | None = None) -> str:
    """The path of one of our C programs, such as "forwarder", which must be built."""
    prefix = prefix or build_prefix(host)
    path = f"{host.home + prefix[1:] if prefix.startswith('~/') else prefix}/bin/pollbench-{name}"
    if not host.call(files.exists, path):
        raise LabError(
            f"{host.name}: DPDK or this version of the dataplane is not installed ({path} is "
            "missing)",
            "Run `pollbench provision`, with the same --lab if you gave one.",
        )
    return path


def new_owner() -> tuple[str, str]:
    """Who holds the locks of a run that starts now, and a token that no other run has."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = f"uid {os.getuid()}"
    since = datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
    return f"{user}@{socket.gethostname()} (pid {os.getpid()}, since {since})", uuid.uuid4().hex


def _lock(host: Host, owner: tuple[str, str], wait_s: float, notify: Callable[[str], None]) -> None:
    until_s = time.monotonic() + wait_s
    announced = False
    while holder := host.call(lock.acquire, *owner):
        if time.monotonic() >= until_s:
            raise LabError(
                f"{host.name} is in use by {holder}",
                "Wait for that run, or queue behind it with --wait 30min.",
            )
        if not announced:
            notify(f"waiting for {host.name}, which is in use by {holder}")
            announced = True
        time.sleep(_LOCK_RETRY_S)


def _restore(host: Host) -> list[str]:
    undone = host.call(journal.restore)
    if not host.is_root and host.call(journal.root_has_leftovers):
        undone += host.root.call(journal.restore)
    return [f"{host.name}: {change}" for change in undone]


def _connect(node: Node, stack: ExitStack, log: LogSink) -> Host:
    transport = node.connect()
    stack.callback(transport.close)
    return Host(node, transport, stack, log)


def _ignore(*_: str) -> None:
    pass


@contextmanager
def reserved(nodes: Iterable[Node], wait_s: float, notify: Callable[[str], None]) -> Iterator[None]:
    """Keeps runs off these hosts. A host that reboots meanwhile is free again."""
    owner = new_owner()
    with ExitStack() as stack:
        for node in sorted(nodes, key=lambda node: node.name):
            _lock(_connect(node, stack, _ignore), owner, wait_s, notify)
        yield


@contextmanager
def open_rig(
    lab: Lab,
    *,
    log: LogSink = _ignore,
    wait_s: float = 0,
    notify: Callable[[str], None] = _ignore,
    owner: tuple[str, str] | None = None,
) -> Iterator[Rig]:
    owner = owner or new_owner()
    with ExitStack() as stack:
        hosts: dict[str, Host] = {}
        restored: list[str] = []
        # Every run takes its locks in the same order, so two that wait cannot deadlock.
        for role, node in sorted(
            {"dut": lab.dut, "generator": lab.generator}.items(), key=lambda item: item[1].name
        ):
            host = hosts[role] = _connect(node, stack, log)
            _lock(host, owner, wait_s, notify)
            if len(hosts) == 1 or lab.cabled:
                restored += _restore(host)
        known = {}
        for host in hosts.values():
            host.prepare()
            known[host.name] = host.call(
                facts.gather, list(host.node.ports), build_prefix(host), host.node.dpdk_prefix
            )
            measured = host.node.cores if lab.cabled else lab.dut.cores + lab.generator.cores
            host.keep_to_cpus([c for c in known[host.name]["allowed_cpus"] if c not in measured])
        if lab.dut.external:
            del known[lab.dut.name]
        another = partial(open_rig, lab, log=log, owner=owner)
        yield Rig(lab, hosts["dut"], hosts["generator"], known, restored, owner[1], another=another)
