"""The scenario on the local lab, with the experiments that measure in their own way."""

from types import SimpleNamespace

import pytest

import pollbench
from pollbench.scenarios.framework.experiment import prepare
from pollbench.scenarios.framework.scale import Scale
from pollbench.scenarios.papers.metronome.sharing import SharedCores
from pollbench.testbed.trials.bench import Checked
from tests.metronome.made_up import LAB


def test_profile_paper_does_without_the_papers_sleep_where_busy_polling_is_planned_apart():
    class NoModule:
        rig = SimpleNamespace(lab=LAB)

        def check(self, points):
            if any(point["sleep"] == "hr_sleep" for point in points):
                raise pollbench.LabError("no module", "Load it.")
            return Checked()

    found, swept = prepare(SharedCores(), LAB, Scale("paper"), {}, NoModule()), []
    found.experiment.run(SimpleNamespace(plan=found.plan, sweep=swept.extend))
    assert {point["sleep"] for point in swept} == {None, "nanosleep-precise"}


def test_a_short_run_measures_and_judges(quick, tmp_path):
    result = pollbench.run(
        "metronome",
        out=tmp_path,
        experiment=["vacation-distribution", "ramp", "flow-monitor"],
        # It needs no calibration, and the keys below make it short.
        profile="paper",
        threads=2,
        governor=None,
        **quick | {"duration": "600ms"},
    )
    trials = {
        (trial.point["experiment"], trial.point["policy"]): trial
        for trial in result.records
        if trial.valid
    }
    assert 0 < trials["vacation-distribution", "metronome"].values["model_distance_share"] < 1
    assert trials["flow-monitor", "metronome"].values["miscounted_frames"] == 0

    ramp = trials["ramp", "metronome"]
    steps = result.details(ramp.index).series["ramp"]
    assert sum(steps["offered_pps"]) / 30 == pytest.approx(ramp.values["offered_pps"], rel=0.3)
    for column in ("rho", "short_sleep_us", "cpu_cores"):
        assert any(steps[column])

    claims = {claim.figure: claim for claim in result.findings.claims}
    assert len(claims) == 11
    assert "frames miscounted: 0" in claims["flow-monitor"].reason
    # One repeat gives no interval, and an experiment that did not run gives nothing.
    assert claims["flow-monitor"].verdict == claims["ring-loss"].verdict == "inconclusive"
