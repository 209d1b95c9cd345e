"""`tune` and `policies`: their decisions on a modelled DUT, and one real run of each."""

import pytest

import pollbench
from pollbench.analysis.store.records import Readings
from pollbench.scenarios.tune import Tune
from pollbench.scenarios.tune.findings import winner
from pollbench.scenarios.tune.objectives import LATENCY
from pollbench.scenarios.tune.policies import Policies


def modelled(scenario, change=lambda point, values: None):
    """A sleep costs 20 us of CPU, and a packet waits half a vacation and 30 us more."""

    def measure(self, bench, point, seed):
        policy = point["policy"]
        vacation_us = 2 * point.seconds("latency_budget") * 1e6 - 70 if policy == "auto" else 0
        if point["vacation"]:
            vacation_us = point.seconds("vacation") * 1e6
        latency_us, cores = {"interrupt": (40.0, 0.5)}.get(policy, (5.0, 1.0))
        if vacation_us > 0:
            latency_us = 30 + vacation_us / 2
            cores = min(1.0, 20 / vacation_us) + 0.02 * (policy == "auto")
        values = {LATENCY: latency_us, "cpu_cores": cores, "loss_ratio": 0.0, "received": 1}
        change(point, values)
        return Readings(values)

    return type(scenario.__name__, (scenario,), {"measure": measure})


@pytest.fixture
def tune(quick, tmp_path):
    def tune(change=lambda point, values: None, **settings):
        settings = {"max_latency": "130us", "repeats": 3} | settings
        return pollbench.run(modelled(Tune, change), out=tmp_path / "r", **settings)

    return tune


def test_the_winner_is_the_cheapest_that_meets_and_is_confirmed_afresh(tune):
    result = tune()
    best = winner(result.findings.results)
    assert best["policy"] == "metronome"
    assert 0.94 * 130 <= best[LATENCY] <= 130
    assert best["saving"] == pytest.approx(1 - best["cpu_cores"])
    fresh = [t.point["policy"] for t in result.records if t.point["stage"] == "confirm"]
    assert sorted(fresh) == ["busy"] * 3 + ["metronome"] * 3


def test_a_winner_that_was_lucky_is_dropped(tune):
    def unlucky(point, values):
        if (point["policy"], point["stage"]) == ("metronome", "confirm"):
            values[LATENCY] *= 2

    assert winner(tune(unlucky).findings.results)["policy"] == "auto"


def test_every_load_must_meet_the_loss_objective(tune):
    def overflows(point, values):
        if point["rate"] == "1Mpps" and point["policy"] in ("metronome", "auto"):
            values["loss_ratio"] = 0.01

    assert winner(tune(overflows, rate="1kpps,1Mpps").findings.results)["policy"] == "interrupt"


def test_traffic_that_was_never_timed_meets_nothing(tune):
    def untimed(point, values):
        if point["policy"] != "busy":
            del values[LATENCY]

    assert winner(tune(untimed).findings.results)["policy"] == "busy"


def test_a_cost_that_the_lab_cannot_read_is_refused(tune):
    with pytest.raises(pollbench.LabError, match="cannot measure package_watts"):
        tune(minimise="watts")


def test_policies_holds_auto_to_a_metronome_tuned_for_each_budget(quick, tmp_path):
    result = pollbench.run(modelled(Policies), out=tmp_path / "r", rate="100kpps", repeats=2)
    tight, middle, loose = result.findings.results
    assert tight["best_other"].partition(",")[0] not in ("metronome", "interrupt")
    assert middle["best_other"].startswith("metronome")
    assert 20 / 140 <= middle["best_other_cores"] <= 20 / 128
    assert 20 / 540 <= loose["best_other_cores"] <= 20 / 500
    assert loose["extra_cores"] == pytest.approx(20 / 530 + 0.02 - loose["best_other_cores"])
    assert "met its budget at 3 of 3" in result.findings.summary[0]


def test_tune_exits_1_and_shows_the_closest_when_nothing_meets(cli, quick, tmp_path):
    words = ["--latency", "1us", "--percentile", "99.999", "--out", tmp_path / "r"]
    done = cli("tune", *words, status=1, policy="metronome", search_steps=1, **quick)
    assert "Nothing meets" in done.stdout
    assert "Closest: policy=" in done.stdout


def test_tune_prints_settings_that_save_cpu(cli, quick, tmp_path):
    words = ["--latency", "500ms", "--loss", "100%", "--out", tmp_path / "r"]
    done = cli("tune", *words, policy="metronome", vacation="1ms", **quick)
    assert "policy=metronome vacation=1ms threads=1" in done.stdout
    assert "against busy polling" in done.stdout


@pytest.mark.parametrize(
    ("words", "said"),
    [([], "no objective for latency"), (["--latency", "1ms", "--rate", "max"], "never waits")],
)
def test_tune_refuses_bad_input(cli, words, said):
    assert said in cli("tune", *words, status=2).stderr


def test_policies_runs_the_real_ones_on_a_link_with_interrupts(cli, quick, tmp_path):
    settings = quick | {"policy": "interrupt,backoff,auto", "latency_budget": "300us"}
    result = pollbench.run(Policies, out=tmp_path / "r", max_sleep="300us", **settings)
    trials = {trial.point["policy"]: trial for trial in result.records if trial.valid}
    for trial in trials.values():
        assert trial.point["link"] == "vhost"
        assert trial.values["received"] == trial.values["sent"] > 0
    assert trials["interrupt"].values["dut_wakeups"] > 0
    (row,) = result.findings.results
    modes = [row[f"dut_{mode}_share"] for mode in ("interrupt", "sleep", "spin")]
    assert sum(modes) == pytest.approx(1)
    assert 0 < row["limit_cores"] < 1
    cli("report", tmp_path / "r")
    drawn = (tmp_path / f"r/figures/cpu-latency-{row['rate']}.csv").read_text()
    assert all(name in drawn for name in ("Least possible", "interrupt", "backoff", "auto"))
