from dataclasses import replace

import pytest

from pollbench.analysis.histogram import Histogram
from pollbench.analysis.records import Readings
from pollbench.testbed import verdict
from pollbench.testbed.traffic import Traffic

TRAFFIC = Traffic(1e5, 1.0, 0.1, 0.1, (64,), 4, "udp", 1, "flows", 1, seed=1)
CLEAN = {"gen_intended": 100_000, "gen_sent": 100_000, "gen_received": 100_000, "gen_window_s": 1}


def judged(traffic=TRAFFIC, virtual=True, histograms=None, **values):
    readings = Readings(CLEAN | values, histograms=histograms or {})
    verdict.judge(readings, traffic, 1024, virtual=virtual)
    return readings


def test_the_duts_loss_is_a_valid_finding():
    readings = judged(gen_received=75_000)
    assert not readings.invalid
    assert (readings.values["loss_ratio"], readings.values["rx_pps"]) == (0.25, 75_000)


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"gen_sent": 99_000, "gen_received": 99_000}, "missed the rate"),
        ({"gen_sent": 101_000, "gen_received": 101_000}, "missed the rate"),
        ({"gen_intended_s": 1, "gen_window_s": 1.1}, "missed the rate"),
        ({"gen_sent": 0, "gen_received": 0}, "sent nothing"),
        ({"gen_received": 100_001}, "more frames came back"),
        ({"gen_rx_dropped": 1}, "receive side"),
        ({"gen_received": 99_990, "dut_drops_tx_full": 10}, "receive side"),
        ({"gen_received": 99_500, "gen_longest_stall_us": 20_000}, "stalled"),
    ],
)
def test_the_generators_faults_make_a_trial_invalid(values, reason):
    assert reason in "; ".join(judged(**values).invalid)


def test_a_stall_does_not_excuse_loss_that_it_cannot_have_caused():
    assert not judged(gen_received=50_000, gen_longest_stall_us=20_000).invalid


def test_a_full_tx_ring_on_a_cable_is_the_duts_loss():
    assert not judged(virtual=False, gen_received=99_990, dut_drops_tx_full=10).invalid


def test_a_counted_burst_that_took_too_long_is_invalid():
    burst = replace(TRAFFIC, count=100_000)
    assert not judged(burst).invalid
    assert "missed the rate" in judged(burst, gen_window_s=1.1).invalid[0]


def test_no_traffic_is_valid_and_has_no_loss_or_latency():
    readings = judged(replace(TRAFFIC, rate_pps=0), gen_intended=0, gen_sent=0, gen_received=0)
    assert not readings.invalid
    for column in ("loss_ratio", "latency_p50_us"):
        assert column not in readings.values
        assert readings.absent[column] == "nothing was sent"


def test_latency_comes_from_the_histogram():
    values = judged(histograms={"latency": Histogram.of([(2_000, 98), (900_000, 2)])}).values
    assert values["latency_p50_us"] == pytest.approx(2, rel=0.01)
    assert values["latency_p99_us"] == pytest.approx(900, rel=0.01)
    assert values["latency_samples"] == 100


@pytest.mark.parametrize(
    ("values", "limit"),
    [
        ({}, "generator"),
        ({"gen_received": 60_000}, "dut"),
        ({"gen_received": 60_000, "dut_drops_tx_full": 40_000}, "generator"),
    ],
)
def test_a_saturated_trial_says_whose_limit_it_found(values, limit):
    readings = judged(replace(TRAFFIC, rate_pps=None), **values)
    assert not readings.invalid
    assert readings.values["limited_by"] == limit


@pytest.mark.parametrize(("forwarded", "drops", "loss"), [(1_000_032, 0, 0), (900_000, 1, 0.1)])
def test_replay_tells_drops_from_frames_in_flight(forwarded, drops, loss):
    counters = {"dut_rx_packets": 10**6, "dut_tx_packets": forwarded, "dut_drops_ttl": drops}
    readings = Readings(counters | {"dut_elapsed_s": 1})
    verdict.judge_replay(readings)
    assert not readings.invalid
    assert readings.values["loss_ratio"] == pytest.approx(loss)
