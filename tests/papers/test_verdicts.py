"""The rule that turns intervals into verdicts."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from pollbench.analysis.compare.claims import changed_verdicts
from pollbench.analysis.findings.claims import PaperClaim, Precondition, above, below, judge, within
from pollbench.analysis.findings.evidence import LOOKS, Evidence, LackingError, NoDataError
from pollbench.analysis.statistics.stats import Estimate, t_factor
from pollbench.analysis.store.records import Findings, Readings
from tests.analysis.made_up import grid, write_run

MET, CONTRADICTED, OPEN = (
    (lambda _, low=low: above("gain", Estimate(low + 1, low, low + 2, 5), 0)) for low in (1, -3, -1)
)


def lacks(_):
    raise LackingError("no RAPL")


def judged(*checks, **more):
    evidence = Evidence(SimpleNamespace(records=[]))
    return judge(PaperClaim(says="", published="", rule="", checks=checks, **more), evidence)


@pytest.mark.parametrize(
    ("checks", "verdict", "reason"),
    [
        ((MET, MET), "holds", "Every measured condition is met."),
        ((MET, OPEN), "inconclusive", "Not settled: gain (claimed above 0), where"),
        ((OPEN, CONTRADICTED, MET), "fails", "Contradicted: gain (claimed above 0)."),
        ((MET, lacks), "holds", "Measured in part only: no RAPL."),
        ((lacks, MET), "not-measurable", "no RAPL. Related: gain: 2 (1 to 3, n = 5)."),
        ((lambda _: [], MET), "inconclusive", "no trial bears on it"),
    ],
)
def test_conditions_combine(checks, verdict, reason):
    claim = judged(*checks)
    assert claim.verdict == verdict and reason in claim.reason
    assert (claim.measured_value is None) == (verdict == "not-measurable")


def test_a_related_figure_is_quoted_and_decides_nothing():
    claim = judged(MET, context=(CONTRADICTED,))
    assert claim.verdict == "holds" and "Related: gain: -2" in claim.reason


@pytest.mark.parametrize("checks", [(MET,), (MET, CONTRADICTED)])
def test_an_unmet_precondition_means_no_verdict_whichever_part_it_spoils(checks):
    met, unmet = (Precondition("it is fair", lambda _, why=why: why) for why in (None, "starved"))
    assert judged(*checks, preconditions=[met]).verdict in ("holds", "fails")
    claim = judged(*checks, preconditions=[met, unmet])
    assert (claim.verdict, claim.measured_value, claim.parts) == ("not-measurable", None, None)
    assert "would not be fair: starved. Related: gain" in claim.reason
    unknown = judged(*checks, preconditions=[Precondition("it is fair", lacks)])
    assert unknown.verdict == "inconclusive" and "not known that it is fair" in unknown.reason


def test_a_claim_holds_outright_only_if_whole_and_of_the_published_size():
    def slower(low):
        return lambda _: above("delay", Estimate(low + 5, low, low + 10, 5), 1, published=2)

    alike = above("delay", Estimate(2.5, 2.2, 2.8, 5), 1, published=2)
    assert judged(MET, lambda _: alike).standing == "holds"
    assert judged(MET, slower(3)).standing == "direction only"
    assert judged(MET, lacks).standing == "holds in part"
    claim = judged(MET, slower(90), lacks)
    assert (claim.standing, claim.size_verdict) == ("direction only, in part", "fails")
    assert claim.reason.startswith("Only the direction holds.")
    assert judged(MET, CONTRADICTED).standing == "fails in part"
    assert "delay is 48 times the published" in claim.reason
    assert claim.parts.splitlines() == [
        "holds: gain, claimed above 0",
        "direction only: delay, claimed above 1",
        "not-measurable: no RAPL",
    ]


@pytest.mark.parametrize(
    ("side", "ratio", "published", "said"),
    [
        (below, 0.75, 0.73, "Every measured condition is met"),
        (below, 0.99, 0.73, "the effect in it is 0.037 times the published"),
        (below, 0.55, 0.9644, "the effect in it is 13 times the published"),
        (above, 1.02, (1.4, 3.1), "the effect in it is 0.05 times the published"),
        (above, 1.2, (1.4, 3.1), "the effect in it may be over twice or under half"),
        (above, 2, (1.4, 3.1), "Every measured condition is met"),
    ],
)
def test_a_ratio_is_of_the_published_size_only_if_its_effect_is(side, ratio, published, said):
    found = side("it", Estimate(ratio, ratio - 0.005, ratio + 0.005, 5), 1, "%", published)
    claim = judged(lambda _: found)
    assert said in claim.reason and (claim.standing == "holds") == said.startswith("Every")


def test_further_repeats_of_one_side_do_not_move_a_comparison(tmp_path):
    points = grid(experiment=["a"], rate=["1Mpps"])
    result = write_run(tmp_path, points, lambda *_: Readings({"cpu_cores": 0.5}), repeats=9)
    result.records = [
        replace(t, values={"cpu_cores": 1}) if t.repeat >= 3 else t
        for t in result.records
        if t.repeat < 3 or t.point["policy"] == "busy"
    ]
    evidence = Evidence(result)
    ours, busy = (evidence.point("a", policy=name) for name in ("metronome", "busy"))
    assert evidence.ratio(ours, busy, "cpu_cores").mean == 1
    assert evidence.difference(ours, busy, "cpu_cores").mean == 0


def test_two_runs_agree_only_on_what_they_judged():
    def run(*checks):
        return [replace(judged(check), claim=str(n)) for n, check in enumerate(checks)]

    def far(_):
        return above("gain", Estimate(90, 80, 99, 5), 0, published=2)

    lines, overturned = changed_verdicts(run(MET, MET, lacks, OPEN), run(far, OPEN, lacks, OPEN))
    assert not overturned
    assert lines == [
        "  holds, now direction only: 0",
        "  holds, now inconclusive: 1",
        "1 of 2 verdicts agree in direction. Without a verdict in either run: 2.",
    ]


def test_direction_is_kept_apart_from_size():
    claim = judged(lambda _: below("CPU", Estimate(0.2, 0.1, 0.3, 4), 1, "%", published=0.6))
    assert (claim.verdict, claim.size) == ("holds", "1 below the published")
    assert claim.measured_value == "CPU: 20 % (10 to 30, n = 4), below the published 60 %"


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (0.99, 1.01, "holds"),
        (0.5, 1.5, "inconclusive"),
        (None, None, "inconclusive"),
        (2, 3, "fails"),
    ],
)
def test_no_change_takes_a_narrow_interval(low, high, verdict):
    assert within("", Estimate(low or 1, low, high, 3), 0.95, 1.05).verdict == verdict


@pytest.mark.parametrize(
    ("mean", "low", "high", "verdict"),
    [
        (1.2, 1.01, 1.4, "holds"),
        (1.0, 0.95, 1.05, "fails"),
        (1.02, 1.01, 1.03, "fails"),
        (1.08, 1.01, 1.15, "inconclusive"),
        (1.2, 0.9, 1.5, "inconclusive"),
    ],
)
def test_an_effect_too_small_to_matter_is_none(mean, low, high, verdict):
    assert above("", Estimate(mean, low, high, 9), 1, negligible=1.1).verdict == verdict
    mirrored = Estimate(-mean, -high, -low, 9)
    assert below("", mirrored, -1, negligible=-1.1).verdict == verdict


def test_parts_share_the_chance_of_failing_a_claim_by_noise():
    def barely(evidence):
        # Just beyond what one comparison needs.
        half = 0.95 * t_factor(9, evidence.confidence) / t_factor(9, 1 - 0.05 / LOOKS)
        return above("gain", Estimate(-1, -1 - half, -1 + half, 10), 0)

    assert judged(barely).verdict == "fails"
    assert judged(barely, MET, MET).verdict == "inconclusive"


def test_an_open_part_says_what_the_lab_resolves_and_how_long_a_verdict_takes(tmp_path):
    points = grid(experiment=["a"], rate=["1Mpps"])
    result = write_run(tmp_path, points, repeats=10)
    result.records = [
        replace(t, started_at=f"2026-01-01T00:{t.index:02d}:00Z") for t in result.records
    ]

    def check(evidence):
        evidence.use(*evidence.points("a"))
        return above("gain", Estimate(1, -9, 11, 10), 0, "µs")

    claim = PaperClaim(says="", published="", rule="", checks=(check,))
    # An interval a tenth as wide takes about 80 times the repeats, each of two minutes.
    assert "resolves ±10 µs, and a verdict would take about 900 repeats, or 30 hours" in (
        judge(claim, Evidence(result)).reason
    )


def test_figures_of_a_disturbed_host_decide_nothing(tmp_path):
    def measure(point, rng):
        values = {"cpu_cores": rng.gauss(1 if point["policy"] == "busy" else 0.2, 0.001)}
        return Readings(values | {"other_cpu_cores": 0.5 * (point["policy"] == "busy")})

    def check(evidence):
        ours, busy = (evidence.point("a", policy=name) for name in ("metronome", "busy"))
        return below("CPU", evidence.ratio(ours, busy, "cpu_cores"), 1)

    result = write_run(tmp_path, grid(experiment=["a"], rate=["1Mpps"]), measure)
    claim = judge(PaperClaim(says="", published="", rule="", checks=(check,)), Evidence(result))
    assert claim.verdict == "inconclusive" and "not be fair: other programs took" in claim.reason


def test_evidence_tells_a_lack_from_a_gap_and_uses_no_unfit_trial(tmp_path):
    def measure(point, rng):
        values = {"rx_pps": rng.gauss(9, 0.1), "emulated": point["experiment"] == "guest"}
        values["limited_by"] = "generator" if point["policy"] == "busy" else "dut"
        invalid = ["noise"] * (point["policy"] == "auto")
        return Readings(values, absent={"system_watts": "no BMC"}, invalid=invalid)

    skipped = {"experiment": "a", "status": "skipped", "policy": "interrupt", "reason": "no IRQ"}
    points = grid(experiment=["a", "guest"], policy=["busy", "metronome", "auto"], rate=["max"])
    result = write_run(tmp_path, points, measure, findings=lambda _: Findings(results=[skipped]))
    evidence = Evidence(result)
    busy, metronome = (evidence.point("a", policy=policy) for policy in ("busy", "metronome"))
    for ask, error, text in (
        (lambda: evidence.point("a", policy="interrupt"), LackingError, "no IRQ"),
        (lambda: evidence.point("a", policy="backoff"), NoDataError, "backoff"),
        (lambda: evidence.point("a", policy="auto"), NoDataError, "no valid"),
        (lambda: evidence.points("guest"), LackingError, "emulated"),
        (lambda: evidence.mean(busy, "system_watts"), LackingError, "no BMC"),
        (lambda: evidence.ratio(busy, busy, "rx_pps"), LackingError, "generator"),
    ):
        with pytest.raises(error, match=text):
            ask()
    # Busy polling may be any amount faster than the generator let it show.
    assert below("", evidence.ratio(busy, metronome, "rx_pps"), 2).verdict == "inconclusive"
    assert above("", evidence.ratio(busy, metronome, "rx_pps"), 0.5).verdict == "holds"
