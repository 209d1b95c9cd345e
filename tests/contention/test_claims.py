"""Each claim on a made-up machine where it is true, and on one where it is false."""

import pytest

from tests.contention.simulated import WORKLOADS, Machine, study

TWO = {"workloads": "MON/RE"}
SENSITIVE_FIREWALL = WORKLOADS | {"FW": (1e6, 3, 0.4)}
GENTLE_RE = WORKLOADS | {"RE": (1e6, 1, 0.1)}
SMALL = {"sockets": 1, "cores": 2}


def steepening(references_per_s):
    return (references_per_s / 55e6) ** 3


@pytest.mark.parametrize(
    ("figure", "experiments", "given", "machine", "verdict"),
    [
        ("drop-pairs", "prediction", {}, SMALL, "holds"),
        ("drop-pairs", "prediction", {}, SMALL | {"workloads": SENSITIVE_FIREWALL}, "fails"),
        ("drop-pairs", "prediction", {}, SMALL | {"workloads": GENTLE_RE}, "fails"),
        ("drop-ramp-cache", "shared-resources", TWO, {"memory_weight": 0.2}, "holds"),
        ("drop-ramp-cache", "shared-resources", TWO, {"memory_weight": 1.5}, "fails"),
        ("drop-ramp-both", "prediction", TWO, {}, "holds"),
        ("drop-ramp-both", "prediction", TWO, {"shape": steepening}, "fails"),
        ("drop-ramp-both", "prediction", TWO, {"spite": {"RE": 0.2}}, "fails"),
        ("predicted-drop", "prediction mixed-workload", {}, {"sockets": 1, "cores": 6}, "holds"),
        ("predicted-drop", "prediction", TWO, {"spite": {"RE": 0.2}}, "fails"),
        ("throttled-competitor", "throttling", {}, {}, "holds"),
        ("throttled-competitor", "throttling", {}, {"perf": False}, "holds"),
        ("throttled-competitor", "throttling", {}, {"obeys_throttle": False}, "fails"),
        ("drop-placements", "placements", {}, {"cache_weight": 0.3}, "holds"),
        ("drop-placements", "placements", {}, {"cache_weight": 2}, "fails"),
    ],
)
def test_verdict(tmp_path, figure, experiments, given, machine, verdict):
    result = study(tmp_path, Machine(**machine), *experiments.split(), **given)
    (claim,) = (claim for claim in result.findings.claims if claim.figure == figure)
    assert claim.verdict == verdict, (claim.reason, claim.measured_value)
    assert figure in [view.name for view in result.findings.views]


@pytest.mark.parametrize(
    "machine",
    [{"cache_weight": 0}, {"cache_weight": 0, "perf": False}, {"noise": 0.25, "perf": False}],
)
def test_an_effect_that_cannot_be_seen_is_no_success(tmp_path, machine):
    findings = study(tmp_path, Machine(**SMALL, **machine), "prediction", **TWO).findings
    claims = {claim.figure: claim for claim in findings.claims}
    assert claims["predicted-drop"].verdict == claims["drop-pairs"].verdict == "inconclusive"
    assert "noise or cache hides the effect" in claims["predicted-drop"].reason
    assert "noise or cache hides the effect" in " ".join(findings.sections["prediction"])


@pytest.mark.parametrize(
    ("figure", "experiment", "given"),
    [("drop-ramp-cache", "shared-resources", TWO), ("drop-placements", "placements", {})],
)
def test_two_sockets_without_contention_get_no_verdict(tmp_path, figure, experiment, given):
    result = study(tmp_path, Machine(cache_weight=0, memory_weight=0), experiment, **given)
    (claim,) = (claim for claim in result.findings.claims if claim.figure == figure)
    assert claim.verdict == "not-measurable" and "would not be fair" in claim.reason
