"""Other people's programs under `exec`, and our copies of their rules beside the originals.

POLLBENCH_STATIC_PROGRAMS names a folder with a testpmd and an l2fwd that have DPDK linked in
statically. No distribution ships those.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pollbench
from benchmarks import Figure
from benchmarks._estimates import text
from pollbench.analysis.statistics import points as stored
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.trials.runner import Run

_STATIC = {
    "testpmd": "{eal} -- --forward-mode=mac --total-num-mbufs=65536 --no-mlockall",
    "l2fwd": "{eal} -- -p 1 -T 0 --no-mac-updating",
}
_TIMING = {"duration": "600ms", "repeats": 5}
_OWN_SLEEPS = ["50us", "300us"]


def _sweep(
    folder: Path, order: Sequence[str], keep: Callable[[Point], bool] = bool, **settings: Any
) -> list[stored.Repeats]:
    class Some(pollbench.Scenario):
        def run(self, run: Run) -> None:
            run.sweep([point for point in run.plan.points if keep(point)])

    result = pollbench.run(Some, out=folder, **_TIMING | settings)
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
    """A pilot finds its own sleep's p99. That is auto's budget in the run that counts."""
    ovs: dict[str, Any] = {"dut": "ovs", "link": "virtio", "pattern": "poisson"}
    for rate in ("10kpps", "100kpps"):
        pilots = _sweep(
            folder / rate, ["ovs_max_sleep"], ovs_max_sleep=_OWN_SLEEPS, rate=rate, repeats=3, **ovs
        )
        for sleep, pilot in zip(_OWN_SLEEPS, pilots, strict=True):
            budget = f"{min(pilot.samples('latency_p99_us')):.0f}us"
            auto, own = _sweep(
                folder / f"{rate}-{sleep}",
                ["ovs_max_sleep"],
                ovs_max_sleep=["0s", sleep],
                policy="auto",
                latency_budget=budget,
                latency_percentile=99,
                peak_rate="1Mpps",
                rate=rate,
                **ovs,
            )
            ratio, loss = auto.ratio(own, "cpu_cores"), _value(auto, "loss_ratio")
            ours, theirs = (_value(point, "latency_p99_us") for point in (auto, own))
            assert ratio
            yield Figure(
                f"Open vSwitch under exec at {rate}: CPU over that of its own {sleep} sleep",
                f"{text(ratio)} of {_value(own, 'cpu_cores'):.3f} cores; p99 {ours:.0f} against "
                f"{theirs:.0f} µs (budget {budget}), loss {loss:.3%}",
                "< 1 at no higher p99, no loss",
                ratio.mean < 1 and ours <= theirs and not loss,
            )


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
        lambda point: (point["dut"] == "dataplane") != (point["policy"] == "busy"),
        dut=["dataplane", "l3fwd-power"],
        policy=["busy", "l3fwd-power"],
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
    yield from _open_vswitch(folder)
    yield from _originals(folder / "originals")
