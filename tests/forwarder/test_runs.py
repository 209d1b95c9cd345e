"""The forwarder's keys and scenarios, through the testbed."""

import pytest

import pollbench
from pollbench.scenarios.papers.mempool import Pools
from pollbench.scenarios.papers.tx_batching import AdaptiveBatching
from pollbench.scenarios.sweep import Sweep
from pollbench.testbed import eal
from pollbench.testbed.lab import Lab, Node
from pollbench.testbed.trials import siblings


def lab_with(*cores, ports=()):
    return Lab("local", Node("dut", cores, ports), Node("generator", (0,), ports))


def worker_cpus(lab, found_siblings=None, **settings):
    (point,) = Sweep().plan(lab, {"link": "replay", **settings}).points
    return eal.dut_worker_cpus(lab, point, found_siblings)


def test_pipeline_stages_go_on_sibling_hyper_threads_where_there_are_any():
    pairs = siblings.pair_up(["0,8", "2,10", "3,11", "4-5", "6", "7"], usable=range(2, 11))
    lab = lab_with(2, 3, 4, 5, 6, 10)
    assert worker_cpus(lab, pairs, pipeline="on", queues=3, cores=6) == [2, 10, 4, 5, 3, 6]
    assert worker_cpus(lab, pairs, pipeline="on", cores=1) == [2, 10]
    assert worker_cpus(lab, {}, pipeline="on", policy="metronome", threads=2) == [2, 2, 3, 3]
    with pytest.raises(pollbench.InputError, match="2 pipeline stages need a CPU each"):
        worker_cpus(lab, {}, pipeline="on", cores=1)


def test_on_replay_a_chain_may_have_the_generators_core():
    assert worker_cpus(lab_with(1), nf="l3/l2") == [1, 0]
    assert worker_cpus(lab_with(1)) == [1]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"link": "memif", "queues": 2}, "feeds only one"),
        ({"link": "replay", "nf": "l2/l3", "queues": 3}, "has 2 parts"),
        ({"link": "replay", "throttle_pps": "1k/2k"}, "has 2 parts"),
        ({"link": "replay", "nf": "l2/l3/l2"}, "3 chains need a CPU each"),
        ({"link": "replay", "pipeline": "on", "finish_nf": "aes/crc"}, "the same chain"),
    ],
)
def test_what_cannot_work_is_refused_in_the_plan(settings, cause):
    with pytest.raises(pollbench.InputError, match=cause):
        Sweep().plan(lab_with(1), settings)


def test_the_default_plans_have_the_papers_cases():
    points = AdaptiveBatching().plan(lab_with(1), {"ports": [1, 4]}).points
    schemes = {(64, 64), (64, "adaptive"), ("direct", 64), ("adaptive", 64)}
    assert {(point["tx_batch"], point["rx_burst"]) for point in points} == schemes
    assert {(point["ports"], point["flows"]) for point in points} == {(1, 1000), (4, 4000)}
    points = Pools().plan(lab_with(*range(1, 10), ports=("0000:01:00.0",)), {}).points
    assert {(point["link"], point["queues"]) for point in points} == {
        ("cable", count) for count in (1, 2, 4)
    }


@pytest.mark.parametrize("link", ["memif", "vhost"])
def test_three_threads_keep_live_traffic_in_order(quick, tmp_path, link):
    settings = {"policy": "metronome", "threads": 3, "timeouts": "equal", "size": "cable-imix"}
    result = pollbench.run("sweep", out=tmp_path / "out", link=link, **settings, **quick)
    (trial,) = result.valid_trials.to_dict("records")
    assert trial["received"] == trial["sent"] > 0
    assert trial["gen_duplicates"] == trial["gen_reordered"] == 0
    assert all(trial[f"dut_thread{thread}_cpu_cores"] > 0 for thread in range(3))


def test_tx_batching_states_its_baseline_and_records_the_batcher(quick, cli, tmp_path):
    settings = {**quick, "rate": "200kpps", "tx_batch": [64, "adaptive"], "rx_burst": 64}
    out = tmp_path / "out"
    # So rare a flush lets the fixed batch fill, however the machine bunches the traffic.
    settings |= {"batch_window": "10ms", "tx_flush_polls": 100_000}
    result = pollbench.run(AdaptiveBatching, out=out, ports=1, **settings)
    assert "a fixed batch of 64 (flushed every 100000 polls, " in result.findings.summary[0]
    trials = {trial.point["tx_batch"]: trial for trial in result.records if trial.valid}
    sizes = {scheme: trial.values["packets_per_tx_burst"] for scheme, trial in trials.items()}
    assert sizes[64] > sizes["adaptive"] >= 1
    assert result.details(trials["adaptive"].index).series["batcher_q0"]["utilisation"]
    cli("report", out)
    assert (out / "figures/batcher-ports1.png").exists()


def test_mempool_finds_the_smaller_footprint_and_says_what_it_lacks(quick, cli, tmp_path):
    settings = {"finish_nf": "crc+aes", "throttle_pps": 0, "queues": 1, "mbufs": 8192}
    out = tmp_path / "out"
    result = pollbench.run(Pools, out=out, **settings, **{**quick, "rate": "max"})
    trials = result.valid_trials.set_index("mempool")
    assert 0 < trials.dut_footprint_bytes["stack"] < trials.dut_footprint_bytes["ring"] / 4
    assert (trials.dut_aes_bytes > 0).all()
    assert any("Memory bandwidth" in sentence for sentence in result.findings.summary)
    cli("report", out)
    assert (out / "figures/pool-footprint.png").exists()
