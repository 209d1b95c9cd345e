"""The XDP router on veth, with the packets that l3 is checked with."""

import ctypes
import os
import select
import socket
import subprocess
import time
from contextlib import ExitStack

import pytest

from tests.needs import need_program, need_root
from tests.nf import router_cases
from tests.nf.conftest import Outcome
from tests.nf.frames import PEER_MACS
from tests.program import TIMEOUT_S, Program

CLONE_NEWNET = 0x40000000
ETH_P_ALL = 3
SO_RCVBUFFORCE = 33
# Fewer than a veth ring holds.
FRAMES_AT_ONCE = 128


def run(*argv):
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


class Router:
    """Interfaces dut0 and dut1, with a packet socket on the far end of each."""

    def __init__(self, path, stack):
        self.path, self.ip, self.sockets = path, need_program("ip", "iproute2"), []
        ethtool = need_program("ethtool", "ethtool")
        for port in (0, 1):
            near, far = f"dut{port}", f"far{port}"
            run(self.ip, "link", "add", near, "type", "veth", "peer", "name", far)
            # veth takes frames from XDP only through NAPI, which GRO turns on.
            run(ethtool, "-K", far, "gro", "on")
            for name in (near, far):
                run(self.ip, "link", "set", name, "addrgenmode", "none")
                run(self.ip, "link", "set", name, "up")
            end = stack.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW))
            end.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 25)
            end.bind((far, ETH_P_ALL))
            end.settimeout(TIMEOUT_S)
            self.sockets.append(end)

    def start(self, ports, *options):
        names = ",".join(f"dut{port}" for port in range(ports))
        peers = ",".join(mac.hex(":") for mac in PEER_MACS[:ports])
        return Program(self.path, None, f"--interfaces={names}", f"--peer-mac={peers}", *options)

    def is_attached(self):
        """In native mode, which ip shows as "xdp" where it would otherwise say "xdpgeneric"."""
        return " xdp " in run(self.ip, "link", "show", "dut0")

    def _receive(self, ports, total):
        deadline_s = time.monotonic() + TIMEOUT_S
        while sum(map(len, ports)) < total:
            assert time.monotonic() < deadline_s
            for frames, end in zip(ports, self.sockets, strict=False):
                if select.select([end], [], [], 0)[0]:
                    frames.append(end.recv(4096))

    def __call__(self, *inputs, options=()):
        ports, sent = [[] for _ in inputs], 0
        with self.start(len(inputs), *options) as program:
            for frames, end in zip(inputs, self.sockets, strict=False):
                for first in range(0, len(frames), FRAMES_AT_ONCE):
                    sent += len([end.send(data) for data in frames[first:][:FRAMES_AT_ONCE]])
                    counters = program.counters_when(lambda v, n=sent: v["rx_packets"] == n)
                    self._receive(ports, counters["values"]["routed_packets"])
            program.request("mark")
            assert not any(program.request("counters")["values"].values())
        return Outcome.of(ports, program.first, counters["values"])


@pytest.fixture
def router(build_prefix):
    """Moves this thread into a network namespace of its own, on one CPU so that order is kept."""
    need_root("make a network namespace")
    libc, cpus = ctypes.CDLL(None), os.sched_getaffinity(0)
    with open("/proc/thread-self/ns/net") as home, ExitStack() as stack:
        assert libc.unshare(CLONE_NEWNET) == 0
        stack.callback(libc.setns, home.fileno(), CLONE_NEWNET)
        os.sched_setaffinity(0, [min(cpus)])
        stack.callback(os.sched_setaffinity, 0, cpus)
        yield Router(build_prefix / "bin/pollbench-xdp", stack)


def test_it_routes_and_drops_as_l3_does(router):
    frames, survivors, drops = router_cases.mixed()
    outcome = router(frames)
    assert outcome.drops == drops
    assert outcome.frames == outcome.readdressed(survivors)


def test_it_takes_the_longest_prefix(router, forward):
    routes = router_cases.RandomRoutes(250)
    options = [f"--routes-file={forward.file(*routes.lines)}"]
    routes.check(router(routes.frames, [], options=options))


def test_generated_routes_send_all_test_traffic_across(router):
    inputs, expected = router_cases.from_both_sides()
    outcome = router(*inputs, options=["--routes=10000"])
    assert outcome.ports == [outcome.readdressed(expected[port], port) for port in (0, 1)]


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_it_is_attached_only_while_it_runs(router, ending):
    with router.start(1) as program:
        assert program.first["ports"][0]["driver"] == "veth"
        assert router.is_attached()
        with router.start(1) as second:
            assert second.first["cause"] == "dut0 already has an XDP program"
        if ending == "stop":
            program.request("stop")
        else:
            program.process.kill()
            program.process.wait()
        assert not router.is_attached()


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--interfaces=nowhere", "there is no interface 'nowhere'"),
        ("--interfaces=dut0,dut0", "two different ones"),
        ("--interfaces=lo", "interface lo is down"),
        ("--peer-mac=02:00", "is not a MAC address"),
        ("--routes=0", "--routes"),
    ],
)
def test_bad_options_are_refused(router, option, cause):
    with router.start(1, option) as program:
        assert cause in program.first["cause"]
    assert not router.is_attached()
