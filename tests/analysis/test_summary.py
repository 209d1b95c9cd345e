import re

import pytest
from tests.analysis.made_up import grid, plausible, write_run

from pollbench.analysis.columns import describe
from pollbench.analysis.findings.sentences import overall_sentence
from pollbench.analysis.statistics.points import distinguishing, group, select, trial_points
from pollbench.analysis.statistics.stats import Estimate
from pollbench.analysis.store.histogram import Histogram
from pollbench.cli.tables import print_findings


def overriding(policy, **values):
    def measure(point, rng):
        readings = plausible(point, rng)
        if point["policy"] == policy:
            readings.values |= {k: v(rng) if callable(v) else v for k, v in values.items()}
        return readings

    return measure


def finding(folder, measure, rate="1Mpps", **options):
    return " ".join(write_run(folder, grid(rate=[rate]), measure, **options).findings.summary)


def test_results_have_a_row_per_point_and_null_for_what_is_absent(tmp_path):
    result = write_run(tmp_path)
    rows = result.rows("results")
    assert len(rows) == 6 and {row["n"] for row in rows} == {5}
    trials = result.trials.query("policy == 'metronome' and rate == '1Mpps'")
    (row,) = (row for row in rows if (row["policy"], row["rate"]) == ("metronome", "1Mpps"))
    assert row["cpu_cores"] == pytest.approx(trials["cpu_cores"].mean())
    half = 2 * 2.7764 * trials["cpu_cores"].sem()
    assert row["cpu_cores_ci_high"] - row["cpu_cores"] == pytest.approx(half, rel=0.03)
    assert row["system_watts"] is None and row["system_watts_ci_low"] is None


def test_invalid_trials_enter_no_statistic(tmp_path):
    def measure(point, rng):
        readings = plausible(point, rng)
        if point["policy"] == "metronome" or rng.random() < 0.5:
            readings.values["cpu_cores"] = 99
            readings.invalid.append("the generator missed the rate")
        return readings

    result = write_run(tmp_path, grid(rate=["1Mpps"]), measure, repeats=10)
    busy, metronome = result.rows("results")
    assert busy["cpu_cores"] == pytest.approx(1, abs=0.05)
    assert 0 < busy["n"] == 10 - busy["invalid_trials"] < 10
    assert (metronome["n"], metronome["cpu_cores"]) == (0, None)
    assert "No valid trial at 1 of 2 points." in result.findings.summary


def test_the_finding_states_the_saving_and_the_cost(tmp_path):
    text = finding(tmp_path, overriding("metronome", cpu_cores=0.25, latency_p50_us=102))
    assert "metronome uses 75 % less CPU" in text and "adds 100 µs of median latency" in text


def test_the_finding_says_when_a_policy_is_worse(tmp_path):
    text = finding(tmp_path, overriding("metronome", cpu_cores=1.5, loss_ratio=0.02))
    assert "% more CPU" in text and "loses more packets (2 % against 0 %)" in text


def test_the_finding_claims_nothing_within_the_noise(tmp_path):
    text = finding(tmp_path, overriding("metronome", cpu_cores=lambda rng: rng.gauss(0.99, 0.2)))
    assert "no clear difference in CPU" in text and "less CPU" not in text


def test_the_finding_warns_of_single_trials(tmp_path):
    assert "no interval" in finding(tmp_path, plausible, repeats=1)


def test_a_generators_limit_is_not_reported_as_the_duts(tmp_path):
    text = finding(tmp_path, overriding("metronome", limited_by="generator", rx_pps=4e6), "max")
    assert "at least 4 Mpps" in text and "less traffic" not in text


def test_a_sweep_without_busy_polling_gets_a_finding_and_figures_along_its_key(tmp_path):
    points = grid(policy=["metronome"], rate=["1Mpps"], vacation=["1ms", "50us", "200us"])
    findings = write_run(tmp_path, points).findings
    assert findings.summary[0].startswith("CPU ranges from")
    assert [row["vacation"] for row in findings.views[0].rows] == ["50us", "200us", "1ms"]
    assert findings.views[1].x == "vacation"


def test_a_key_that_only_follows_another_does_not_name_points(tmp_path):
    points = trial_points(write_run(tmp_path, repeats=1))
    assert distinguishing(points) == ["policy", "rate"]
    assert len(select(points, vacation=None)) == 3
    alone_or_not = group([{"load": None, "seed": 1}, {"load": "x", "seed": 2}], ["load", "seed"])
    assert distinguishing(alone_or_not) == ["load"]


def test_the_headline_fits_80_columns_with_watts(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    print_findings(write_run(tmp_path, measure=lambda p, rng: plausible(p, rng, watts=True)))
    lines = capsys.readouterr().out.splitlines()
    rows = [line for line in lines if len(re.findall(r"\([\d.]+\N{EN DASH}[\d.]+\)", line)) == 4]
    assert len(rows) == 6 and max(map(len, rows)) <= 80


@pytest.mark.parametrize(("corunner", "warned"), [(None, True), ("ferret", False)])
def test_a_disturbed_host_is_named_unless_that_was_the_point(tmp_path, capsys, corunner, warned):
    points = grid(rate=["1Mpps"], corunner=[corunner])
    print_findings(write_run(tmp_path, points, overriding("busy", other_cpu_cores=0.4)))
    assert ("other programs took 0.40 cores" in capsys.readouterr().err) == warned


def test_time_stolen_from_a_sleeping_cpu_is_a_disturbance(tmp_path, capsys):
    asleep = overriding("busy", other_cpu_cores=0.0, steal_cores=0.5)
    print_findings(write_run(tmp_path, grid(rate=["1Mpps"]), asleep))
    assert "the hypervisor took 0.50 cores" in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize(
    ("name", "heading"),
    [
        ("dut_vacation_us", "DUT vacation (µs)"),
        ("dram_watts", "DRAM power (W)"),
        ("dut_useful_cycle_share", "DUT useful cycle share (%)"),
        ("interrupts_per_s", "Interrupts (1/s)"),
        ("joules_per_mpacket", "Package energy (J/Mpacket)"),
        ("threads", "Threads"),
    ],
)
def test_units_come_from_column_names(name, heading):
    assert describe(name).heading == heading


def test_rounding_never_hides_a_small_loss_or_a_narrow_interval():
    assert describe("loss_ratio").text(2e-9) == "2e-07 %"
    assert (
        describe("cpu_cores").cell(Estimate(1, 0.99999, 1.00001, 5)) == "1 (0.999\N{EN DASH}1.01)"
    )


@pytest.mark.parametrize(
    ("estimate", "cell"),
    [
        (Estimate(6413, 1200, 19000, 3), "6400 (1200\N{EN DASH}19,000)"),
        (Estimate(37.54, 29, 49, 5), "38 (29\N{EN DASH}49)"),
        (Estimate(37.54, 37, 38.2, 5), "37.5 (37\N{EN DASH}38.2)"),
    ],
)
def test_digits_follow_the_precision(estimate, cell):
    assert describe("latency_p50_us").cell(estimate) == cell


def test_the_answer_spans_the_rates_and_is_withheld_where_frames_were_lost(tmp_path):
    answer = overall_sentence(trial_points(write_run(tmp_path / "clean")))
    assert answer.startswith("CPU and median latency from 10kpps to 1Mpps: busy takes ")
    assert answer.endswith("metronome takes 0.2 cores for 130 µs.")

    def lossy(point, rng):
        readings = plausible(point, rng)
        readings.values["loss_ratio"] = 0.1
        return readings

    assert not overall_sentence(trial_points(write_run(tmp_path / "lossy", measure=lossy)))


def test_a_trimmed_mean_leaves_out_the_slowest():
    histogram = Histogram.of([(10, 45), (20, 45), (1e6, 10)])
    assert histogram.trimmed_mean_ns(90) == 15
    assert Histogram().trimmed_mean_ns(90) is None
