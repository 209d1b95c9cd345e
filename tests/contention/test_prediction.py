"""Profiles and predictions against a made-up machine's truth, and `pollbench predict`."""

import random
import statistics

import pytest

from pollbench import InputError, LabError
from pollbench.analysis.statistics.stats import mean_interval
from pollbench.scenarios.papers.contention import mixes
from pollbench.scenarios.papers.contention.keys import FlowList
from pollbench.scenarios.papers.contention.model import Predictor, jackknife
from pollbench.scenarios.papers.contention.observed import Case
from pollbench.scenarios.papers.contention.seating import Socket, group_cpus, seat
from tests.analysis.made_up import cpu_only, grid, write_run
from tests.contention.simulated import Machine, planned, saturating, study

THREE = {"workloads": "MON/FW/RE"}


@pytest.fixture(scope="module")
def profiled(tmp_path_factory):
    return study(tmp_path_factory.mktemp("profiles"), Machine(perf=False), "prediction", **THREE)


def test_counters_and_equivalent_rates_both_find_the_truth(tmp_path, profiled):
    counted = study(tmp_path, Machine(), "prediction", **THREE)
    for result, label in ((counted, "from perf counters"), (profiled, "equivalent synthetic")):
        predictor = Predictor(result.records)
        assert predictor.profiles.rates["RE"] == pytest.approx(20e6, rel=0.1)
        drop = predictor.drop([Case("MON", ("FW", "RE"))])
        assert drop.mean == pytest.approx(0.3 * saturating(23e6), abs=0.005)
        assert drop.low < drop.mean < drop.high
        assert label in result.findings.sections["prediction"][1]


def test_predictions_owe_nothing_to_the_pairs_that_test_them(profiled):
    case = [Case("MON", ("RE", "RE"))]
    others = [trial for trial in profiled.records if trial.point["role"] != "pair"]
    assert len(others) < len(profiled.records)
    assert Predictor(others).drop(case) == Predictor(profiled.records).drop(case)


def test_the_jackknife_of_a_mean_is_its_t_interval():
    values = [random.Random(n).random() for n in range(6)]
    parts = [statistics.fmean(values[:n] + values[n + 1 :]) for n in range(6)]
    found = jackknife(statistics.fmean(values), parts)
    assert found.high == pytest.approx(mean_interval(values).high)


def test_a_flow_that_lost_its_core_spoils_the_trial():
    experiment, plan = planned("throttling", 6, ())
    readings = experiment.measure(Machine(cpu_share=0.6), plan.points[0], 1)
    assert "only 60% of its core" in readings.invalid[0]


def test_predict_ranks_placements_and_marks_what_is_off_the_ramp(cli, profiled):
    out = cli("predict", profiled.folder, "3xmon/3xFW", "--sockets", 2).stdout
    ranked = [line.split()[1] for line in out.splitlines() if line.split()[:1] in (["1"], ["2"])]
    assert ranked == ["2xFW/MON//FW/2xMON", "3xFW//3xMON"]
    assert "equivalent synthetic read rate" in out
    assert "≥" in cli("predict", profiled.folder, "MON/5xRE").stdout.split("±")[0]


def test_predict_refuses_what_it_has_no_profile_of(cli, profiled, tmp_path):
    assert "no profile of VPN" in cli("predict", profiled.folder, "MON/VPN", status=2).stderr
    other = write_run(tmp_path, grid(rate=["1Mpps"]), cpu_only, repeats=1)
    assert "has no profiles" in cli("predict", other.folder, "MON/RE", status=2).stderr


@pytest.mark.parametrize("text", ["", "MON/", "MON///RE", "0xMON", "17xMON", "MOM", "2x"])
def test_bad_mixes(text):
    with pytest.raises(InputError):
        FlowList().parse(text)


def test_mixes_have_one_spelling_and_each_placement_comes_once():
    assert FlowList().parse("mon/ MON/L3+Firewall//re") == "2xMON/l3+firewall//RE"
    assert len(mixes.placements(6 * ["MON", "FW"], 2, 6)) == 4
    assert len(mixes.placements(list("ABCDEF"), 3, 2)) == 15
    assert len(mixes.placements(list("ABC"), 2, 3)) == 4


def test_cpus_are_grouped_by_their_widest_cache_and_the_other_node_comes_second():
    caches = dict(enumerate(["0", "0,6", "0-1,6-7", "2-3,8-9", "4-5,10-11"]))
    nodes = {"node0": "0-3,6-9", "node1": "4-5,10-11"}
    found = group_cpus([0, 1, 2, 3, 4, 5], caches, nodes)
    assert found == [Socket((0, 1), 0), Socket((4, 5), 1), Socket((2, 3), 0)]


def test_competitors_share_only_the_resource_that_is_asked_for():
    sockets = [Socket((1, 2, 3), 0), Socket((5, 6, 7), 1)]
    _, plan = planned("shared-resources", 6, (("workloads", "MON"),))
    cache, memory = (seat(sockets, point).applied_to(point) for point in plan.points)
    assert (cache["chain_cpus"], cache["state_node"]) == ("1/2/3", "0/1/1")
    assert (memory["chain_cpus"], memory["state_node"]) == ("1/5/6", "0/0/0")
    with pytest.raises(LabError, match="no second socket"):
        seat(sockets[:1], plan.points[0])
