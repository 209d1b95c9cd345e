import random
from xml.etree import ElementTree

import pytest
from tests.analysis.made_up import HOSTILE, cpu_only, grid, plausible, write_run

from pollbench.analysis.compare import compare, judge_pairs
from pollbench.analysis.compare.pairing import Pair
from pollbench.analysis.compare.rules import rules_for
from pollbench.analysis.compare.text import to_summary
from pollbench.analysis.errors import InputError
from pollbench.analysis.findings.cautions import EMULATED
from pollbench.analysis.statistics.points import Repeats
from pollbench.analysis.store.records import Findings, Readings

SWEEP_METRICS = {"rx_pps": 1e7, "cpu_cores": 1, "latency_p50_us": 50, "latency_p99_us": 90}


def noisy(rng, levels, noise=0.01, repeats=10, **constants):
    rows = [
        {"repeat": i, **constants} | {m: rng.gauss(v, v * noise) for m, v in levels.items()}
        for i in range(repeats)
    ]
    return Repeats({}, rows)


def judged(base, new, metric, *thresholds):
    (change,) = judge_pairs([Pair("p", base, new)], rules_for([metric], thresholds), paired=False)
    return change


def scaled(metric, factor, measure=plausible, **where):
    def scaled_measure(point, rng):
        readings = measure(point, rng)
        if where.items() <= point.items():
            readings.values[metric] *= factor
        return readings

    return scaled_measure


def verdicts(comparison, verdict):
    return [(change.point, change.metric) for change in comparison.having(verdict)]


@pytest.mark.parametrize("paired", [False, True])
def test_the_correction_alone_bounds_false_alarms(paired):
    rng = random.Random(2)
    rules = rules_for(["rx_pps"], ["rx_pps=0%"])
    alarms = 0
    for _ in range(300):
        pairs = [Pair("p", *(noisy(rng, {"rx_pps": 1}, 0.1, 4) for _ in "ab")) for _ in range(20)]
        alarms += any(c.verdict == "regressed" for c in judge_pairs(pairs, rules, paired))
    # 15 are expected at 5 %, and some 190 without the correction.
    assert alarms <= 24


@pytest.mark.parametrize(
    ("metric", "factor", "verdict"),
    [
        ("rx_pps", 0.9, "regressed"),
        ("rx_pps", 1.1, "improved"),
        ("rx_pps", 0.995, "unchanged"),
        ("latency_p50_us", 1.5, "regressed"),
        ("latency_p50_us", 0.5, "improved"),
        ("package_watts", 1.1, "regressed"),
    ],
)
def test_each_metric_has_its_direction(metric, factor, verdict):
    rng = random.Random(1)
    change = judged(noisy(rng, {metric: 100}), noisy(rng, {metric: 100 * factor}), metric)
    assert change.verdict == verdict
    assert change.difference.low < 100 * (factor - 1) + 1
    assert change.difference.high > 100 * (factor - 1) - 1


@pytest.mark.parametrize("metric", ["rx_pps", "latency_p50_us"])
def test_the_repeats_named_for_an_inconclusive_change_would_decide_it(metric):
    def runs(repeats):
        return [
            Repeats({}, [{metric: level * (0.8, 1.2)[i % 2]} for i in range(repeats)])
            for level in (100, 85)
        ]

    change = judged(*runs(4), metric)
    assert change.verdict == "inconclusive"
    assert judged(*runs(change.repeats_needed), metric).verdict != "inconclusive"
    assert judged(*runs(change.repeats_needed // 2), metric).verdict == "inconclusive"


@pytest.mark.parametrize(("others_before", "verdict"), [(0.2, "inconclusive"), (0.01, "regressed")])
def test_cpu_that_other_programs_gave_back_is_no_regression(others_before, verdict):
    rng = random.Random(1)
    base = noisy(rng, {"cpu_cores": 0.8, "other_cpu_cores": others_before})
    new = noisy(rng, {"cpu_cores": 0.99, "other_cpu_cores": 0.01})
    assert judged(base, new, "cpu_cores").verdict == verdict


@pytest.mark.parametrize(
    ("width", "new_pps", "verdict"),
    [
        (0.05, 97, "inconclusive"),
        (0.05, 100, "inconclusive"),
        (0.05, 90, "regressed"),
        (0.01, 97, "regressed"),
    ],
)
def test_searches_decide_nothing_finer_than_their_width(width, new_pps, verdict):
    base, new = (
        Repeats({}, 5 * [{"throughput_pps": pps, "upper_bound_pps": pps * (1 + width)}])
        for pps in (100, new_pps)
    )
    assert judged(base, new, "throughput_pps").verdict == verdict


@pytest.mark.parametrize(("new_pps", "verdict"), [(2e6, "inconclusive"), (1e6, "regressed")])
def test_a_faster_dut_does_not_regress_by_the_cpu_at_its_own_throughput(new_pps, verdict):
    rng = random.Random(1)
    base = noisy(rng, {"cpu_cores": 0.4}, throughput_pps=1e6)
    new = noisy(rng, {"cpu_cores": 0.7}, throughput_pps=new_pps)
    assert judged(base, new, "cpu_cores").verdict == verdict


def test_one_repeat_decides_nothing():
    change = judged(Repeats({}, [{"rx_pps": 10}]), Repeats({}, [{"rx_pps": 1}]), "rx_pps")
    assert change.verdict == "inconclusive" and "one repeat" in change.remark


@pytest.mark.parametrize(
    ("base_limit", "new_limit", "new_pps", "verdict"),
    [
        ("dut", "generator", 5e6, "inconclusive"),
        ("generator", "dut", 5e6, "regressed"),
        ("generator", "dut", 2e7, "inconclusive"),
        ("dut", "generator", 2e7, "improved"),
        ("generator", "generator", 1e7, "inconclusive"),
        ("link", "link", 1e7, "unchanged"),
    ],
)
def test_a_lower_bound_proves_only_what_it_can(base_limit, new_limit, new_pps, verdict):
    base, new = (
        noisy(random.Random(1), {"throughput_pps": pps}, limited_by=by, at_least=by != "dut")
        for pps, by in ((1e7, base_limit), (new_pps, new_limit))
    )
    assert judged(base, new, "throughput_pps").verdict == verdict


def test_thresholds_are_read_as_shares_or_amounts():
    metrics = ["cpu_cores", "loss_ratio", "latency_max_us", "rx_pps"]
    given = ["cpu_cores=20%", "loss_ratio=0.5%", "latency_max_us=1ms", "rx_pps=off"]
    rules = rules_for(metrics, given)
    assert {name: rule.threshold(2) for name, rule in rules.items()} == pytest.approx(
        {"cpu_cores": 0.4, "loss_ratio": 0.005, "latency_max_us": 1000}
    )


@pytest.mark.parametrize(
    ("threshold", "message"),
    [
        ("cpu_core=5%", "Did you mean 'cpu_cores'"),
        ("cpu_cores", "METRIC=SIZE"),
        ("cpu_cores=-5%", "not a percentage"),
        ("cpu_cores=5us", "not a threshold"),
        ("loss_ratio=0.5", "not a threshold"),
        ("sent=5%", "better or worse"),
    ],
)
def test_a_bad_threshold_is_refused(threshold, message):
    with pytest.raises(InputError, match=message):
        rules_for(["cpu_cores", "loss_ratio", "sent"], [threshold])


def test_equal_runs_pass(tmp_path, cli):
    base, new = write_run(tmp_path / "a"), write_run(tmp_path / "b", seed=2)
    assert not compare(base, base).having("regressed")
    assert "0 regressed, 0 improved" in cli("compare", base.folder, new.folder).stdout


def test_a_regression_fails_and_is_named_in_every_output(tmp_path, cli):
    points = grid(policy=["busy", HOSTILE + "\x01"])
    write_run(tmp_path / "a", points, cpu_only)
    slower = scaled("cpu_cores", 1.5, cpu_only, policy="busy", rate="1Mpps")
    write_run(tmp_path / "b", points, slower, seed=2, lab_kind="guests")
    files = ["--junit", tmp_path / "ci/j.xml", "--markdown", tmp_path / "s.md"]
    done = cli("compare", tmp_path / "a", tmp_path / "b", *files, "--plots", tmp_path, status=1)
    assert "Regressed:\n  busy, 1Mpps: cpu_cores" in done.stdout and EMULATED in done.stdout
    suite = ElementTree.parse(tmp_path / "ci/j.xml").find("testsuite")
    (failed,) = suite.findall("testcase[failure]")
    assert failed.attrib == {"classname": "busy, 1Mpps", "name": "cpu_cores"}
    assert suite.get("failures") == "1" and EMULATED in failed[0].text
    assert any(HOSTILE in case.get("classname") for case in suite.findall("testcase"))
    summary = (tmp_path / "s.md").read_text()
    assert "| busy, 1Mpps | cpu_cores |" in summary and EMULATED in summary
    assert "<script>" not in summary
    assert "new, busy" in (tmp_path / "overlay-cpu.csv").read_text()


def test_missing_points_readings_and_other_hosts_are_named(tmp_path, cli):
    base = write_run(tmp_path / "a", measure=lambda p, rng: plausible(p, rng, watts=True))
    hosts = {"localhost": {"kernel": "6.12", "cpu": {"model": "A CPU"}}}
    new = write_run(tmp_path / "b", grid(rate=["1Mpps", "2Mpps"]), hosts=hosts)
    summary = to_summary(compare(base, new))
    assert "| busy, 10kpps | NEW does not have this point |" in summary
    assert "| busy, 2Mpps | BASE does not have this point |" in summary
    assert "| busy, 1Mpps | NEW has no package_watts |" in summary
    assert "kernel (6.1 against 6.12)" in summary
    cli("compare", base.folder, new.folder, "--strict", status=1)


def test_a_point_without_a_valid_trial_does_not_pass(tmp_path, cli):
    def crashing(point, rng):
        return Readings(invalid=["it died"]) if point["rate"] == "1Mpps" else plausible(point, rng)

    write_run(tmp_path / "a")
    write_run(tmp_path / "b", measure=crashing)
    done = cli("compare", tmp_path / "a", tmp_path / "b", "--junit", tmp_path / "j.xml", status=3)
    assert "NEW has no valid trial: it died" in done.stderr and "10 of 30" in done.stderr
    assert ElementTree.parse(tmp_path / "j.xml").find("testsuite").get("errors") == "2"


def test_other_settings_pair_only_on_request(tmp_path):
    base = write_run(tmp_path / "a", grid(tx_batch=[32], dut_command=["old"]))
    new = write_run(tmp_path / "b", grid(tx_batch=[1], dut_command=["new"], added=[1]))
    with pytest.raises(InputError, match=r"no point in common: tx_batch \(32 against 1\)\n"):
        compare(base, new)
    comparison = compare(base, new, ignore=["tx_batch"])
    assert not comparison.gaps and "dut_command (old against new)" in comparison.warnings[0]
    with pytest.raises(InputError, match="differ only in rate"):
        compare(base, new, ignore=["rate"])


def test_interleaved_builds_are_compared_despite_drift(tmp_path):
    calls = iter(range(100))

    def drifting(point, rng):
        host = 1 + 0.1 * (next(calls) // 2 % 2)
        return Readings({"rx_pps": host * rng.gauss(0.96 if point["build"] == "a" else 1, 0.002)})

    points = grid(policy=["busy"], rate=["max"], build=["z", "a"])
    comparison = compare(write_run(tmp_path / "both", points, drifting, repeats=6))
    assert (comparison.base_name, comparison.new_name) == ("build=z", "build=a")
    assert [change.verdict for change in comparison.changes] == ["regressed"]
    with pytest.raises(InputError, match="two builds"):
        compare(write_run(tmp_path / "one", repeats=1))


def test_searches_are_compared_by_their_results(tmp_path):
    def search(name, strict_pps):
        rows = [
            {"size": 64, "goal": goal, "repeat": i, "throughput_pps": pps + 1000 * i}
            for goal, pps in (("0%", strict_pps), ("0.5%", 9e6))
            for i in range(3)
        ]
        return write_run(tmp_path / name, repeats=1, findings=lambda _: Findings(results=rows))

    base = search("a", 8e6)
    comparison = compare(base, search("b", 7e6))
    assert verdicts(comparison, "regressed") == [("goal=0%", "throughput_pps")]
    assert verdicts(comparison, "unchanged") == [("goal=0.5%", "throughput_pps")]
    with pytest.raises(InputError, match="cut has no finished search"):
        compare(base, write_run(tmp_path / "cut", repeats=1, findings=None))


def cpu_run(folder, cores, day=1):
    def measure(point, rng):
        return Readings({"cpu_cores": cores * rng.gauss(1, 0.002), "own_thing": 1.0})

    points = grid(policy=["busy"], rate=["1Mpps"])
    return write_run(folder, points, measure, created_at=f"2026-01-{day:02}T00:00:00Z")


@pytest.mark.parametrize(
    ("cores", "allowances", "verdict"),
    [(0.58, [], "inconclusive"), (0.58, ["cpu_cores=5%"], "regressed"), (1.5, [], "regressed")],
)
def test_separate_runs_must_differ_by_more_than_the_allowance(tmp_path, cores, allowances, verdict):
    base, new = cpu_run(tmp_path / "a", 0.5), cpu_run(tmp_path / "b", cores)
    comparison = compare(base, new, allowances=allowances)
    assert [change.verdict for change in comparison.changes] == [verdict]
    assert "allowance" in to_summary(comparison) and "at most 5" not in to_summary(comparison)


@pytest.mark.parametrize(
    ("earlier", "cores", "status"),
    [
        ([0.5, 0.502, 0.499, 0.501, 0.498], 0.56, 1),
        ([0.3, 0.7, 0.4, 0.8, 0.35, 0.6], 0.75, 0),
        # A step is no noise.
        ([0.2, 0.201, 0.199, 0.2005, 0.501, 0.499, 0.502], 0.56, 1),
    ],
)
def test_a_history_teaches_how_far_runs_differ(tmp_path, cli, earlier, cores, status):
    past = [cpu_run(tmp_path / f"past/{n}", c, n).folder for n, c in enumerate(earlier, start=1)]
    runs = cpu_run(tmp_path / "a", 0.5, 20).folder, cpu_run(tmp_path / "b", cores, 21).folder
    cli("compare", *runs, status=1 - status)
    done = cli("compare", *runs, "--history", *past, status=status)
    assert f"learnt from {len(past) + 1} runs" in done.stdout
    assert ("went from 0.2 cores to 0.5" in done.stderr) == (earlier[0] == 0.2)
    assert (
        cli("compare", *runs, "--history", tmp_path / "past", status=status).stdout == done.stdout
    )


def test_a_sweep_with_rows_of_its_own_is_still_a_sweep_and_hides_no_reading(tmp_path):
    def run(name, factor):
        own = Findings(results=[{"repeat": n, "score": 1.0} for n in range(5)])
        return write_run(tmp_path / name, None, scaled("cpu_cores", factor), findings=lambda _: own)

    comparison = compare(run("a", 1), run("b", 3))
    assert {metric for _, metric in verdicts(comparison, "regressed")} == {"cpu_cores"}
    assert {"score", "offered_pps"} <= set(comparison.unjudged)
    assert "score" in to_summary(comparison)
