"""The real forwarder under the contention experiments."""

from contextlib import closing

import pollbench
from pollbench.scenarios.papers.contention.experiments import Throttling
from pollbench.scenarios.papers.contention.mixes import SYNTHETIC_READS
from pollbench.scenarios.papers.contention.seating import seat, sockets_of
from pollbench.scenarios.papers.contention.trials import Stage
from pollbench.testbed.hosts.rig import open_rig
from pollbench.testbed.lab import local_lab
from pollbench.testbed.trials.bench import Bench

SMALL = {"routes": 16, "destinations": "flows", "flows": 256, "least_cpu": "0%", "competitors": 1}


def test_a_running_chain_can_be_paused_throttled_and_freed(quick):
    lab = local_lab()
    (point,) = Throttling().plan(lab, {**SMALL, "duration": "100ms", "warmup": "60ms"}).points
    with open_rig(lab) as rig, closing(Bench(rig)) as bench:
        stage = Stage(bench, point, seat(sockets_of(rig, point), point), seed=1)
        paused, held, free = (stage.window([0, limit]).values for limit in (None, 5000, 0))
    # A burst or two may straddle the window's edges.
    assert paused["dut_chain1_packets"] <= 640 * paused["dut_elapsed_s"] + 96
    assert held["dut_chain1_packets"] <= 5000 * held["dut_elapsed_s"] + 96
    assert free["dut_chain1_packets"] > 5000 * free["dut_thread1_cpu_cores"] * free["dut_elapsed_s"]
    assert abs(free["dut_synthetic_reads"] / SYNTHETIC_READS / free["dut_chain1_packets"] - 1) < 0.5
    assert free["dut_chain1_packets"] > paused["dut_chain1_packets"]


def test_profile_predict_and_run_the_mix(quick, cli, tmp_path):
    settings = {**SMALL, "workloads": "MON", "repeats": 1, "ramp_steps": 2, "retries": 10}
    result = pollbench.run("contention", out=tmp_path / "p", experiment="prediction", **settings)
    assert {t.point["role"] for t in result.records if t.valid} == {"ramp", "rating", "pair"}
    out = cli("predict", result.folder, "2xMON", "--run", "--out", tmp_path / "mix").stdout
    assert "the largest error is" in out
    checked = pollbench.Result(tmp_path / "mix")
    assert checked.records[-1].point["routes"] == 16
    (row,) = checked.findings.results
    assert row["error_share"] == row["predicted_drop_share"] - row["measured_drop_share"]
