"""pollbench-sleep and pollbench-echo, through their control channels."""

import os
import socket

import pytest
from tests.needs import need
from tests.program import Program


@pytest.fixture
def sleeper(build_prefix):
    return lambda *options: Program(build_prefix / "bin/pollbench-sleep", None, *options)


@pytest.fixture
def echo(build_prefix):
    return lambda *options: Program(build_prefix / "bin/pollbench-echo", None, *options)


@pytest.mark.parametrize("service", ["nanosleep", "nanosleep-precise"])
def test_sleeps_are_timed_and_none_is_short(sleeper, service):
    with sleeper(f"--sleep={service}", "--sleep-ns=200000") as program:
        counters = program.counters_when(lambda values: values["sleeps"] >= 50)
        program.stop()
    values, durations = counters["values"], counters["histograms"]["sleep"]
    assert (durations["count"], values["early_sleeps"]) == (values["sleeps"], 0)
    assert durations["min"] >= 200_000
    assert 0 < values["cpu_per_sleep_us"] < durations["sum"] / durations["count"] / 1000


def test_a_window_without_a_sleep_has_no_figures(sleeper):
    with sleeper("--sleep-ns=1000000000") as program:
        program.request("mark")
        counters = program.request("counters")
    assert counters["values"]["sleeps"] == 0
    assert set(counters["absent"]) == {"cpu_per_sleep_us", "sleep"}


def test_a_missing_module_is_an_error(sleeper):
    if os.path.exists("/dev/hr_sleep"):
        pytest.skip("hr_sleep is loaded here")
    with sleeper("--sleep=hr_sleep") as program:
        assert (program.first["kind"], program.process.wait()) == ("lab", 3)


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_echo_returns_each_datagram_and_counts_from_the_mark(echo, host):
    need(host == "127.0.0.1" or os.path.exists("/proc/net/if_inet6"), "IPv6 is off")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with echo("--port=0", "--threads=2") as program:
        for sizes in ([1, 2], [0, 18, 1472]):
            program.request("mark")
            for size in sizes:
                with socket.socket(family, socket.SOCK_DGRAM) as client:
                    client.settimeout(30)
                    data = os.urandom(size)
                    client.sendto(data, (host, program.first["port"]))
                    assert client.recv(2048) == data
            count = len(sizes)
            done = program.counters_when(lambda values, count=count: values["tx_packets"] >= count)
            assert done["values"]["rx_packets"] == count
            assert done["values"]["drops_socket_full"] == 0


def test_echo_names_a_port_that_is_taken(echo):
    with echo("--port=0") as first, echo(f"--port={first.first['port']}") as second:
        assert f"UDP port {first.first['port']}" in second.first["cause"]
        assert second.process.wait() == 3
