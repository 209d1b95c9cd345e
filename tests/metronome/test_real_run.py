"""The scenario on the local lab, with the experiments that measure in their own way."""

import pytest

import pollbench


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
