"""The functions through the whole testbed, with the real generator."""

import csv
from dataclasses import replace

import pytest

import pollbench
from pollbench.testbed.parameters.functions import FUNCTIONS


def valid_rows(result):
    return [row for row in result.rows("trials") if row["valid"]]


def test_python_and_the_forwarder_know_the_same_functions(forward):
    with forward.started("none", forward.streams([[]])) as program:
        assert sorted(program.first["fix"].partition(": ")[2].split()) == sorted(FUNCTIONS)


def test_the_generator_counts_and_times_what_every_function_returns(quick, tmp_path):
    chains = ["l3-em+monitor+firewall", "synthetic:reads=2+crc+aes", "dedup", "l3+ipsec"]
    result = pollbench.run("sweep", out=tmp_path / "out", nf=chains, size=512, **quick)
    rows = {row["nf"]: row for row in valid_rows(result)}
    assert set(rows) == set(chains)
    for row in rows.values():
        assert row["received"] == row["sent"] >= row["latency_samples"] > 0
    assert rows["dedup"]["dut_dedup_bytes_out"] < 0.8 * rows["dedup"]["dut_dedup_bytes_in"]


def test_flow_tables_follow_the_traffic(quick, tmp_path):
    traffic = {"ip": [4, 6], "protocol": "tcp", "flows": 70_000, "size": 128, "directions": 2}
    rows = valid_rows(pollbench.run("sweep", out=tmp_path / "out", nf="l4", **traffic, **quick))
    assert len(rows) == 2
    assert all(row["received"] == row["sent"] > 0 for row in rows)


class Counted(pollbench.Scenario):
    """A counted burst of TCP, to set it apart from the UDP with which the testbed awaits a DUT."""

    def measure(self, bench, point, seed):
        burst = {"protocol": "tcp", "count": 5000, "warmup_s": 0}
        return bench.measure(point, seed, lambda traffic: replace(traffic, **burst))


def test_the_monitors_export_equals_the_generators_counts(quick, tmp_path):
    export = tmp_path / "flows.csv"
    settings = {"nf": "monitor", "monitor_export": export, "flows": 1000, "size": 200}
    result = pollbench.run(Counted, out=tmp_path / "out", **settings, **quick)
    # The monitor also saw any attempt that was repeated because the machine was busy.
    sent = sum(row["sent"] for row in result.rows("trials"))
    with export.open() as file:
        flows = [row for row in csv.DictReader(file) if row["protocol"] == "6"]
    assert len(flows) == 1000
    assert {(int(row["packets"]), int(row["bytes"])) for row in flows} == {
        (sent / 1000, 200 * sent / 1000)
    }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"nf": "l3+firewal"}, "Did you mean"),
        ({"nf": "l3:routes=5"}, "l3 has no setting"),
        ({"nf": "synthetic:reads=-1"}, "not a whole number"),
        ({"nf": "ipsec-in"}, "would drop every frame"),
        ({"nf": "l4", "destinations": "random"}, "would know none"),
        ({"nf": "aes", "crypto_device": "0000:3d:01.0"}, "cabled lab"),
        ({"nf": "ipsec", "size": 1518, "link": "veth"}, "exceed the link's MTU"),
    ],
)
def test_what_cannot_work_is_refused_before_any_traffic(quick, cli, settings, message):
    assert message in cli("run", "sweep", "--dry-run", status=2, **settings).stderr
