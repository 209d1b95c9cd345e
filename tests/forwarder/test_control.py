"""The control protocol, and what the forwarder says to bad input."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from tests.forwarder.captures import file_port, numbered, replay_port
from tests.needs import need_root
from tests.program import TIMEOUT_S, Program, eal
from tests.waiting import wait_until

NOBODY = 65534


def test_help_needs_no_dpdk_and_covers_every_part(build_prefix):
    text = subprocess.check_output([build_prefix / "bin/pollbench-forwarder", "--help"], text=True)
    assert all(word in text for word in ("--mempool", "--policy", "--tx-batch", "l3"))


def test_counters_cover_the_time_since_the_mark(forwarder, tmp_path):
    with forwarder(eal(file_port(tmp_path, 0, numbered(100)))) as program:
        (port,) = program.first["ports"]
        assert (port["driver"], port["speed_bps"]) == ("net_pcap", None)
        before = program.counters_when(lambda values: values["tx_packets"] == 100)
        assert before["values"]["rx_packets"] == before["values"]["chain0_packets"] == 100

        started = time.monotonic()
        assert program.request("mark") == {"event": "mark"}
        time.sleep(0.05)
        after = program.request("counters")
        values = after["values"]
        assert 0.05 <= values["elapsed_s"] <= time.monotonic() - started
        assert values["rx_packets"] == values["tx_packets"] == values["chain0_packets"] == 0
        assert values["drops_tx_full"] == values["drops_no_mbuf"] == values["nf_drops"] == 0
        assert "drops_port_missed" in after["absent"]
        assert "drops_port_missed" not in values
        program.stop()


def test_cpu_time_is_charged_to_the_threads_that_spin(forwarder, tmp_path):
    port = replay_port(tmp_path, numbered(8), numbered(8))
    with forwarder(eal(port, workers=2), "--queues=2") as program:
        program.request("mark")
        control = Path(f"/proc/{program.process.pid}/task/{program.process.pid}/schedstat")

        def control_rests():
            before = control.read_text()
            time.sleep(0.2)
            return control.read_text() == before

        wait_until(control_rests, "the control thread takes no CPU")
        values = program.counters_when(lambda values: values["worker_cpu_s"] > 0.2)["values"]
    threads = [values["thread0_cpu_cores"], values["thread1_cpu_cores"]]
    assert all(0 < cores < 1.1 for cores in threads)
    assert values["cpu_cores"] == pytest.approx(sum(threads), rel=0.2)


def test_end_of_input_ends_it(forwarder, tmp_path):
    with forwarder(eal(replay_port(tmp_path, numbered(8)))) as program:
        program.process.stdin.close()
        assert program.process.wait(TIMEOUT_S) == 0


def test_end_of_input_ends_it_while_it_waits_for_a_link(forwarder, tmp_path):
    port = f"net_memif0,role=server,socket={tmp_path}/s,socket-abstract=no"
    program = forwarder(eal(port), f"--link-timeout-ns={600 * 10**9}")
    program.__exit__()
    assert program.process.returncode == 0


@pytest.mark.parametrize("line", [b'{"cmd": "reboot"}', b"mark", b'{"cmd": 3}\xff'])
def test_an_unknown_request_is_an_input_error(forwarder, line):
    with forwarder(eal("net_null0")) as program:
        program.process.stdin.write(line + b"\n")
        error = program.receive()
        assert (error["event"], error["kind"]) == ("error", "input")
        assert "mark, counters, " in error["fix"]
        assert program.process.wait(TIMEOUT_S) == 2


def assert_refused(program, kind, cause):
    with program:
        assert (program.first["event"], program.first.get("kind")) == ("error", kind)
        assert cause in program.first["cause"]
        assert program.first["fix"]
        assert program.process.wait(TIMEOUT_S) == {"input": 2, "lab": 3}[kind]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("verbose", "'verbose' is not an option"),
        ("--polcy=busy", "--polcy is unknown"),
        ("--finish-nf=aes", "--finish-nf is unknown, or does not apply"),
        ("--mempool=heap", "--mempool cannot be 'heap'"),
        ("--nf=l3,,l2", "--nf takes up to"),
        ("--nf=l3,l2 --queues=3", "2 items for 3 queues"),
        ("--nf=l3,l2", "1 worker lcores cannot be shared out among 2 chains"),
        ("--pipeline=1", "among 2 pipeline stages"),
        ("--peer-mac=nope", "'nope' is not a MAC address"),
        ("--throttle-pps=5", "--throttle-pps is below"),
        ("--throttle-pps=-1", "--throttle-pps cannot be '-1'"),
        ("--state-node=999", "no NUMA node 999"),
        ("--queues=2", "has 1 Rx and 1 Tx queues"),
    ],
)
def test_a_bad_option_names_cause_and_fix(forwarder, tmp_path, options, cause):
    arguments = eal(file_port(tmp_path, 0, []))
    assert_refused(forwarder(arguments, *options.split()), "input", cause)


def test_a_host_that_cannot_serve_names_cause_and_fix(forwarder, tmp_path):
    memif = f"net_memif0,socket={tmp_path}/s,socket-abstract=no"
    assert_refused(forwarder(eal()), "lab", "no port")
    assert_refused(forwarder(eal("net_null0"), "--mbufs=1000000"), "lab", "1000000 mbufs")
    assert_refused(forwarder(eal(memif)), "lab", "could not start")
    server = eal(memif + ",role=server")
    assert_refused(forwarder(server, "--link-timeout-ns=10000000"), "lab", "no link after 10 ms")


def test_wrong_eal_arguments_are_input_errors(forwarder):
    assert_refused(forwarder(eal("net_null0", workers=0)), "input", "no worker lcore")
    assert_refused(forwarder([*eal("net_null0"), "--policy=busy"]), "input", "DPDK refused")


def test_an_ordinary_user_can_run_it_in_little_memory(build_prefix):
    need_root("switch to another user")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.chown(folder, NOBODY, NOBODY)
        path = shutil.copy(build_prefix / "bin/pollbench-forwarder", folder)
        arguments = eal(replay_port(folder, numbered(8)), megabytes=1024)
        as_nobody = {"user": NOBODY, "group": NOBODY, "env": {"XDG_RUNTIME_DIR": name}}
        with Program(path, arguments, **as_nobody) as program:
            program.counters_when(lambda values: values["tx_packets"] > 1000)
            resident_pages = Path(f"/proc/{program.process.pid}/statm").read_text().split()[1]
            assert int(resident_pages) * os.sysconf("SC_PAGESIZE") < 512 << 20
            program.stop()
