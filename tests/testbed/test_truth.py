"""Real DUTs and inputs that could pass for something that they are not."""

import os
import signal
import struct
import subprocess
import time

import pytest
from tests.needs import need_root

import pollbench
from pollbench.analysis.errors import InputError, LabError
from pollbench.analysis.store.records import FAULTY_FRAMES
from pollbench.testbed.agent import family, files


def valid(result):
    return [row for row in result.rows("trials") if row["valid"]]


@pytest.fixture
def faulty(quick, faulty_dut, tmp_path):
    def run(faults="", wrapper="{}", **keys):
        command = wrapper.format(f"{faulty_dut} {{eal}} -- {faults}")
        settings = quick | {"dut": "command", "dut_command": command, "drain": "100ms"} | keys
        return pollbench.run("sweep", out=tmp_path / "out", **settings)

    return run


@pytest.mark.parametrize(
    ("fault", "column", "keys"),
    [
        ("reflect", "misdelivered_frames", {"ports": 2}),
        ("shorten", "cut_frames", {"size": 512}),
        ("corrupt", "corrupted_frames", {"size": 1518}),
        ("corrupt", "corrupted_frames", {"redundancy": "50%", "ip": 6, "size": 200}),
        ("miscount", "corrupted_frames", {}),
        ("duplicate", "duplicated_frames", {}),
    ],
)
def test_only_a_whole_frame_on_the_right_port_is_forwarded(faulty, fault, column, keys):
    result = faulty(f"--{fault}-every=4", **keys)
    (row,) = valid(result)
    assert row[column] == pytest.approx(row["sent"] / 4, abs=2)
    assert [row[other] for other in FAULTY_FRAMES if other != column] == [0, 0, 0]
    assert row["sent"] - row["received"] == (0 if fault == "duplicate" else row[column])
    assert 0 < row["latency_samples"] <= row["received"]
    assert f"% {FAULTY_FRAMES[column]}" in " ".join(result.findings.summary)


@pytest.mark.parametrize(
    ("change", "vlan", "returned_bytes"),
    [("tag", "none", 204), ("tag", 5, 204), ("untag", 5, 196), ("translate", "none", 200)],
)
def test_a_frame_with_other_tags_or_addresses_is_still_whole(faulty, change, vlan, returned_bytes):
    (row,) = valid(faulty(f"--{change}-every=1", vlan=vlan, size=200))
    assert row["received"] == row["sent"] > 0
    assert row["gen_total_received_bytes"] == returned_bytes * row["gen_total_received"]


def test_a_dut_that_rewrites_payloads_can_be_measured(faulty):
    (row,) = valid(faulty("--corrupt-every=1", frame_check="port"))
    assert row["loss_ratio"] == 0 and row["corrupted_frames"] is None


def test_a_dut_that_never_passed_a_frame_is_a_failed_start(faulty):
    with pytest.raises(LabError, match="never passed a frame"):
        faulty("--drop-every=1", retries=0)


def test_a_dut_that_begins_within_a_trial_has_lost_nothing(faulty):
    result = faulty("--deaf-for-ms=3700", duration="1.5s")
    assert "began to forward" in result.records[0].invalid_reason
    assert valid(result)[0]["loss_ratio"] == 0


def running(program):
    lines = files.read_matching("/proc/[0-9]*/cmdline").values()
    return [line for line in lines if line.startswith(str(program))]


@pytest.mark.parametrize(
    "wrapper",
    ["setsid --wait {}", "setsid --fork {}", "sh -c 'timeout 100 {}; exit'", "sh -c '({} &)'"],
)
def test_a_detached_dut_is_measured_and_ended(faulty, faulty_dut, wrapper):
    (row,) = valid(faulty(wrapper=wrapper))
    spun_cores = row["cpu_cores"] + row["runqueue_wait_cores"] + row["steal_cores"]
    assert spun_cores > 0.7 and row["cpu_cores"] > 0.1
    assert not running(faulty_dut)


@pytest.mark.parametrize("in_a_cgroup", [True, False])
def test_a_family_is_found_and_ended_after_its_agent_is_gone(tmp_path, monkeypatch, in_a_cgroup):
    if not in_a_cgroup:
        monkeypatch.setattr(family, "_own_cgroup", lambda: None)
    found = family.Family.found(str(tmp_path), os.getpid())
    daemon = "setsid --fork sh -c 'env -i sleep 100; exit'"
    subprocess.run(["sh", "-c", daemon], env=os.environ | found.environment, preexec_fn=found.join)
    try:
        until_s = time.monotonic() + 10
        while len(found.members()) < 2 and time.monotonic() < until_s:
            time.sleep(0.01)
        assert len(found.members()) == 2
    finally:
        family.end_recorded(tmp_path)
    assert not found.members() and not (found.cgroup and found.cgroup.exists())


def test_work_that_the_kernel_does_on_the_generators_cpu_is_not_read_as_none(quick, tmp_path):
    need_root("make the veth link")
    script = tmp_path / "bridge"
    script.write_text(
        "#!/bin/sh\nip link add br0 up type bridge mcast_snooping 0\n"
        "for port in $(echo \"$@\" | grep -o 'iface=[^,]*' | cut -d= -f2); do\n"
        "ip link set $port master br0; done\nexec sleep 100\n"
    )
    script.chmod(0o755)
    keys = {"dut": "command", "dut_command": f"{script} {{eal}}", "link": "veth", "ports": 2}
    trial = pollbench.run("sweep", out=tmp_path / "out", **quick | keys).records[-1]
    assert trial.number("received") and "generator's CPU" in trial.absent["cpu_cores"]


def test_a_stall_of_the_controller_does_not_stretch_a_valid_window(quick, cli, tmp_path):
    keys = quick | {"duration": "1s", "repeats": 3}
    run = subprocess.Popen(cli.argv("run", "sweep", "--out", tmp_path, **keys))
    journal = tmp_path / "trials.jsonl"
    while run.poll() is None and not (journal.exists() and journal.stat().st_size):
        time.sleep(0.02)
    time.sleep(1.1)
    run.send_signal(signal.SIGSTOP)
    time.sleep(2)
    run.send_signal(signal.SIGCONT)
    assert run.wait() == 0
    for row in valid(pollbench.Result(tmp_path)):
        assert row["dut_elapsed_s"] == pytest.approx(1, abs=0.3)


def capture(path, sizes, protocol=17):
    data = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 1 << 18, 1)
    for index, size in enumerate(sizes):
        ip = struct.pack("!BxH4xBB10x", 0x45, size - 18, 64, protocol if index else 17)
        frame = (bytes(12) + b"\x08\x00" + ip).ljust(size - 4, b"\x07")
        data += struct.pack("<4I", 0, index, len(frame), len(frame)) + frame
    path.write_bytes(data)
    return {"pattern": "pcap", "pcap": path}


def test_a_search_with_a_capture_goes_by_the_frames_that_it_sent(quick, tmp_path):
    keys = (
        quick | capture(tmp_path / "a.pcap", [1000, 1400]) | {"search": "bisection", "loss": "0%"}
    )
    (row,) = pollbench.run("rfc2544-throughput", out=tmp_path / "out", **keys).findings.results
    assert row["size"] is None
    assert row["throughput_bps"] == pytest.approx(row["throughput_pps"] * 1220 * 8, rel=0.001)


def test_a_capture_is_not_sent_above_line_rate(quick, tmp_path):
    keys = quick | capture(tmp_path / "a.pcap", [1400]) | {"rate": "2Mpps"}
    with pytest.raises(InputError, match="above the line rate of 880,282 pps at size 1400"):
        pollbench.run("sweep", out=tmp_path / "out", **keys)


@pytest.mark.parametrize(
    ("sizes", "protocol", "said"),
    [
        ([70, 2962, 2962, 8754], 17, "larger than 1518 bytes (up to 8,754)"),
        (4 * [70], 1, "neither"),
    ],
)
def test_frames_left_out_of_a_capture_are_stated(quick, tmp_path, sizes, protocol, said):
    keys = quick | capture(tmp_path / "a.pcap", sizes, protocol)
    caveat, _ = pollbench.run("sweep", out=tmp_path / "out", **keys).manifest.caveats
    assert caveat.startswith("3 of the 4 frames of a.pcap are left out") and said in caveat
