"""The NAPI instances of a network device: their kernel threads, and busy polling by those."""

from __future__ import annotations

import ctypes
import os
import re
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from pollbench.testbed.agent import AgentError, files

_CLONE_NEWNET = 0x40000000
# From linux/netlink.h, linux/genetlink.h and linux/netdev.h.
_NETLINK_GENERIC = 16
_REQUEST_WITH_ACK = 0x5
_ERROR_MESSAGE = 2
_CONTROL_FAMILY, _GET_FAMILY, _FAMILY_ID, _FAMILY_NAME = 0x10, 3, 1, 2
_NAPI_SET, _NAPI_ID, _NAPI_THREADED = 14, 2, 8
_BUSY_POLL = 2


def threads(device: str) -> dict[str, int]:
    """The NAPI id that each of a threaded device's kernel threads serves, by its pid."""
    name = re.compile(rf"napi/{re.escape(device)}-(\d+)")
    matches = {
        path: name.fullmatch(comm)
        for path, comm in files.read_matching("/proc/[0-9]*/comm").items()
    }
    return {path.split("/")[2]: int(match[1]) for path, match in matches.items() if match}


@contextmanager
def entered(namespace: str) -> Iterator[None]:
    """Put this thread, and no other, in a network namespace."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as home, open(namespace) as target:
        if libc.setns(target.fileno(), _CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        try:
            yield
        finally:
            libc.setns(home.fileno(), _CLONE_NEWNET)


def _request(link: socket.socket, family: int, command: int, attributes: dict[int, bytes]) -> bytes:
    """Returns the attributes of the reply, if there is one."""
    body = struct.pack("BBxx", command, 1)
    for kind, value in attributes.items():
        body += struct.pack("HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)
    link.send(struct.pack("IHHII", 16 + len(body), family, _REQUEST_WITH_ACK, 0, 0) + body)
    reply = b""
    while struct.unpack_from("H", message := link.recv(1 << 16), 4)[0] != _ERROR_MESSAGE:
        reply = message[20:]
    if error := -struct.unpack_from("i", message, 16)[0]:
        raise OSError(error, os.strerror(error))
    return reply


def _netdev_family(link: socket.socket) -> int:
    reply = _request(link, _CONTROL_FAMILY, _GET_FAMILY, {_FAMILY_NAME: b"netdev\0"})
    while True:
        length, kind, value = struct.unpack_from("HHH", reply)
        if kind == _FAMILY_ID:
            return int(value)
        reply = reply[length + -length % 4 :]


def start_busy_polling(namespace: str, device: str) -> None:
    """Make a threaded device's threads spin, until its threaded mode is turned off."""
    mode = struct.pack("I", _BUSY_POLL)
    try:
        with entered(namespace):
            link = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_GENERIC)
        with link:
            family = _netdev_family(link)
            # Id 0 is a NAPI that only completes transmissions.
            for napi_id in filter(None, threads(device).values()):
                attributes = {_NAPI_ID: struct.pack("I", napi_id), _NAPI_THREADED: mode}
                _request(link, family, _NAPI_SET, attributes)
    except OSError as error:
        raise AgentError(
            f"the kernel refuses threaded busy polling on {device}: {error.strerror}",
            "It needs Linux 6.19 or later.",
        ) from None


def pin_threads(device: str, cpus: list[int]) -> None:
    """The nth queue's thread goes to the nth CPU, as its interrupt does."""
    napi_ids = threads(device)
    if not napi_ids:
        raise AgentError(
            f"{device} has no NAPI threads", "Use Linux 5.17 or later, and a driver with NAPI."
        )
    in_order = sorted(napi_ids, key=lambda pid: (not napi_ids[pid], napi_ids[pid], int(pid)))
    for position, pid in enumerate(in_order):
        os.sched_setaffinity(int(pid), [cpus[position % len(cpus)]])
