"""The scenarios with real packets, against DUTs whose limits are known."""

import pytest

import pollbench


@pytest.fixture
def settings(quick):
    # The rings and the drain outlast a stall of 400 ms, which would otherwise lower a limit.
    patient = {"ring_size": 16384, "drain": "400ms", "retries": 30}
    return quick | patient | {"size": 64, "rate": "100kpps", "warmup": "0s"}


def policer(path, pps, bucket):
    options = f"--quota-pps={pps} --police-burst={bucket}"
    return {"dut": "command", "dut_command": f"{path} {{eal}} -- {options}"}


def only_row(scenario, folder, **given):
    (row,) = pollbench.run(scenario, out=folder, **given).rows("results")
    return row


def test_the_search_lands_within_two_percent_of_a_policer(settings, faulty_dut, tmp_path):
    # The bucket adds 1 % to what a trial may send.
    given = settings | policer(faulty_dut, 40_000, 200) | {"duration": "500ms", "loss": "0%"}
    row = only_row("rfc2544-throughput", tmp_path, **given)
    assert row["throughput_pps"] == pytest.approx(40_000, rel=0.02)
    assert row["limited_by"] == "dut"


def test_a_burst_finds_the_policers_bucket(settings, faulty_dut, tmp_path):
    # Bursts this short fit between a busy machine's stalls.
    given = settings | policer(faulty_dut, 10_000, 40)
    given |= {"throughput": "10kpps", "burst_limit": "1ms", "burst_step": 2, "verify": False}
    row = only_row("rfc2544-back-to-back", tmp_path, **given)
    assert row["corrected_buffer_us"] * row["burst_rate_pps"] / 1e6 == pytest.approx(40, abs=4)


def test_recovery_and_latency_at_a_known_throughput(settings, faulty_dut, tmp_path):
    given = settings | policer(faulty_dut, 40_000, 200) | {"throughput": "40kpps"}
    result = pollbench.run("rfc2544-recovery", out=tmp_path / "a", **given | {"duration": "600ms"})
    (row,), trial = result.rows("results"), result.records[-1]
    assert row["overload_pps"] == pytest.approx(44_000)
    # It drops what exceeds its quota, and nothing once the rate is halved.
    assert trial.number("sent") - trial.number("received") == pytest.approx(2200, rel=0.1)
    assert trial.number("gen_last_loss_s") == pytest.approx(0.6, abs=0.1)
    assert row["recovery_us"] == pytest.approx(max(trial.number("gen_last_loss_s") - 0.6, 0) * 1e6)
    row = only_row("rfc2544-latency", tmp_path / "latency", **given)
    assert row["rate_pps"] == 40_000
    assert 0 < row["latency_p50_us"] <= row["latency_max_us"]


def test_a_restart_shows_as_a_gap_that_the_lost_frames_fit_in(settings, tmp_path):
    given = settings | {"throughput": "20kpps", "reset_duration": "3s", "retries": 10}
    row = only_row("rfc2544-reset", tmp_path, **given)
    assert 0 < row["lost_frames"] <= row["reset_ms"] * 20 * 1.1
