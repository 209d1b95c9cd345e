"""The scenarios with real packets, against DUTs whose limits are known."""

import pytest

import pollbench


@pytest.fixture
def settings(quick):
    return quick | {"size": 64, "rate": "100kpps", "warmup": "0s", "drain": "250ms", "retries": 30}


def policer(path, pps, bucket):
    options = f"--quota-pps={pps} --police-burst={bucket}"
    return {"dut": "command", "dut_command": f"{path} {{eal}} -- {options}"}


def best_of_three(scenario, folder, good, **given):
    """The first row that is good, or the last. A long stall costs frames, and so lowers a limit."""
    for attempt in range(3):
        (row,) = pollbench.run(scenario, out=folder / str(attempt), **given).rows("results")
        if good(row):
            break
    return row


def test_the_search_lands_within_two_percent_of_a_policer(settings, faulty_dut, tmp_path):
    # The bucket adds 1 % to what a trial may send.
    given = settings | policer(faulty_dut, 40_000, 200) | {"duration": "500ms", "loss": "0%"}
    row = best_of_three(
        "rfc2544-throughput", tmp_path, lambda row: row["throughput_pps"] >= 39_200, **given
    )
    assert row["throughput_pps"] == pytest.approx(40_000, rel=0.02)
    assert row["limited_by"] == "dut"


def test_a_burst_finds_the_policers_bucket(settings, faulty_dut, tmp_path):
    def buffer_frames(row):
        return row["corrected_buffer_us"] * row["burst_rate_pps"] / 1e6

    # Bursts this short fit between a busy machine's stalls.
    given = settings | policer(faulty_dut, 10_000, 40)
    given |= {"throughput": "10kpps", "burst_limit": "1ms", "burst_step": 2, "verify": False}
    row = best_of_three(
        "rfc2544-back-to-back", tmp_path, lambda row: buffer_frames(row) >= 36, **given
    )
    assert buffer_frames(row) == pytest.approx(40, abs=4)


def test_recovery_and_latency_at_a_known_throughput(settings, faulty_dut, tmp_path):
    given = settings | policer(faulty_dut, 40_000, 200) | {"throughput": "40kpps"}
    row = best_of_three(
        "rfc2544-recovery",
        tmp_path / "recovery",
        lambda row: "recovery_us" in row,
        **given | {"duration": "600ms"},
    )
    assert row["overload_pps"] == pytest.approx(44_000)
    assert row["recovery_us"] >= 0
    (row,) = pollbench.run("rfc2544-latency", out=tmp_path / "latency", **given).rows("results")
    assert row["rate_pps"] == 40_000
    assert 0 < row["latency_p50_us"] <= row["latency_max_us"]


def test_a_restart_shows_as_a_gap_that_the_lost_frames_fit_in(settings, tmp_path):
    def fits(row):
        return row["lost_frames"] <= row["reset_ms"] * 20 * 1.1

    given = settings | {"throughput": "20kpps", "reset_duration": "3s", "retries": 10}
    row = best_of_three("rfc2544-reset", tmp_path, fits, **given)
    assert row["lost_frames"] > 0
    assert fits(row)
