"""Every condition of every claim, met and contradicted."""

import copy
from dataclasses import replace

import pytest

from pollbench.analysis.figures import draw
from pollbench.analysis.findings.claims import judge
from pollbench.analysis.findings.dataset import Dataset
from pollbench.analysis.findings.evidence import Evidence
from pollbench.analysis.store.records import Findings
from pollbench.scenarios.papers.metronome import PAPER, Metronome
from pollbench.scenarios.papers.metronome.distribution import distance
from pollbench.scenarios.papers.metronome.model import Model
from tests.metronome import made_up

CLAIMS = {claim.figure: claim for claim in PAPER.claims}
TOP = "14.88Mpps"
METRONOME, BUSY = {"policy": "metronome"}, {"policy": "busy"}


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    return made_up.write_published_run(tmp_path_factory.mktemp("run"))


def _matches(trial, where):
    return all(trial.point.get(key) == value for key, value in where.items())


def changed(result, where, invalid_reason=None, **values):
    other = copy.copy(result)
    other.records = [
        replace(t, values=t.values | values, invalid_reason=invalid_reason)
        if _matches(t, where)
        else t
        for t in result.records
    ]
    assert other.records != result.records
    return other


def skipped(result, experiment, reason, **where):
    other, where = copy.copy(result), {"experiment": experiment, **where}
    other.records = [t for t in result.records if not _matches(t, where)]
    other.findings = Findings(results=[{**where, "status": "skipped", "reason": reason}])
    return other


def judged(figure, result):
    return judge(CLAIMS[figure], Evidence(result))


def test_all_eleven_hold_on_the_published_numbers_and_each_has_its_figure(published):
    result = copy.copy(published)
    findings = result.findings = Metronome().conclude(result)
    assert [claim.standing for claim in findings.claims] == 11 * ["holds"]
    related = " ".join(claim.reason for claim in findings.claims)
    for text in ("in both directions", "nanosleep adds at 1us", "XDP's loss per burst"):
        assert text in related
    views, data = {view.name: view for view in findings.views}, Dataset([result])
    for figure in CLAIMS:
        sources = {row["source"] for row in draw(views[figure], data).data}
        # The paper prints no value for that one.
        assert "measured" in sources and (len(sources) > 1 or figure == "long-timeout")


@pytest.mark.parametrize(
    ("figure", "where", "values", "condition"),
    [
        ("sleep-length", {"sleep": "nanosleep-precise"}, {"sleep_mean_us": 99}, "precise at 1us"),
        ("sleep-length", {"sleep": "hr_sleep"}, {"sleep_mean_us": 299}, "hr_sleep at 200us"),
        ("sleep-length", {"sleep": "hr_sleep"}, {"cpu_per_sleep_us": 9}, "CPU time"),
        ("sleep-length", {"sleep": "hr_sleep"}, {"package_per_sleep_joules": 1}, "energy"),
        ("vacation-distribution", {"threads": 5}, {"model_distance_share": 0.2}, "5 threads"),
        ("vacation-target", {"vacation": "20us"}, {"vacation_mean_us": 5}, "in vacation"),
        ("vacation-target", {"vacation": "20us"}, {"cpu_cores": 1}, "in CPU"),
        ("vacation-target", {"vacation": "20us"}, {"latency_p50_us": 1}, "latency"),
        ("vacation-target", {"vacation": "10us"}, {"loss_ratio": 0.01}, "loss at 10us"),
        ("long-timeout", {"long_timeout": "700us"}, {"failed_lock_share": 0.9}, "700us, change"),
        ("long-timeout", {"long_timeout": "700us"}, {"cpu_cores": 2}, "in CPU"),
        ("long-timeout", {"threads": 6}, {"failed_lock_share": 0}, "threads=2 to 6"),
        ("long-timeout", {"threads": 6}, {"latency_p50_us": 1}, "latency"),
        ("ring-loss", {"sleep": "nanosleep-precise"}, {"loss_ratio": 0.1}, "precise's on 4096"),
        ("ring-loss", {"sleep": "hr_sleep"}, {"loss_ratio": 0.1}, "hr_sleep's on 2048"),
        ("ring-loss", {"sleep": "hr_sleep"}, {"loss_ratio": 0.01}, "hr_sleep's loss"),
        ("ramp", {}, made_up.ramp_readings(follows=False).values, "rho with the rate"),
        ("ramp", {}, {"short_sleep_correlation": 0.9}, "short timeout"),
        ("ramp", {}, {"cpu_rise_cores": -0.1}, "CPU at the peak"),
        ("against-polling", {**METRONOME, "rate": TOP}, {"cpu_cores": 1.2}, TOP),
        ("against-polling", {**METRONOME, "rate": "744kpps"}, {"cpu_cores": 1.2}, "744kpps"),
        ("against-polling", BUSY, {"latency_p50_us": 50}, "latency"),
        ("power-by-governor", {**METRONOME, "rate": "0"}, {"package_watts": 35}, "idle power"),
        ("power-by-governor", {**METRONOME, "rate": TOP}, {"package_watts": 25}, "performance"),
        ("against-xdp", {"dut": "xdp", "queues": 4}, {"cpu_cores": 0.1}, "over Metronome's"),
        ("against-xdp", {"dut": "xdp", "rate": "0"}, {"cpu_cores": 0.1}, "when idle"),
        ("shared-cores", {"corunner_cores": 3}, {"corunner_slowdown": 4}, "slowdown"),
        ("shared-cores", BUSY, {"loss_ratio": 0}, "busy polling's loss"),
        ("shared-cores", {**METRONOME, "cores": 1}, {"loss_ratio": 0.6}, "on one shared CPU"),
        ("shared-cores", {"corunner_cores": 2}, {"loss_ratio": 0.01}, "2 of 3"),
        ("flow-monitor", METRONOME, {"cpu_cores": 1.2}, "monitor's CPU"),
        ("flow-monitor", METRONOME, {"loss_ratio": 0.01}, "its loss"),
        ("flow-monitor", METRONOME, {"miscounted_frames": 1}, "miscounted"),
        ("flow-monitor", {**METRONOME, "nf": "ipsec"}, {"rx_pps": 4e6}, "IPsec"),
    ],
)
def test_a_contradicted_condition_fails_its_claim(published, figure, where, values, condition):
    claim = judged(figure, changed(published, where, **values))
    assert claim.verdict == "fails"
    assert condition in claim.reason.partition("Not settled")[0]


def test_a_lower_rate_does_not_stand_in_for_a_top_rate_without_valid_trials(published):
    result = changed(published, {"rate": TOP}, "the generator missed the rate")
    for figure in ("vacation-target", "against-polling"):
        assert judged(figure, result).verdict == "inconclusive"


def test_a_claim_says_what_the_lab_lacks(published):
    power = judged("power-by-governor", skipped(published, "power-by-governor", "no cpufreq"))
    assert power.verdict == "not-measurable" and "no cpufreq" in power.reason
    sleeps = judged(
        "sleep-length", skipped(published, "sleep-services", "no module", sleep="hr_sleep")
    )
    assert "in part only: no module" in sleeps.reason and "hr_sleep" not in sleeps.measured_value
    virtual = copy.copy(published)
    virtual.records = [replace(t, point=t.point | {"link": "veth"}) for t in published.records]
    assert "not be fair: on veth" in judged("against-xdp", virtual).reason


@pytest.mark.parametrize(
    ("figure", "values", "why"),
    [
        ("sleep-length", {"timer_slack_us": 0}, "0 µs of slack"),
        ("ring-loss", {"rate_pps": 2e6}, "fills in 512 µs"),
        ("against-polling", {"dut_useful_cores": 1, "loss_ratio": 0.3}, "hardly ever idle"),
    ],
)
def test_an_unfair_set_up_gets_no_verdict(published, figure, values, why):
    claim = judged(figure, changed(published, {}, **values))
    assert claim.verdict == "not-measurable" and why in claim.reason


def test_no_loss_on_a_deep_ring_is_not_the_papers_no_loss(published):
    deep = copy.copy(published)
    deep.records = [replace(t, point=t.point | {"ring_size": 16384}) for t in published.records]
    claim = judged("vacation-target", deep)
    assert claim.standing == "holds in part" and "but on 16384 slots" in claim.reason


def test_sharing_is_not_judged_with_a_starved_corunner_or_a_deep_ring(published):
    starved = changed(published, BUSY, corunner_cpu_cores=0.001, loss_ratio=0)
    deep = changed(published, BUSY, loss_ratio=0)
    deep.records = [replace(t, point=t.point | {"ring_size": 16384}) for t in deep.records]
    for result, why in ((starved, "got 0.001 of a core"), (deep, "16384 slots")):
        claim = judged("shared-cores", result)
        assert claim.verdict == "not-measurable" and why in claim.reason


def test_metronome_on_one_cpu_is_not_held_to_what_was_published_for_three(published):
    slow = changed(published, METRONOME, corunner_slowdown=4)
    claim = judged("shared-cores", skipped(slow, "shared-cores", "the DUT has 1", cores=3))
    assert claim.standing == "holds in part"
    assert "Related: " in claim.reason and "beside Metronome on 1 CPU" in claim.reason


def test_threads_that_share_cpus_are_quoted_and_not_judged(published):
    small = changed(published, {"threads": 6}, failed_lock_share=0)
    small.manifest = replace(published.manifest, lab=[{"dut": {"cores": [1, 2, 3]}}])
    vacations, races = judged("vacation-distribution", small), judged("long-timeout", small)
    assert (vacations.verdict, races.verdict) == ("not-measurable", "holds")
    assert "the DUT has 3" in vacations.reason and "gap with 5 threads" in vacations.reason
    assert "in part only: 6 threads" in races.reason
    small.manifest = replace(published.manifest, lab=[{"dut": {"cores": [1]}}])
    assert "not be fair: 3 threads need a CPU each" in judged("ring-loss", small).reason


def test_a_corunner_that_did_not_finish_gives_only_a_bound(published):
    def cut_short(where, times):
        bound = {"corunner_slowdown": None, "corunner_slowdown_at_least": times}
        return judged("shared-cores", changed(published, where, **bound))

    starved = cut_short(BUSY, 5)
    assert starved.verdict == "holds" and "at least" in starved.measured_value
    assert cut_short(BUSY, 1).verdict == "inconclusive"
    assert cut_short(METRONOME, 2).verdict == "inconclusive"
    assert cut_short({}, 5).verdict == "inconclusive"


def test_the_distance_from_the_model_tells_thread_counts_and_timeouts_apart():
    vacations = made_up.independent_vacations(3, 58)

    def gap(threads, overshoot_us):
        return distance(vacations, Model(threads, 50, timeouts="equal", overshoot_us=overshoot_us))

    assert gap(3, 8) < 0.01
    assert [gap(2, 8), gap(5, 8)] == pytest.approx([0.25, 0.25], abs=0.01)
    assert gap(3, 30) > 0.1


def test_a_ramps_columns():
    values = made_up.ramp_readings().values
    assert values["rho_correlation"] == pytest.approx(1)
    assert values["short_sleep_correlation"] == pytest.approx(-1)
    assert [values["ends_cpu_cores"], values["peak_cpu_cores"]] == pytest.approx(
        [0.2, 0.6], abs=0.02
    )


def test_profile_paper_plans_the_published_parameters():
    plans = {name: prepared.plan for name, prepared in made_up.prepared().items()}
    (ramp,) = plans["ramp"].points
    keys = ("rate", "duration", "threads", "vacation", "long_timeout", "size")
    assert [str(ramp[key]) for key in keys] == ["14Mpps", "60s", "3", "10us", "500us", "64"]
    assert plans["ring-loss"].settings["ring_size"] == [1024, 2048, 4096]
    assert {p["corunner_place"] for p in plans["shared-cores"].points} == {"guest"}
