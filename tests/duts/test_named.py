"""The programs that people really run, from the distribution's packages."""

from pathlib import Path

import pytest
from tests.needs import need, need_root

import pollbench
from pollbench.testbed.build import TOOLS_FOLDER


def installed(path, name):
    there = (Path.home() / TOOLS_FOLDER / path).exists()
    need(there, f"{name} is not installed: pollbench provision --with {name}")


def passed(result):
    rows = result.valid_trials.to_dict("records")
    assert rows and all(row["received"] > 0.8 * row["sent"] for row in rows)
    return rows


def test_one_command_draws_open_vswitch_busy_asleep_and_under_auto(cli, quick, tmp_path):
    installed("ovs", "ovs")
    said = cli("run", "ovs", "--out", tmp_path, ovs_max_sleep="0,300us", **quick).stdout
    rows = {(r["policy"], r["ovs_max_sleep"]): r for r in cli.export(tmp_path) if r["valid"]}
    assert rows.keys() == {("busy", "0s"), ("auto", "0s"), (None, "300us")}
    assert all(row["received"] > 0 for row in rows.values())
    assert rows["auto", "0s"]["dut_paced_threads"] == 1
    assert rows[None, "300us"]["context_switches_per_s"] > 500
    assert "ovs_max_sleep=300us uses" in said
    assert (tmp_path / "figures/cpu-p99.csv").read_text().count("cpu_cores") >= 3


def test_open_vswitch_as_a_vhost_user_back_end(quick, tmp_path):
    installed("ovs", "ovs")
    passed(pollbench.run("sweep", out=tmp_path, dut="ovs", link="virtio", directions=2, **quick))
    assert "vhost-user client" in (tmp_path / "logs/dut.log").read_text()


def test_exec_sees_open_vswitchs_vhost_user_ports_and_waits_for_their_kicks(quick, tmp_path):
    installed("ovs", "ovs")
    keys = {"dut": "ovs", "link": "virtio", "policy": "auto", "latency_budget": "5ms"}
    keys |= {"rate": "40kpps", "pattern": "bursts", "burst_off": "49ms", "peak_rate": "2Mpps"}
    (row,) = passed(pollbench.run("sweep", out=tmp_path, **quick | keys))
    assert row["received"] == row["sent"]
    assert row["dut_paced_threads"] == 1
    assert row["dut_interrupt_share"] > 0


def test_dpdks_examples(quick, tmp_path):
    installed("examples/l3fwd-power", "l3fwd-power")
    keys = {"ports": 2, "src_ip": "1.1.1.0/24", "dst_ip": "2.1.1.0/24", "baseline": "dut=l3fwd"}
    duts = ["l2fwd", "l3fwd", "l3fwd-power"]
    result = pollbench.run("sweep", out=tmp_path, dut=duts, **keys, **quick)
    assert sorted(row["dut"] for row in passed(result)) == duts
    assert all(said.startswith("Against l3fwd") for said in result.findings.summary[:2])


@pytest.mark.parametrize(
    "keys",
    [
        {"ip": 6, "directions": 2, "vlan": "100+200"},
        {
            "src_ip": "10.0.0.0/24",
            "dst_ip": "10.7.0.1-10.7.3.9",
            "ports": 1,
            "receive_path": "napi",
        },
        {"linux_mode": "bridge", "vlan": 5, "dst_mac": "02:00:00:00:07:00-02:00:00:00:07:3f"},
    ],
    ids=str,
)
def test_linux_forwards_on_its_own_cpu(quick, tmp_path, keys):
    need_root("make the veth link")
    (row,) = passed(pollbench.run("sweep", out=tmp_path, dut="linux", **keys, **quick))
    assert row["dut_softirq_cores"] > 0 and row["cpu_cores"] >= row["dut_softirq_cores"]


def test_a_linux_router_has_a_throughput_with_tags_and_jumbo_frames(quick, tmp_path):
    need_root("make the veth link")
    keys = quick | {"dut": "linux", "vlan": 100, "size": 9000, "rate": "4kpps", "retries": 30}
    result = pollbench.run("rfc2544-throughput", out=tmp_path, loss="0%", verify=True, **keys)
    (row,) = result.rows("results")
    assert row["throughput_pps"] >= 1000 and row["cpu_cores"] > 0
