"""The kernel's DUTs and DPDK, end to end over veth."""

import os
import platform
import re
import subprocess
from pathlib import Path

import pytest
from tests.waiting import wait_until

import pollbench
from pollbench.analysis.errors import LabError
from pollbench.testbed.agent import kbp

RELEASE = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))


def valid_rows(result):
    return [row for row in result.rows("trials") if row["valid"]]


def assert_forwarded(row):
    # A starved machine may overflow veth's ring of 256 frames.
    assert row["sent"] / 2 < row["received"] <= row["sent"], row
    assert 0 < row["dut_softirq_cores"] < row["cpu_cores"] <= len(os.sched_getaffinity(0)), row


def namespace_holders():
    """The processes in a network namespace with one of our veth ports."""
    found = set()
    for devices in Path("/proc").glob("[0-9]*/net/dev"):
        try:
            if re.search(r"\b(pb\d+p0|gen0):", devices.read_text()):
                found.add(int(devices.parts[2]))
        except OSError:
            continue
    return found


def napi_threads():
    listing = subprocess.run(["ps", "-eo", "comm:40,psr"], capture_output=True, text=True).stdout
    return [int(cpu) for cpu in re.findall(r"^napi/pb\S+\s+(\d+)", listing, re.M)]


def test_kernel_polling_measures_what_the_lab_has_and_names_the_rest(kernel_lab, tmp_path):
    result = pollbench.run(
        "kernel-polling", out=tmp_path, experiment="kernel-round-trips", **kernel_lab
    )
    rows = {row["configuration"]: row for row in valid_rows(result)}
    expected = {"napi", "threaded", "busy-poll-socket", "xdp", "dpdk-busy", "dpdk-metronome"}
    assert set(rows) >= expected | ({"threaded-busy-poll"} if RELEASE >= (6, 19) else set())
    for row in rows.values():
        assert_forwarded(row)
    for name in ("napi", "threaded", "xdp"):
        assert rows[name]["dut_rx_packets"] > 0
        assert rows[name]["gen_softirq_cores"] is not None
    # Only the softirq path interrupts the DUT's CPU with NET_RX to deliver a packet.
    assert rows["napi"]["net_rx_softirqs_per_s"] > 0
    if not kbp.is_installed():
        assert any("kbp; ee-kbp" in sentence for sentence in result.findings.summary)
        assert "has no kbp module" in result.findings.claims[2].reason


def test_kernel_polling_searches_for_each_paths_throughput(kernel_lab, tmp_path):
    settings = {**kernel_lab, "experiment": "kernel-throughput", "configuration": "threaded"}
    result = pollbench.run("kernel-polling", out=tmp_path, **settings)
    [row] = [row for row in result.findings.results if "throughput_pps" in row]
    proof = result.records[row["trial"]]
    assert proof.values["received"] == proof.values["sent"] > 0
    assert (proof.point["receive_path"], row["goal"]) == ("threaded", "0%")


def test_an_echo_in_a_namespace_finds_the_generator_over_both_ip_versions(kernel_lab, tmp_path):
    settings = {"dut": "socket", "place": "namespace", "ip": [4, 6], "size": 128}
    rows = valid_rows(pollbench.run("sweep", out=tmp_path, **kernel_lab, **settings))
    assert sorted(row["ip"] for row in rows) == [4, 6]
    for row in rows:
        assert_forwarded(row)


def test_the_deferring_paths_set_the_device_and_echo(kernel_lab, tmp_path):
    seen = {}

    class Looking(pollbench.Scenario):
        def measure(self, bench, point, seed):
            end = bench.set_up(point).link.dut
            folder = Path(f"/proc/{end.namespace_pid}/root/sys/class/net/{end.interfaces[0]}")
            names = ("napi_defer_hard_irqs", "gro_flush_timeout")
            seen[point["receive_path"]] = [int((folder / name).read_text()) for name in names]
            return super().measure(bench, point, seed)

    settings = {"dut": "socket", "receive_path": ["deferred", "preferred-busy-poll", "napi"]}
    settings |= {"defer_hard_irqs": 3, "gro_flush_timeout": "50us"}
    for row in valid_rows(pollbench.run(Looking, out=tmp_path, **kernel_lab, **settings)):
        assert_forwarded(row)
    assert seen == {"deferred": [3, 50000], "preferred-busy-poll": [3, 50000], "napi": [0, 0]}


def test_routers_forward_both_ways_between_two_ports(kernel_lab, tmp_path):
    settings = {"dut": ["xdp", "dataplane"], "directions": 2, "routes": 1000}
    rows = valid_rows(pollbench.run("sweep", out=tmp_path, **kernel_lab, **settings))
    assert [(row["routes"], row["gen_wrong_port"]) for row in rows] == [(1000, 0)] * 2
    for row in rows:
        assert_forwarded(row)


def test_a_killed_run_leaves_no_namespace_and_no_thread(kernel_lab, cli, tmp_path):
    settings = {**kernel_lab, "dut": "socket", "receive_path": "threaded", "duration": "60s"}
    others = namespace_holders()
    with subprocess.Popen(cli.argv("run", "sweep", "--out", tmp_path, **settings)) as controller:
        try:
            # The two holders, the generator and the echo program.
            wait_until(
                lambda: len(namespace_holders() - others) >= 4 and napi_threads(), "it is up"
            )
        finally:
            controller.kill()
    wait_until(lambda: not namespace_holders() - others and not napi_threads(), "all is gone")


def test_a_path_that_was_asked_for_is_never_left_out(kernel_lab, tmp_path):
    if kbp.is_installed():
        pytest.skip("kbp is installed here")
    with pytest.raises(LabError, match="has no kbp module"):
        pollbench.run("kernel-polling", out=tmp_path, configuration=["napi", "kbp"], **kernel_lab)


@pytest.mark.guests
@pytest.mark.timeout(1200)
def test_a_guest_gets_the_path_too_and_emulation_is_marked(kernel_lab, tmp_path):
    from pollbench.analysis.store.records import EMULATED
    from pollbench.testbed.agent.vm import has_kvm

    settings = {"dut": "socket", "place": "guest", "receive_path": "threaded", "rate": "50pps"}
    settings |= {"duration": "2s", "retries": 30}
    result = pollbench.run("sweep", out=tmp_path, **kernel_lab | settings)
    [row] = valid_rows(result)
    assert_forwarded(row)
    assert bool(row.get("emulated")) == (EMULATED in result.manifest.caveats) == (not has_kvm())
