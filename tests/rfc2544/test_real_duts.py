"""The scenarios with real packets, against DUTs whose limits are known."""

import pytest

import pollbench


@pytest.fixture
def settings(quick):
    return quick | {"size": 64, "rate": "100kpps", "warmup": "50ms", "drain": "100ms"}


def faulty(path, options):
    return {"dut": "command", "dut_command": f"{path} {{eal}} -- {options}"}


def test_the_search_lands_within_two_percent_of_a_policer(settings, faulty_dut, tmp_path):
    # The bucket holds 1.3 % of a trial, and 20 ms of frames for when the machine stalls.
    dut = faulty(faulty_dut, "--police-pps=40000 --police-burst=800")
    given = settings | dut | {"duration": "1.5s", "loss": "0%", "width": "0.5%"}
    (row,) = pollbench.run("rfc2544-throughput", out=tmp_path, **given).rows("results")
    assert row["throughput_pps"] == pytest.approx(40_000, rel=0.02)
    assert row["limited_by"] == "dut"


def test_a_burst_finds_the_policers_bucket(settings, faulty_dut, tmp_path):
    dut = faulty(faulty_dut, "--police-pps=10000 --police-burst=1000")
    bursts = {"throughput": "10kpps", "burst_limit": "40ms", "burst_step": 16, "rest": "150ms"}
    (row,) = pollbench.run("rfc2544-back-to-back", out=tmp_path, **settings, **dut, **bursts).rows(
        "results"
    )
    assert row["corrected_buffer_us"] * row["burst_rate_pps"] / 1e6 == pytest.approx(1000, rel=0.1)


def test_recovery_and_latency_at_a_known_throughput(settings, faulty_dut, tmp_path):
    given = settings | faulty(faulty_dut, "--police-pps=40000 --police-burst=800")
    given |= {"throughput": "40kpps", "duration": "600ms"}
    (row,) = pollbench.run("rfc2544-recovery", out=tmp_path / "a", **given).rows("results")
    assert row["overload_pps"] == pytest.approx(44_000)
    # A policer passes frames again as soon as the rate falls.
    assert 0 <= row["recovery_us"] < 270_000
    (row,) = pollbench.run("rfc2544-latency", out=tmp_path / "b", **given).rows("results")
    assert row["rate_pps"] == 40_000
    assert 0 < row["latency_p50_us"] <= row["latency_max_us"]


def test_a_restart_shows_as_a_gap_that_the_lost_frames_fit_in(settings, tmp_path):
    given = settings | {"throughput": "20kpps", "reset_duration": "3s"}
    (row,) = pollbench.run("rfc2544-reset", out=tmp_path, **given).rows("results")
    assert row["reset_ms"] > 100
    assert 0 < row["lost_frames"] <= row["reset_ms"] * 20 * 1.05
