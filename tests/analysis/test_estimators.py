import math
import random

import pytest
from tests.analysis.made_up import grid, plausible, write_run

from pollbench.analysis.columns import describe
from pollbench.analysis.findings import cautions
from pollbench.analysis.statistics import precision
from pollbench.analysis.statistics.estimators import WIDENING
from pollbench.analysis.statistics.points import Repeats, trial_points
from pollbench.analysis.statistics.stats import mean_interval, sequence_confidence, t_factor
from pollbench.analysis.store.histogram import Histogram
from pollbench.analysis.store.records import Readings
from pollbench.analysis.views import Table
from pollbench.testbed.trials.verdict import add_latency

ONE_POINT = grid(policy=["metronome"], rate=["1Mpps"])


def point_of(column, values, **constants):
    return Repeats({}, [{"repeat": n, column: v, **constants} for n, v in enumerate(values)])


def timed(*samples, **values):
    readings = Readings(values, histograms={"latency": Histogram.of(samples)})
    add_latency(readings, "")
    return readings


def test_a_tail_is_that_of_all_frames_together_wherever_it_is_shown(tmp_path):
    # A tenth of one trial's frames are 2 % of all five's.
    trials = iter([timed((100e3, 900), (3000e3, 100))] + 4 * [timed((100e3, 1000))])
    result = write_run(tmp_path, ONE_POINT, lambda *_: next(trials))
    (row,) = result.findings.results
    assert row["latency_p99_us"] == pytest.approx(3000, rel=0.01)
    assert 99 < row["latency_p99_us_ci_low"] <= 100 and row["latency_p99_us_ci_high"] > 3000
    assert row["latency_max_us"] == 3000
    table = next(view for view in result.findings.views if isinstance(view, Table))
    assert float(table.rows[0]["p99 (µs)"].split()[0]) == pytest.approx(3000, rel=0.01)


def test_one_odd_start_does_not_move_the_median(tmp_path):
    waits = [(us * 1e3, 1) for us in range(1, 600)]
    trials = iter([timed((15e3, 600))] + 4 * [timed(*waits)])
    (row,) = write_run(tmp_path, ONE_POINT, lambda *_: next(trials)).findings.results
    assert row["latency_p50_us"] == pytest.approx(300, rel=0.01)


def test_the_finding_and_the_table_give_the_same_figure_when_a_trial_is_missing(tmp_path):
    calls = iter(range(100))

    def measure(point, rng):
        busy = point["policy"] == "busy"
        if next(calls) < 2 and busy:
            return Readings(invalid=["it died"])
        return Readings({"cpu_cores": 1 if busy else rng.uniform(0.1, 0.4)})

    findings = write_run(tmp_path, grid(rate=["1Mpps"]), measure).findings
    # Its interval leaves a third digit open.
    figure = f"{findings.results[1]['cpu_cores']:.2g}"
    assert f"({figure} against" in findings.summary[0]
    assert findings.views[0].rows[1]["CPU (cores)"].startswith(f"{figure} (")


@pytest.mark.parametrize("column", ["cpu_cores", "latency_p99_us", "loss_ratio", "dut_wakeups"])
@pytest.mark.parametrize("values", [(0.001, 0.002, 0.9), (0, 0, 0.9), (1e-9, 1)])
def test_no_interval_reaches_below_zero(column, values):
    found = point_of(column, values, sent=1000).estimate(column)
    assert 0 <= found.low <= found.mean <= found.high < math.inf


def test_a_saving_cannot_exceed_everything():
    ratio = point_of("cpu_cores", [0.05, 0.6, 0.04]).ratio(
        point_of("cpu_cores", [1, 0.9, 1]), "cpu_cores"
    )
    assert 0 < ratio.low < ratio.mean == pytest.approx(0.69 / 2.9)


def test_a_twentyfold_latency_is_a_clear_difference():
    slow, quick = (point_of("latency_p50_us", v) for v in ([9, 45, 12, 16], [0.8, 0.9, 0.85, 0.9]))
    assert slow.ratio(quick, "latency_p50_us").above(1)


def test_no_loss_is_an_upper_bound():
    found = point_of("loss_ratio", 5 * [0.0], sent=200_000).estimate("loss_ratio")
    assert (found.mean, found.low) == (0, 0)
    assert found.high == pytest.approx(-math.log(0.025) / 1e6, rel=1e-3)
    assert describe("loss_ratio").cell(found) == "<0.00037"


def test_loss_is_pooled_and_a_burst_is_not_taken_for_many_independent_frames():
    point = Repeats({}, [{"loss_ratio": 0.4, "sent": 1e6}, {"loss_ratio": 0, "sent": 3e6}])
    found = point.estimate("loss_ratio")
    assert found.mean == pytest.approx(0.1) and found.high > 0.5


def test_trials_of_one_start_are_one_sample():
    rows = [{"repeat": n // 10, "cpu_cores": 0.2 + n // 10 / 10} for n in range(30)]
    assert Repeats({}, rows).estimate("cpu_cores").n == 3


@pytest.mark.parametrize("column", ["other_cpu_cores", "steal_cores"])
def test_disturbed_trials_are_shown_and_left_out(tmp_path, cli, column):
    trials = iter([timed((900e3, 10), **{column: 0.5})] + 4 * [timed((60e3, 10), **{column: 0})])
    result = write_run(tmp_path, ONE_POINT, lambda *_: next(trials))
    (row,) = result.findings.results
    assert (row["n"], row["disturbed_trials"], row["latency_mean_us"]) == (4, 1, 60)
    assert [row["disturbed"] for row in cli.export(tmp_path)] == [True] + 4 * [False]
    assert "1 of 5 trials were disturbed, and are left out" in cautions.warnings(result)[0]
    cli("report", tmp_path)
    assert "Disturbed trials" in (tmp_path / "report.html").read_text()


def test_disturbed_trials_are_used_with_a_warning_where_there_is_no_other(tmp_path):
    result = write_run(tmp_path, ONE_POINT, lambda *_: timed((900e3, 10), other_cpu_cores=0.5))
    assert trial_points(result)[0].estimate("latency_mean_us").n == 5
    assert "had to be used" in cautions.warnings(result)[0]


@pytest.mark.parametrize(("stalled", "n"), [(2, 3), (4, 5)])
def test_stalls_of_the_generator_never_leave_a_point_without_an_interval(tmp_path, stalled, n):
    trials = iter(timed((60e3, 10), gen_backlog_frames=5000 * (i < stalled)) for i in range(5))
    assert write_run(tmp_path, ONE_POINT, lambda *_: next(trials)).findings.results[0]["n"] == n


@pytest.mark.parametrize(("budget", "met"), [("300us", False), ("1ms", True)])
def test_a_missed_budget_reaches_the_finding(tmp_path, budget, met):
    def measure(point, rng):
        return timed((100e3, 90), (800e3, 10), latency_budgeted_us=800.0)

    points = grid(policy=["auto"], rate=["1Mpps"], latency_budget=[budget], latency_percentile=[99])
    findings = write_run(tmp_path / "auto", points, measure).findings
    assert findings.results[0]["budget_met"] is met
    assert ("budget of 300us is missed: the p99 is 800" in " ".join(findings.summary)) != met
    assert (
        write_run(tmp_path / "none", ONE_POINT, plausible).findings.results[0]["budget_met"] is None
    )


def test_a_confidence_sequence_survives_looking_where_students_interval_does_not():
    """This checks the formula. benchmarks/versus_alarms.py checks the promise, on real trials."""
    rng, misses = random.Random(1), {"student": 0, "sequence": 0}
    levels = {n: {"student": 0.95, "sequence": sequence_confidence(n)} for n in range(5, 60, 2)}
    for _ in range(300):
        samples = [rng.gauss(0, 1) for _ in range(60)]
        for kind in misses:
            looks = (mean_interval(samples[:n], level[kind]) for n, level in levels.items())
            misses[kind] += any(look.above(0) or look.below(0) for look in looks)
    assert misses["sequence"] <= 15 < 40 < misses["student"]


def test_a_figures_interval_is_wide_enough_to_stop_on():
    for n in range(precision.FEWEST_REPEATS, 1001):
        assert WIDENING * t_factor(n - 1) >= t_factor(n - 1, sequence_confidence(n))
