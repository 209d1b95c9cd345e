"""Other people's programs under `exec`, and our copies of their rules beside the originals.

POLLBENCH_STATIC_PROGRAMS names a folder with a testpmd and an l2fwd that have DPDK linked in
statically. No distribution ships those.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import pollbench
from benchmarks import Figure
from benchmarks._estimates import text
from pollbench.analysis.statistics import points as stored

_STATIC = {
    "testpmd": "{eal} -- --forward-mode=mac --total-num-mbufs=65536 --no-mlockall",
    "l2fwd": "{eal} -- -p 1 -T 0 --no-mac-updating",
}
_TIMING = {"duration": "600ms", "repeats": 5}
_OWN_SLEEPS = ["50us", "120us", "250us", "1ms"]


def _sweep(folder: Path, order: Sequence[str], **settings: Any) -> list[stored.Repeats]:
    result = pollbench.run("sweep", out=folder, **_TIMING | settings)
    return stored.in_order(stored.trial_points(result), order)


def _value(point: stored.Repeats, column: str) -> float:
    figure = point.figure(column)
    assert figure
    return figure.value


def _saving(name: str, busy: stored.Repeats, auto: stored.Repeats) -> Figure:
    ratio, loss = auto.ratio(busy, "cpu_cores"), _value(auto, "loss_ratio")
    assert ratio
    return Figure(
        f"{name} under exec, budget 300us: share of its usual CPU",
        f"{text(ratio)}, loss {loss:.3%}, median {_value(auto, 'latency_p50_us'):.0f} µs",
        "≤ 0.25, loss < 0.1 %",
        ratio.mean <= 0.25 and loss < 0.001,
    )


def _savings(folder: Path) -> Iterator[Figure]:
    paced: dict[str, Any] = {"link": "memif", "policy": ["busy", "auto"], "latency_budget": "300us"}
    points = _sweep(folder / "shared", ["policy"], dut="testpmd", rate="1Mpps", **paced)
    yield _saving("testpmd at 1 Mpps", *points)
    programs = os.environ.get("POLLBENCH_STATIC_PROGRAMS")
    for name, words in _STATIC.items():
        if not programs:
            yield Figure(f"static {name}", "not measured: POLLBENCH_STATIC_PROGRAMS is unset")
            continue
        command: dict[str, Any] = {"dut": "command", "dut_command": f"{programs}/{name} {words}"}
        points = _sweep(folder / name, ["policy"], rate="100kpps", **command, **paced)
        yield _saving(f"static {name} at 100 kpps", *points)


def _open_vswitch(folder: Path) -> Iterator[Figure]:
    """Its own sleep's CPU at auto's p99 is read off the line through its settings, in logs."""
    loads = {"rate": ["10kpps", "100kpps"], "pattern": ["poisson", "bursts"]}
    points = _sweep(
        folder,
        list(loads),
        dut="ovs",
        link="virtio",
        ovs_max_sleep=["0s", *_OWN_SLEEPS],
        policy="auto",
        latency_budget="300us",
        latency_percentile=99,
        peak_rate="2Mpps",
        **loads,
    )
    totals = [0.0, 0.0]
    for auto in (point for point in points if point.parameters["policy"]):
        own = [p for p in points if not p.parameters["policy"] and p.agrees(auto, loads)]
        p99_us, cores = _value(auto, "latency_p99_us"), _value(auto, "cpu_cores")
        front = sorted((_value(p, "latency_p99_us"), _value(p, "cpu_cores")) for p in own)
        # A setting that is both slower and dearer than another is on no front.
        costs = np.minimum.accumulate([cost for _, cost in front])
        theirs = float(np.exp(np.interp(np.log(p99_us), np.log(front)[:, 0], np.log(costs))))
        totals = [totals[0] + cores, totals[1] + theirs]
        loss = _value(auto, "loss_ratio")
        yield Figure(
            f"Open vSwitch under exec at {auto.label(loads)}",
            f"{cores:.3f} cores at a p99 of {p99_us:.0f} µs, against {theirs:.3f}; loss {loss:.3%}",
            "less than its own sleep, no loss",
            cores < theirs and not loss,
        )
    ratio = totals[0] / totals[1]
    yield Figure("the same, over those loads", f"{ratio:.2f} of its own sleep's", "< 1", ratio < 1)


def _beside(ours: stored.Repeats, theirs: stored.Repeats) -> Figure:
    pairs = (
        f"{name} {_value(ours, column):.3g} against {_value(theirs, column):.3g}"
        for name, column in (
            ("cores", "cpu_cores"),
            ("median µs", "latency_p50_us"),
            ("context switches/s", "context_switches_per_s"),
        )
    )
    name = f"{ours.label(['policy', 'max_sleep', 'rate'])}, against the real one"
    return Figure(name, "; ".join(pairs))


def _originals(folder: Path) -> Iterator[Figure]:
    common: dict[str, Any] = {"link": "vhost", "repeats": 3, "pattern": "poisson"}
    points = _sweep(
        folder / "ovs",
        ["rate", "dut"],
        dut=["dataplane", "ovs"],
        policy="ovs-sleep",
        max_sleep="300us",
        ovs_max_sleep="300us",
        rate=["1kpps", "100kpps", "1Mpps"],
        **common,
    )
    points += _sweep(
        folder / "l3fwd-power",
        ["rate", "dut"],
        dut=["dataplane", "l3fwd-power"],
        policy="l3fwd-power",
        rate=["200pps", "2kpps", "100kpps"],
        ports=2,
        src_ip="1.1.1.0/24",
        dst_ip="2.1.1.0/24",
        nf="l2",
        **common,
    )
    yield from map(_beside, points[::2], points[1::2])


def measure(folder: Path) -> Iterator[Figure]:
    yield from _savings(folder)
    yield from _open_vswitch(folder / "ovs")
    yield from _originals(folder / "originals")
