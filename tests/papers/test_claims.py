"""Each claim on Tx batching, pools and kernel polling, on made-up trials of the real plans."""

import functools
import random

import pytest

from pollbench.analysis.findings.claims import judge
from pollbench.analysis.findings.evidence import Evidence
from pollbench.analysis.report import write_report
from pollbench.analysis.store.records import Findings, Readings
from pollbench.scenarios.framework.experiment import prepare
from pollbench.scenarios.framework.scale import Scale
from pollbench.scenarios.framework.zero_loss import ZeroLoss
from pollbench.scenarios.papers.kernel_polling import KernelPolling
from pollbench.scenarios.papers.mempool import Mempool
from pollbench.scenarios.papers.tx_batching import TxBatching
from pollbench.testbed.lab import Lab, Node
from tests.analysis.made_up import write_run

LAB = Lab("local", Node("dut", (1, 2)), Node("generator", (0,)))
REPEATS = 3
# Watts when idle, watts under load, worst round trip and throughput.
KERNEL = {
    "napi": (170, 180, 4000, 1e5),
    "kbp": (181, 190, 100, 2e5),
    "ee-kbp": (170, 187, 180, 1.95e5),
    "ee-kbp-frequency": (170, 184, 400, 1.95e5),
}


def as_published(point):
    if name := point.get("configuration"):
        idle, loaded, worst, pps = KERNEL.get(name, (195, 200, 500, 1.5e5))
        watts = idle if point["rate"] == "0" else loaded
        values = {"system_watts": watts, "latency_max_us": worst, "throughput_pps": pps}
        return values | {"cpu_cores": 1 if "busy" in name else 0.1}
    if point["pipeline"]:
        share = 0.05 if point["mempool"] == "stack" else 1
        values = {"memory_bytes_per_s": 2e9 * share, "dut_footprint_bytes": 5e7 * share}
        return values | {"rx_pps": 5e5, "throughput_pps": 5e5, "package_watts": 90}
    tx, rx = (
        size if isinstance(size, int) else 64 for size in (point["tx_batch"], point["rx_burst"])
    )
    latency_us = (10 + tx + 100 / rx) * (1 if isinstance(point["tx_batch"], int) else 0.5)
    return {"rx_pps": 1e7 / (1 + 4 / tx + 4 / rx), "latency_mean_us": latency_us} | {
        "rate_pps": 1e5,
        "batcher_decisions": 2,
        "dut_rx_packets": 1e5 * min(rx, 8),
        "dut_polls": 2e5,
        "dut_empty_polls": 1e5,
    }


@functools.cache
def planned(study):
    """The points of the trials, and those of the searches."""
    swept, searched = [], []
    for name, kind in study.experiments().items():
        points = prepare(kind(), LAB, Scale("quick"), {}).plan.points
        (searched if issubclass(kind, ZeroLoss) else swept).extend(
            {"experiment": name, **point, "link": "cable"} for point in points
        )
    return swept, searched


def made_up(folder, study, where=None, column=None, factor=1, only=None):
    """As published, but that `column` is `factor` times as large `where` the keys match."""

    def values(point, rng):
        found = {name: value * rng.gauss(1, 3e-4) for name, value in as_published(point).items()}
        if where and where.items() <= point.items():
            found[column] *= factor
        return found

    swept, searched = planned(study)
    rng = random.Random(1)
    rows = [{**p, "repeat": n, **values(p, rng)} for p in searched for n in range(REPEATS)]
    points = [p for p in swept + searched if only is None or p["experiment"] in only]
    return write_run(
        folder,
        points,
        lambda point, rng: Readings(values(point, rng)),
        REPEATS,
        findings=lambda _: Findings(results=rows),
        lab_kind="remote",
    )


@pytest.mark.parametrize("study", [TxBatching, Mempool, KernelPolling])
def test_every_claim_holds_on_the_published_figures_and_has_its_figure(study, tmp_path):
    result = made_up(tmp_path, study)
    findings = study().conclude(result)
    assert {claim.verdict for claim in findings.claims} == {"holds"}
    # The long windows are left to profile=paper.
    assert {c.figure for c in findings.claims if "in part" in c.reason} <= {"batch-window"}
    shown = {claim.figure for claim in findings.claims}
    findings.views[:] = [view for view in findings.views if view.name in shown]
    result.findings = findings
    write_report([result])
    assert {path.stem for path in (tmp_path / "figures").glob("*.png")} == shown


def kernel(configuration, **keys):
    return {"configuration": configuration, **keys}


@pytest.mark.parametrize(
    ("study", "number", "where", "column", "factor", "contradicted"),
    [
        (TxBatching, 0, {"tx_batch": 4}, "rx_pps", 3, "throughput, Tx"),
        (TxBatching, 0, {"rx_burst": 4}, "latency_mean_us", 0.5, "latency, Rx"),
        (TxBatching, 1, {"batch_window": "1ms"}, "rx_pps", 0.9, "throughput kept at 1ms"),
        (TxBatching, 2, {"tx_batch": "adaptive", "ports": 1}, "latency_mean_us", 3, "one port"),
        (TxBatching, 2, {"tx_batch": "adaptive", "ports": 4}, "latency_mean_us", 3, "four ports"),
        (TxBatching, 2, {"rx_burst": "adaptive"}, "latency_mean_us", 0.7, "Rx alone"),
        (Mempool, 0, {"mempool": "stack"}, "memory_bytes_per_s", 30, "bandwidth"),
        (Mempool, 1, {"mempool": "stack"}, "throughput_pps", 0.9, "zero-loss throughput"),
        (Mempool, 1, {"mempool": "stack"}, "package_watts", 0.9, "power"),
        (KernelPolling, 0, kernel("kbp"), "system_watts", 0.9, "KBP over NAPI"),
        (KernelPolling, 0, kernel("ee-kbp"), "system_watts", 1.06, "EE-KBP over NAPI"),
        (KernelPolling, 0, kernel("ee-kbp-no-cstates"), "system_watts", 0.8, "C-states"),
        (KernelPolling, 1, kernel("ee-kbp"), "system_watts", 1.1, "saved by ee-kbp ("),
        (KernelPolling, 1, kernel("ee-kbp-frequency"), "system_watts", 1.1, "ee-kbp-frequency"),
        (KernelPolling, 2, kernel("napi"), "latency_max_us", 0.01, "NAPI over EE-KBP"),
        (KernelPolling, 2, kernel("napi"), "latency_max_us", 0.1, "worst of NAPI ("),
        (KernelPolling, 2, kernel("ee-kbp"), "latency_max_us", 10, "ee-kbp over kbp"),
        (KernelPolling, 2, kernel("ee-kbp-frequency"), "latency_max_us", 5, "ee-kbp-frequency"),
        (KernelPolling, 3, kernel("napi"), "throughput_pps", 3, "over napi"),
        (KernelPolling, 3, kernel("kbp"), "throughput_pps", 2, "over kbp"),
    ],
)
def test_each_condition_can_fail(study, number, where, column, factor, contradicted, tmp_path):
    result = made_up(tmp_path, study, where, column, factor)
    claim = judge(study.papers[0].claims[number], Evidence(result))
    assert claim.verdict == "fails" and contradicted in claim.reason


@pytest.mark.parametrize(
    ("number", "where", "column", "factor", "why"),
    [
        (0, {"rx_burst": 64}, "dut_rx_packets", 0.5, "4.00 packets with a burst of 64"),
        (1, {"batch_window": "100ms"}, "batcher_decisions", 0, "no window of 100ms ended"),
    ],
)
def test_settings_that_behave_alike_get_no_verdict(number, where, column, factor, why, tmp_path):
    result = made_up(tmp_path, TxBatching, where, column, factor)
    claim = judge(TxBatching.papers[0].claims[number], Evidence(result))
    assert claim.verdict == "not-measurable" and why in claim.reason


def test_the_rx_burst_is_not_judged_on_even_traffic(tmp_path):
    where = {"experiment": "batch-latency", "rx_burst": 4}
    result = made_up(tmp_path, TxBatching, where, "latency_mean_us", 0.5)
    claim = judge(TxBatching.papers[0].claims[0], Evidence(result))
    assert claim.verdict == "holds" and "Related: latency, Rx 64 over 4, under even" in claim.reason


@pytest.mark.parametrize(("factor", "standing"), [(0.6, "holds"), (2, "direction only")])
def test_less_than_a_published_bound_is_as_published(factor, standing, tmp_path):
    result = made_up(tmp_path, KernelPolling, kernel("ee-kbp"), "latency_max_us", factor)
    claim = judge(KernelPolling.papers[0].claims[2], Evidence(result))
    assert f"{standing}: worst of ee-kbp over kbp" in claim.parts


def test_kernel_paths_are_not_judged_on_veth(tmp_path):
    result = made_up(tmp_path, KernelPolling)
    for trial in result.records:
        trial.point["link"] = "veth"
    for claim in KernelPolling.papers[0].claims:
        assert "not be fair: veth has no interrupt" in judge(claim, Evidence(result)).reason


def test_top_throughput_stands_in_only_where_the_lab_cannot_search(tmp_path):
    result = made_up(tmp_path, Mempool, {"mempool": "stack"}, "rx_pps", 0.5, only=["pools"])
    claim = Mempool.papers[0].claims[1]
    result.findings = Findings()
    assert judge(claim, Evidence(result)).verdict == "inconclusive"
    skipped = {"experiment": "pool-zero-loss", "status": "skipped", "reason": "two CPUs"}
    result.findings = Findings(results=[skipped])
    assert "Contradicted: top throughput" in judge(claim, Evidence(result)).reason


def test_compare_sees_both_the_sweeps_and_the_searches_of_a_study(tmp_path, cli):
    made_up(tmp_path / "base", Mempool)
    for column in ("package_watts", "throughput_pps"):
        factor = 2 if column == "package_watts" else 0.5
        made_up(tmp_path / column, Mempool, {"mempool": "stack"}, column, factor)
        found = cli("compare", tmp_path / "base", tmp_path / column, status=1).stdout
        # Four points of the sweep have the stack pool, and one search.
        assert " 5 regressed" in found
