"""The scenarios, verdicts and reports, with a simulated generator and DUT in the bench's place."""

import pytest

import pollbench
from pollbench.analysis.compare import compare
from pollbench.analysis.report import write_report
from pollbench.analysis.store.histogram import Histogram
from pollbench.analysis.store.records import Readings
from pollbench.scenarios.framework.execution import UnmeasuredError
from pollbench.testbed.hosts.process import TrialError
from pollbench.testbed.traffic import traffic_of
from pollbench.testbed.trials.bench import Bench

pytestmark = pytest.mark.usefixtures("quick")
ONE = {"size": 64, "repeats": 1}


@pytest.fixture
def simulate(monkeypatch):
    """Returns the list that the simulated trials' traffic is added to."""
    monkeypatch.setattr("pollbench.scenarios.rfc2544.base.time.sleep", lambda _: None)

    def install(dut_pps, generator_pps=1e9, buffer_frames=0, cut_at=None, dies_at_size=None):
        trials = []

        def measure(bench, point, seed, adjust):
            if len(trials) == cut_at:
                raise KeyboardInterrupt
            if point["size"] == dies_at_size:
                raise TrialError("the DUT exited")
            traffic = adjust(traffic_of(point, bench.rig.lab, seed))
            trials.append(traffic)
            rate_pps = min(traffic.rate_pps, generator_pps)
            window_s = traffic.count / rate_pps if traffic.count else traffic.duration_s
            sent = round(rate_pps * window_s)
            values = {
                "gen_intended": traffic.count or round(traffic.rate_pps * window_s),
                "gen_sent": sent,
                "gen_received": min(sent, int(dut_pps * window_s) + buffer_frames),
                "gen_window_s": window_s,
                "cpu_cores": rate_pps / 2e7,
                "timestamp_method": "software",
            }
            readings = Readings(values, histograms={"latency": Histogram.of([(7000, 10)])})
            bench.judge(readings, point, traffic)
            return readings

        monkeypatch.setattr(Bench, "measure", measure)
        return trials

    return install


def conformity(result):
    (table,) = (view for view in result.findings.views if view.name == "conformity")
    return {row["Requirement"]: row["Status"] for row in table.rows}


def zero_loss(result):
    return result.results.query("goal == '0%'").iloc[0]


@pytest.mark.parametrize("search", ["mlrsearch", "bisection"])
def test_both_goals_with_both_bounds_and_the_cpu_beside_them(simulate, tmp_path, search):
    simulate(3e6)
    result = pollbench.run("rfc2544-throughput", out=tmp_path, search=search, loss="5%", **ONE)
    strict, tolerant = result.results.to_dict("records")
    assert strict["throughput_pps"] <= 3e6 < strict["upper_bound_pps"] <= 3.031e6
    assert tolerant["throughput_pps"] == pytest.approx(3e6 / 0.95, rel=0.01)
    assert strict["cpu_cores"] == pytest.approx(strict["throughput_pps"] / 2e7)
    assert not strict["at_least"]
    assert "of a theoretical 14,880,952" in result.findings.summary[0]


@pytest.mark.parametrize(
    ("lab", "given", "cause", "most_pps"),
    [
        ({"dut_pps": 9e6, "generator_pps": 5e6}, {}, "generator", 5e6),
        ({"dut_pps": 1e9}, {}, "link", 14_880_952),
        ({"dut_pps": 9e6}, {"rate": "2Mpps"}, "ceiling", 2e6),
    ],
)
def test_a_limit_that_is_not_the_duts_reads_at_least(
    simulate, tmp_path, lab, given, cause, most_pps
):
    simulate(**lab)
    result = pollbench.run("rfc2544-throughput", out=tmp_path, **ONE, **given)
    row = zero_loss(result)
    assert (row["at_least"], row["limited_by"]) == (True, cause)
    assert 0.85 * most_pps < row["throughput_pps"] <= most_pps
    assert "at least" in result.findings.summary[0]


def test_a_slow_generator_still_finds_a_slower_dut(simulate, tmp_path):
    simulate(1e6, generator_pps=5e6)
    row = zero_loss(pollbench.run("rfc2544-throughput", out=tmp_path, **ONE))
    assert row["throughput_pps"] == pytest.approx(1e6, rel=0.01)
    assert row["limited_by"] == "dut"


def test_a_generator_that_sends_nothing_gives_no_throughput(simulate, tmp_path):
    simulate(1e6, generator_pps=0)
    with pytest.raises(UnmeasuredError, match="sent nothing") as error:
        pollbench.run("rfc2544-throughput", out=tmp_path, **ONE)
    assert "throughput_pps" not in error.value.result.results
    assert "has no figure: the search failed" in write_report([error.value.result]).read_text()


def test_a_dut_that_dies_at_one_size_fails_the_comparison_and_can_be_resumed(simulate, tmp_path):
    given = {"size": [64, 1518], "repeats": 1, "search": "bisection", "width": "20%"}
    simulate(5e5)
    base = pollbench.run("rfc2544-throughput", out=tmp_path / "base", **given)
    simulate(5e5, dies_at_size=1518)
    with pytest.raises(UnmeasuredError, match=r"size=1518: .*the DUT exited") as error:
        pollbench.run("rfc2544-throughput", out=tmp_path / "new", **given)
    for before in (base, error.value.result):
        assert "invalid" in {gap.kind for gap in compare(before, error.value.result).gaps}
    assert conformity(error.value.result)["Complete the throughput test"] == "deviated"
    (plot,) = (view for view in base.findings.views if view.name == "throughput")
    (line,) = plot.references
    assert len(line.x) > 20
    assert line.y == pytest.approx([1e10 / 8 / (size + 20) for size in line.x])
    rest = simulate(5e5)
    mended = pollbench.run("rfc2544-throughput", out=tmp_path / "new", resume=True, **given)
    assert {traffic.sizes[0] for traffic in rest} == {1518}
    assert not compare(base, mended).gaps


def test_a_dut_that_forwards_nothing_gives_a_plain_answer(simulate, tmp_path):
    simulate(0)
    result = pollbench.run("rfc2544", out=tmp_path, **ONE)
    assert zero_loss(result)["throughput_pps"] == 0
    assert "forwards nothing" in result.findings.summary[0]
    assert "no zero-loss throughput" in write_report([result]).read_text()


def test_a_resumed_search_repeats_no_trial(simulate, tmp_path):
    lab = {"dut_pps": 3e6, "generator_pps": 8e6}
    whole = simulate(**lab)
    expected = pollbench.run("rfc2544-throughput", out=tmp_path / "whole", **ONE)
    simulate(**lab, cut_at=6)
    with pytest.raises(KeyboardInterrupt):
        pollbench.run("rfc2544-throughput", out=tmp_path / "cut", **ONE)
    rest = simulate(**lab)
    resumed = pollbench.run("rfc2544-throughput", out=tmp_path / "cut", resume=True, **ONE)
    assert rest == whole[6:]
    assert resumed.findings.results == expected.findings.results


def test_the_loss_test_stops_after_two_clean_trials(simulate, tmp_path):
    simulate(14_880_952 * 0.75)
    result = pollbench.run("rfc2544-loss", out=tmp_path, **ONE)
    assert list(result.results["rate"]) == ["100%", "90%", "80%", "70%", "60%"]
    assert list(result.results["loss_ratio"]) == pytest.approx(
        [1 / 4, 1 / 6, 1 / 16, 0, 0], abs=1e-5
    )
    assert conformity(result)["Start at line rate"] == "met"


def test_the_corrected_buffer_time_is_the_buffers_own(simulate, tmp_path):
    trials = simulate(5e6, buffer_frames=2048)
    given = {"throughput": "5Mpps", "burst_step": 1}
    (row,) = pollbench.run("rfc2544-back-to-back", out=tmp_path, **ONE, **given).rows("results")
    assert row["burst_frames"] == pytest.approx(2048 / (1 - 5e6 / 14_880_952), abs=2)
    assert row["corrected_buffer_us"] == pytest.approx(2048 / 14.880952, rel=0.001)
    assert all(traffic.warmup_s == 0 for traffic in trials)


def test_conformity_follows_what_was_run_and_not_the_profiles_name(simulate, tmp_path):
    simulate(3e6)
    given = {"profile": "rfc", "nf": "l2", "size": 64}
    full = conformity(pollbench.run("rfc2544-latency", out=tmp_path / "full", **given))
    short = conformity(
        pollbench.run("rfc2544-latency", out=tmp_path / "short", duration="5s", repeats=2, **given)
    )
    changed = {text for text in full if full[text] != short[text]}
    assert changed == {"Trials of 120 s or more", "Average 20 trials or more"}
    assert {full[text] for text in changed} == {full["5 s of rest between trials"]} == {"met"}
    assert full["Five sizes or more, with both ends"] == "deviated"
    assert full["A routing update opens each trial"] == "not applicable"
