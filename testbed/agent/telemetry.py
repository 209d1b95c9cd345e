"""Port counters of any DPDK program, through the telemetry socket that the EAL opens."""

from __future__ import annotations

import glob
import json
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_DEADLINE_S = 5


def _ask(connection: socket.socket, command: str) -> Any:
    connection.send(command.encode())
    return json.loads(connection.recv(1 << 16))[command.partition(",")[0]]


@contextmanager
def _connect(runtime_folder: str) -> Iterator[socket.socket]:
    paths = glob.glob(f"{glob.escape(runtime_folder)}/**/dpdk_telemetry.v2", recursive=True)
    if not paths:
        raise FileNotFoundError(runtime_folder)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
        connection.settimeout(_DEADLINE_S)
        connection.connect(paths[0])
        connection.recv(1 << 10)
        yield connection


def ask(runtime_folder: str, command: str) -> Any:
    """The program's answer; None if it gives none."""
    try:
        with _connect(runtime_folder) as connection:
            return _ask(connection, command)
    except (OSError, ValueError, KeyError):
        return None


def tell(runtime_folder: str, command: str) -> bool:
    """Whether the program knew the command and carried it out."""
    return ask(runtime_folder, command) is not None


def port_macs(runtime_folder: str) -> dict[str, str]:
    """Of the started ports, by device name; empty if the program does not answer."""
    try:
        with _connect(runtime_folder) as connection:
            ports = [
                _ask(connection, f"/ethdev/info,{p}") for p in _ask(connection, "/ethdev/list")
            ]
        return {port["name"]: port["mac_addr"] for port in ports if port["dev_started"]}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def port_counters(runtime_folder: str) -> dict[str, Any] | None:
    """Packet counters summed over the ports, and the time; None if the program does not answer."""
    try:
        with _connect(runtime_folder) as connection:
            ports = [
                _ask(connection, f"/ethdev/stats,{p}") for p in _ask(connection, "/ethdev/list")
            ]
            now_s = time.monotonic()
        names = ("ipackets", "opackets", "imissed", "ierrors", "oerrors", "rx_nombuf")
        queues = [sum(each) for each in zip(*(port.get("q_ipackets", ()) for port in ports))]
        totals = {name: sum(port[name] for port in ports) for name in names}
        return totals | {"queues": queues, "now_s": now_s}
    except (OSError, ValueError, KeyError, TypeError):
        return None
