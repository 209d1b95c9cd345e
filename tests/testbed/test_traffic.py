"""Real packets through real DUTs on the local lab."""

import shutil

import pytest
from tests.needs import need_program

import pollbench
from pollbench.scenarios.framework.execution import UnmeasuredError


@pytest.mark.parametrize("link", ["memif", "vhost"])
def test_every_frame_comes_back_under_both_policies(quick, tmp_path, link):
    settings = quick | {"rate": "5kpps", "policy": ["busy", "metronome"], "vacation": "200us"}
    result = pollbench.run("sweep", out=tmp_path, link=link, **settings)
    trials = result.valid_trials.set_index("policy")
    assert (trials["received"] == trials["sent"]).all()
    assert list(trials["sent"]) == pytest.approx([1000, 1000], abs=7)
    assert (trials["cpu_cores"] > 0).all()
    assert trials.loc["metronome", "dut_vacation_us"] == 200
    details = result.details(trials.loc["metronome", "trial"])
    assert details.histograms["vacation"].count > 0
    assert details.histograms["latency"].count == trials.loc["metronome", "latency_samples"]
    assert "pollbench-forwarder" in (tmp_path / "logs/dut.log").read_text()


def test_both_directions_and_ipv6(quick, tmp_path):
    result = pollbench.run("sweep", out=tmp_path, directions=2, ip=6, size=128, **quick)
    (trial,) = result.valid_trials.to_dict("records")
    assert trial["received"] == trial["sent"] > 0
    assert trial["gen_wrong_port"] == 0


@pytest.mark.parametrize(("link", "rate"), [("memif", "5kpps"), ("replay", "max")])
def test_testpmd_and_the_dataplane_run_side_by_side(quick, tmp_path, link, rate):
    need_program("dpdk-testpmd", "dpdk-dev")
    settings = quick | {"rate": rate, "dut": ["dataplane", "testpmd"], "link": link}
    trials = pollbench.run("sweep", out=tmp_path, **settings).valid_trials
    assert len(trials) == 2
    assert (trials["loss_ratio"] == 0).all()
    assert (trials["received"] > 0).all()
    assert trials["cpu_cores"].between(0.01, 1.2).all()


def test_a_known_loss_and_delay_are_measured_as_such(quick, faulty_dut, tmp_path):
    command = f"{faulty_dut} {{eal}} -- --drop-every=50 --delay-us=2000"
    result = pollbench.run("sweep", out=tmp_path, dut="command", dut_command=command, **quick)
    (trial,) = result.valid_trials.to_dict("records")
    assert trial["loss_ratio"] == pytest.approx(0.02, abs=0.001)
    # Noise can only add to a delay, so the fastest frame is the one that shows it.
    # The low end is that of its bucket.
    assert 1.99e6 <= result.details(trial["trial"]).histograms["latency"].min_ns < 2.2e6


def test_a_dut_that_dies_gives_a_failed_trial_with_its_log(quick, faulty_dut, tmp_path):
    command = f"{faulty_dut} {{eal}} -- --die-after-ms=100"
    settings = quick | {"dut": "command", "dut_command": command, "retries": 1, "duration": "500ms"}
    with pytest.raises(UnmeasuredError, match=r"the DUT (exited|died).*its log ends") as error:
        pollbench.run("sweep", out=tmp_path, **settings)
    trials = error.value.result.trials
    assert list(trials["valid"]) == [False, False]
    assert trials["loss_ratio"].isna().all()


def test_a_dut_that_hangs_gives_a_failed_trial(quick, faulty_dut, tmp_path):
    command = f"{faulty_dut} {{eal}} -- --hang-after-ms=100"
    settings = quick | {"dut": "command", "dut_command": command, "retries": 0, "duration": "500ms"}
    with pytest.raises(UnmeasuredError, match="the DUT hung"):
        pollbench.run("sweep", out=tmp_path, **settings)


def test_resuming_refuses_a_changed_binary(quick, build_prefix, tmp_path):
    other = shutil.copytree(build_prefix, tmp_path / "build")
    pollbench.run("sweep", out=tmp_path / "out", build=other, **quick)
    with (other / "bin/pollbench-forwarder").open("ab") as binary:
        binary.write(b"\0")
    with pytest.raises(pollbench.InputError, match="pollbench-forwarder has changed"):
        pollbench.run("sweep", out=tmp_path / "out", resume=True, build=other, **quick)
