from dataclasses import replace

import pytest

from pollbench.analysis.store.disturbance import disturbance
from pollbench.analysis.store.histogram import Histogram
from pollbench.analysis.store.records import Readings, Trial
from pollbench.testbed.hosts.process import TrialError
from pollbench.testbed.probes import derived
from pollbench.testbed.traffic import Traffic
from pollbench.testbed.trials import verdict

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
        ({"gen_intended_s": 1, "gen_window_s": 1.2}, "missed the rate"),
        ({"gen_sent": 0, "gen_received": 0}, "sent nothing"),
        ({"gen_received": 100_001}, "more frames came back"),
        ({"gen_rx_dropped": 100}, "receive side"),
        ({"gen_received": 99_900, "dut_drops_tx_full": 100}, "receive side"),
    ],
)
def test_the_generators_faults_make_a_trial_invalid(values, reason):
    assert reason in "; ".join(judged(**values).invalid)


@pytest.mark.parametrize(
    "instruments",
    [{}, {"gen_longest_stall_us": 20_000}, {"dut_drops_tx_full": 3}, {"dut_drops_tx_full": 300}],
)
def test_the_outcome_has_no_say_in_whether_a_trial_is_set_aside(instruments):
    outcomes = [judged(gen_received=count, **instruments) for count in (100_000, 99_500, 53_000)]
    fates = {(bool(r.invalid), disturbance({}, r.values)) for r in outcomes}
    assert len(fates) == 1


def test_a_few_frames_dropped_by_the_generator_are_stated():
    readings = judged(gen_received=53_000, dut_drops_tx_full=3)
    assert not readings.invalid and "dropped 3 frames" in readings.doubts[0]


@pytest.mark.parametrize(
    ("received", "excused"), [(100_000, False), (99_500, True), (50_000, False)]
)
def test_a_search_excuses_only_the_loss_that_a_stall_can_have_caused(received, excused):
    values = judged(gen_received=received, gen_longest_stall_us=20_000).values
    trial = Trial(0, "", 0, 0, "", {}, None, values, {})
    assert bool(verdict.generator_may_have_lost(trial)) == excused


def test_a_window_that_closes_late_with_every_frame_sent_is_valid():
    short = replace(TRAFFIC, rate_pps=2e6, duration_s=0.05)
    readings = judged(short, gen_intended_s=0.05, gen_window_s=0.051)
    assert not readings.invalid and readings.values["offered_pps"] == 2e6


@pytest.mark.parametrize("count", ["gen_sent", "gen_received", "gen_window_s", "gen_intended"])
def test_a_missing_count_is_not_zero(count):
    with pytest.raises(TrialError, match=f"{count} was not reported"):
        judged(**{count: None})


@pytest.mark.parametrize(
    ("taken", "passed", "doubt"),
    [(101_000, 101_000, None), (100_000, 50_000, "frames out"), (200_000, 100_000, "frames in")],
)
def test_the_duts_counts_are_checked_against_the_generators(taken, passed, doubt):
    doubts = judged(dut_elapsed_s=1.01, dut_rx_packets=taken, dut_tx_packets=passed).doubts
    assert doubt in doubts[0] if doubt else not doubts


@pytest.mark.parametrize(
    ("values", "doubt"),
    [
        ({"package_watts": 200, "system_watts": 60}, "above the whole system's"),
        ({"package_watts": 60, "system_watts": 200}, None),
        ({"cpu_cores": 0.5, "busy_cores": 0.2, "window_s": 1}, "the host found"),
        ({"cpu_cores": 0.5, "busy_cores": 0.47, "window_s": 1}, None),
    ],
)
def test_readings_that_contradict_each_other_are_doubted(values, doubt):
    readings = Readings(values)
    derived.derive(readings)
    assert doubt in readings.doubts[0] if doubt else not readings.doubts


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


def test_frames_forwarded_for_no_cpu_time_leave_it_absent():
    readings = Readings({"cpu_cores": 0.0, "rx_pps": 20_000})
    derived.derive(readings)
    assert "did not do its work" in readings.absent["cpu_cores"]
