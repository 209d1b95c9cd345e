"""`versus`, and the other ways of repeating until enough is known."""

import random
import re
from xml.etree import ElementTree

import pytest

import pollbench
from pollbench.analysis.compare.arms import Arms
from pollbench.analysis.findings import cautions
from pollbench.analysis.statistics.points import Repeats
from pollbench.analysis.store.records import Readings
from pollbench.scenarios.versus import Versus
from pollbench.testbed.lab import local_lab

BRIEF = {"duration": "100ms", "warmup": "10ms", "retries": 5}


def by_metric(cli, folder):
    return {row["metric"]: row for row in cli.export(folder, "results")}


def test_a_slower_arm_on_replay_is_found_early_and_fails_the_gate(quick, cli, tmp_path):
    out, junit, markdown = (tmp_path / name for name in ("out", "junit.xml", "summary.md"))
    arms = "--base", "synthetic_ops=100", "--new", "synthetic_ops=400", "--within", "4min"
    files = "--out", out, "--junit", junit, "--markdown", markdown
    keys = BRIEF | {"link": "replay", "nf": "synthetic", "synthetic_reads": 0}
    done = cli("versus", *arms, *files, status=1, **keys)
    assert "Forwarded rate regressed" in done.stdout and "slices of 10ms" in done.stdout
    row = by_metric(cli, out)["rx_pps"]
    assert row["verdict"] == "regressed"
    assert 0 < row["ratio_ci_low"] < row["ratio"] < row["ratio_ci_high"] < 1
    assert row["ratio"] < row["twin_ratio"] and 5 <= row["n"] < 30
    trials = [trial for trial in cli.export(out) if trial["valid"]]
    assert len({trial["dut_started_at"] for trial in trials}) == len(trials) == 3 * row["n"]
    assert all(trial["slices"] == 10 for trial in trials)
    assert ElementTree.parse(junit).find(".//testcase[failure]").get("name") == "rx_pps"
    assert "| all | rx_pps |" in markdown.read_text()
    cli("compare", out, status=1)
    cli("compare", out, "--threshold", "rx_pps=99%", "--threshold", "cpu_cores=off")


def test_two_commands_are_compared_under_live_traffic(quick, cli, faulty_dut, tmp_path):
    base, new = (f"dut_command={faulty_dut} {{eal}} -- --delay-us={us}" for us in (0, 3000))
    words = "--base", base, "--new", new, "--within", "4min", "--out", tmp_path
    done = cli("versus", *words, status=1, dut="command", rate="20kpps", **BRIEF)
    assert "slices of 25ms" in done.stdout
    row = by_metric(cli, tmp_path)["latency_p50_us"]
    assert row["new"] > 3000 and row["ratio_ci_low"] > 1


def test_a_time_limit_ends_it_and_whole_trials_are_stated(quick, cli, tmp_path):
    keys = BRIEF | {"policy": "auto", "rate": "20kpps"}
    done = cli("versus", "--within", "1s", "--out", tmp_path, **keys)
    assert "whole trials" in done.stdout and "the same set-up" in done.stdout
    assert {row["verdict"] for row in cli.export(tmp_path, "results")} == {"inconclusive"}
    assert {row["budget_met"] for row in cli.export(tmp_path) if row["valid"]} <= {True, False}


def test_an_arm_that_dies_is_named(quick, cli, faulty_dut, tmp_path):
    base, new = (f"dut_command={faulty_dut} {{eal}} -- {f}" for f in ("", "--die-after-ms=1"))
    words = "--base", base, "--new", new, "--within", "30s", "--junit", tmp_path / "j.xml"
    keys = BRIEF | {"dut": "command", "retries": 0, "repeats": 2}
    done = cli("versus", *words, "--out", tmp_path / "out", status=3, **keys)
    assert re.search("error: arm=new .* has no valid trial: the DUT exited", done.stderr)
    assert ElementTree.parse(tmp_path / "j.xml").find("testsuite").get("errors") == "1"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--new", "rate=1kpps,2kpps"], "--new rate has 2 values"),
        (["--base", "repeats=3"], "the same for both arms"),
        (["--new", "polcy=auto"], "Did you mean 'policy'"),
        (["--new", "policy"], "--new KEY=VALUE"),
        (["--new", "vacation=5us"], "vacation does not apply"),
        (["--threshold", "cpu_core=5%"], "Did you mean 'cpu_cores'"),
        (["--threshold", "rx_pps=fast"], "fast"),
        (["--within", "soon"], "soon"),
        (["--set", "slice=10ms", "--set", "pattern=ramp"], "slices do not suit"),
        (["--set", "slice=1s", "--set", "pattern=bursts", "--set", "burst_on=2ms"], "takes longer"),
    ],
)
def test_bad_input_is_refused_before_any_host_is_contacted(cli, tmp_path, words, said):
    assert said in cli("versus", *words, "--out", tmp_path / "out", status=2).stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "keys",
    [
        {"thresholds": "package_watts=3%"},
        {"policy": "metronome", "vacation": "5ms"},
        {"rate": "100pps"},
        {"slice": "off"},
    ],
)
def test_slices_are_not_used_where_they_do_not_suit(quick, keys):
    assert {point["slice"] for point in Versus().plan(local_lab(), keys).points} == {None}


def arms(n, **levels):
    rng = random.Random(1)
    drift = [rng.uniform(0.7, 1.3) for _ in range(n)]
    return [
        Repeats(
            {"arm": arm},
            [{"repeat": r, "rx_pps": level * drift[r] * rng.gauss(1, 0.002)} for r in range(n)],
        )
        for arm, level in levels.items()
    ]


@pytest.mark.parametrize(
    ("new", "twin", "verdict"),
    [
        (0.97, 1, "regressed"),
        (1.03, 1, "improved"),
        (1, 1, "unchanged"),
        (0.97, 0.96, "inconclusive"),
    ],
)
def test_a_change_counts_only_above_the_twins(new, twin, verdict):
    judged = Arms(arms(10, base=1, new=new, twin=twin), ["rx_pps=1%"])
    assert [each.change.verdict for each in judged.judgements()] == [verdict]
    assert judged.settled() == (verdict != "inconclusive")


class Drawn(pollbench.Scenario):
    """CPU figures that are 3 % either side of one core."""

    def measure(self, bench, point, seed):
        return Readings({"cpu_cores": 1 + 0.03 * (-1) ** seed})

    def run(self, run):
        run.sweep()
        run.results.append({"own": 1})


def test_a_run_repeats_until_it_is_precise_and_keeps_its_own_rows(quick, tmp_path):
    result = pollbench.run(Drawn, out=tmp_path, precision="2%")
    row, own = result.findings.results
    assert own == {"own": 1} and 30 < row["n"] < 50
    assert 1.019 < row["cpu_cores_ci_high"] / row["cpu_cores"] <= 1.02
    assert not cautions.warnings(result)


def test_a_run_says_when_its_time_ran_out_first(quick, cli, tmp_path):
    keys = quick | {"policy": "metronome", "precision": "0.1%", "time_limit": "3s"}
    assert (
        "precision of 0.1% was not reached" in cli("run", "sweep", "--out", tmp_path, **keys).stderr
    )


def test_each_repeat_is_a_new_start_of_the_dut(quick, tmp_path):
    keys = quick | {"rate": ["10kpps", "20kpps"], "repeats": 3, "duration": "20ms"}
    trials = pollbench.run("sweep", out=tmp_path, **keys).valid_trials
    assert list(trials.groupby("dut_started_at")["repeat"].nunique()) == [1, 1, 1]
