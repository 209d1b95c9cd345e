"""Studies: skipping, scaling, stopping and resuming, with scripted measurements."""

import pytest

import pollbench
from pollbench.analysis.errors import InputError, LabError
from pollbench.analysis.findings.claims import PaperClaim, below
from pollbench.analysis.report import write_report
from pollbench.analysis.result import Result
from pollbench.analysis.store.records import Readings
from pollbench.scenarios.framework.base import Scenario
from pollbench.scenarios.framework.execution import UnmeasuredError, plan_campaign
from pollbench.scenarios.framework.experiment import Experiment
from pollbench.scenarios.framework.scale import Scale
from pollbench.scenarios.framework.study import Paper, Study
from pollbench.scenarios.papers import Papers
from pollbench.testbed.lab import Lab, Node
from pollbench.testbed.trials.bench import Checked

TWO_CPUS = Lab("local", Node("dut", (1,)), Node("generator", (0,)))


class Policies(Experiment):
    """Scripted."""

    name = "policies"
    defaults = {"policy": ["busy", "metronome", "backoff"], "repeats": 2}
    optional = ("policy",)

    def settings(self, lab, scale):
        return {"rate": scale.rate("14Mpps", 0.5)}

    def check(self, bench, plan):
        if plan.points[0]["policy"] == "backoff":
            raise LabError("no cpufreq", "Use another host.")
        return Checked(caveats=["Scripted."])


class Wide(Experiment):
    """Takes more than a virtual link has."""

    name = "wide"
    defaults = {"link": "memif", "queues": 2}


class Last(Experiment):
    """Scripted too."""

    name = "last"
    defaults = {"repeats": 1}


def takes_less_cpu(experiment, policy):
    def check(evidence):
        point, busy = (evidence.point(experiment, policy=name) for name in (policy, "busy"))
        return below("CPU", evidence.ratio(point, busy, "cpu_cores"), 1)

    return PaperClaim(says=policy, published="less", rule="Less CPU.", checks=(check,))


class Scripted(Study):
    claims = [("policies", "metronome"), ("policies", "backoff"), ("wide", "metronome")]
    papers = (Paper("A", "B.", (Policies, Wide, Last), [takes_less_cpu(*c) for c in claims]),)


@pytest.fixture
def lab(quick, monkeypatch):
    """Has the points that were measured in `calls`, and raises `errors[n]` at call n."""

    def measure(self, bench, point, seed):
        measure.calls.append(point)
        if error := measure.errors.pop(len(measure.calls), None):
            raise error
        return Readings({"rx_pps": 4e6, "cpu_cores": 1 if point["policy"] == "busy" else 0.2})

    measure.calls, measure.errors = [], {}
    monkeypatch.setattr(Scenario, "measure", measure)
    return measure


def test_a_study_scales_its_rates_and_skips_what_the_lab_lacks(lab, tmp_path, cli):
    result = pollbench.run(Scripted, out=tmp_path)
    counts = result.trials.groupby(["experiment", "rate"]).size().to_dict()
    assert counts == {("calibration", "max"): 3, ("policies", "2Mpps"): 4, ("last", "100kpps"): 1}
    assert any("forwards 4 Mpps" in sentence for sentence in result.findings.summary)
    held, lacking, too_wide = result.findings.claims
    assert [held.verdict, lacking.verdict, too_wide.verdict] == ["holds", *["not-measurable"] * 2]
    assert "no cpufreq" in lacking.reason and "feeds only one" in too_wide.reason
    caveats = {view.section: view.caveats for view in result.findings.views}
    assert (caveats["policies"], caveats["last"]) == (["Scripted."], [])
    assert Scripted().conclude(result).claims == result.findings.claims
    table = cli("export", tmp_path, "--table", "claims", "--format", "md").stdout
    assert "| metronome | less | CPU: 0.2 (alike in all, n = 2) | holds |" in table


def test_the_profile_paper_calibrates_nothing(lab, tmp_path):
    pollbench.run(Scripted, out=tmp_path, profile="paper", experiment="policies")
    assert {point["rate"] for point in lab.calls} == {"14Mpps"}


def test_a_resumed_study_keeps_its_calibration_and_repeats_nothing(lab, tmp_path):
    lab.errors[6] = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        pollbench.run(Scripted, out=tmp_path)
    assert "Summary: policies" in write_report([Result(tmp_path)]).read_text()
    with pytest.raises(InputError, match="the key repeats has changed"):
        pollbench.run(Scripted, out=tmp_path, resume=True, repeats=3)
    result = pollbench.run(Scripted, out=tmp_path, resume=True)
    assert (len(result.records), len(lab.calls)) == (8, 9)
    assert result.findings.claims[0].verdict == "holds"


def test_an_experiment_that_breaks_stops_no_other_and_is_an_error(lab, tmp_path):
    lab.errors[4] = LabError("the link broke", "Mend it.")
    with pytest.raises(UnmeasuredError, match="policies stopped: the link broke") as error:
        pollbench.run(Scripted, out=tmp_path)
    assert error.value.result.records[-1].point["experiment"] == "last"
    assert error.value.result.findings.claims[0].verdict == "inconclusive"


def test_what_the_user_asked_for_is_never_skipped(lab, tmp_path):
    with pytest.raises(LabError, match="no cpufreq"):
        pollbench.run(Scripted, out=tmp_path, policy="backoff")
    with pytest.raises(InputError, match=r"experiment policies: .* Rx interrupts"):
        pollbench.run(Scripted, out=tmp_path, policy="interrupt", link="memif")


@pytest.fixture
def noisy(quick, monkeypatch):
    """Metronome's saving is `saving` of a core, and its repeats swing by a tenth."""

    def measure(self, bench, point, seed):
        measure.calls.append(point["policy"])
        if error := measure.errors.pop(len(measure.calls), None):
            raise error
        own = 1 - measure.saving + 0.1 * (-1) ** seed
        return Readings({"rx_pps": 4e6, "cpu_cores": own if point["policy"] == "metronome" else 1})

    measure.calls, measure.errors = [], {}
    monkeypatch.setattr(Scenario, "measure", measure)
    return measure


def repeats_of(result):
    return result.trials.groupby(["experiment", "policy"]).size().to_dict()


@pytest.mark.parametrize(
    ("saving", "keys", "repeats", "verdict"),
    [
        (0.3, {}, 6, "holds"),
        (0.1, {}, 18, "holds"),
        (0, {}, 18, "inconclusive"),
        (0.3, {"extra_time": "0s"}, 2, "inconclusive"),
        (0.3, {"repeats": 2}, 2, "inconclusive"),
    ],
)
def test_only_open_claims_get_further_repeats(noisy, tmp_path, saving, keys, repeats, verdict):
    noisy.saving = saving
    result = pollbench.run(Scripted, out=tmp_path, **keys)
    counts = repeats_of(result)
    assert (counts["policies", "busy"], counts["policies", "metronome"]) == (repeats, repeats)
    assert counts["last", "busy"] == keys.get("repeats", 1)
    assert result.findings.claims[0].verdict == verdict


def test_a_study_resumed_among_its_further_repeats_ends_as_an_unbroken_one(noisy, tmp_path):
    noisy.saving, noisy.errors[20] = 0.1, KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        pollbench.run(Scripted, out=tmp_path)
    result = pollbench.run(Scripted, out=tmp_path, resume=True)
    assert repeats_of(result)["policies", "busy"] == 18
    assert len(noisy.calls) == len(result.records) + 1


@pytest.mark.parametrize(("cost_us", "vacation"), [(2, "10us"), (38, "80us")])
def test_sleep_times_grow_with_the_cost_of_a_sleep_and_never_shrink(cost_us, vacation):
    assert Scale("quick", lambda *_: [cost_us, 1]).time("10us") == vacation
    assert Scale("paper", lambda *_: [cost_us, 1]).time("10us") == "10us"


def test_the_capacity_of_a_socket_that_livelocks_is_its_peak():
    def livelocking(_, keys, columns):
        offered_pps = 960_000 if keys["rate"] == "max" else float(keys["rate"].removesuffix("pps"))
        return [min(offered_pps, max(0, 400_000 - offered_pps)), offered_pps][: len(columns)]

    assert Scale("quick", livelocking).capacity_pps(dut="socket") == 160_000
    with pytest.raises(pollbench.LabError, match="passed only 0 pps"):
        Scale("quick", livelocking).capacity_pps()


def test_the_papers_plan_on_two_cpus_and_quick_is_under_20_minutes():
    quick, paper = (plan_campaign(Papers(), [TWO_CPUS], {"profile": p}) for p in ("quick", "paper"))
    assert quick.estimate_s() < 20 * 60 < paper.estimate_s()
    trial = {"experiment": "pools", "mempool": "stack", "flows": 256}
    assert quick.plan.label(trial) == "pools mempool=stack"
    assert len(Papers.experiments()) == sum(len(paper.experiments) for paper in Papers.papers)
    assert [len(paper.claims) for paper in Papers.papers] == [11, 3, 2, 6, 4]
