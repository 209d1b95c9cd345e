"""The cost per packet on one core, against testpmd on the same looped frames.

A shared machine changes speed by a third from one second to the next, and the programs differ by
a few percent. So they are compared in slices, as `versus` compares its arms.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pollbench
from benchmarks import Figure
from pollbench.analysis.columns import describe
from pollbench.analysis.statistics.points import Repeats, select, trial_points
from pollbench.analysis.views import Row
from pollbench.scenarios.sweep import Sweep
from pollbench.testbed.lab import Lab
from pollbench.testbed.trials.plan import Plan

ALONE: dict[str, Any] = {"repeats": 10, "duration": "200ms", "warmup": "30ms"}
# Each round starts the programs anew, since where their memory lands is worth a percent or two.
IN_SLICES: dict[str, Any] = {"repeats": 12, "duration": "400ms", "warmup": "30ms", "slice": "10ms"}
_DUTS: dict[str, Row] = {
    "`l2`": {"nf": "l2"},
    "`l3`, 16 routes": {"nf": "l3", "routes": 16},
    "`l3` under `auto`": {"nf": "l3", "routes": 16, "policy": "auto"},
    "testpmd io": {"dut": "testpmd", "testpmd_mode": "io"},
    "testpmd mac": {"dut": "testpmd", "testpmd_mode": "mac"},
    "`l3`, 128,000 routes, random destinations": {"routes": 128_000, "destinations": "random"},
    # Random destinations take so many frames that the driver itself misses the cache.
    "testpmd mac, random destinations": {"dut": "testpmd", "destinations": "random"},
}
_TARGETS = (
    ("`l2`", "testpmd mac", 1.0),
    ("`l2`", "testpmd io", 0.95),
    ("`l3`, 16 routes", "testpmd mac", 1.0),
    ("`l3` under `auto`", "`l3`, 16 routes", 0.97),
)


class Replay(Sweep):
    """The forwarder and testpmd on looped frames."""

    name = "replay"
    defaults = {"link": "replay"}

    def plan(self, lab: Lab, given: Mapping[str, object]) -> Plan:
        plan = super().plan(lab, given)
        return replace(
            plan, points=tuple(plan.points[0].replace(**keys) for keys in _DUTS.values())
        )


def _point(points: Sequence[Repeats], name: str) -> Repeats:
    return select(points, **{"destinations": "flows", "policy": "busy", **_DUTS[name]})[0]


def _alone(folder: Path) -> Iterator[Figure]:
    points = trial_points(pollbench.run(Replay, out=folder, **ALONE))
    for name in _DUTS:
        point = _point(points, name)
        rate = point.estimate("rx_pps")
        assert rate and not any(point.samples("loss_ratio")), f"{name} dropped frames"
        column = describe("rx_pps").fitted([rate.mean])
        pool = ", slowed by a page per buffer" * (point.rows[0].get("dut_pool_packed") is False)
        yield Figure(name + pool, f"{column.cell(rate)} {column.unit}, n={rate.n}")


def _together(folder: Path) -> Iterator[Figure]:
    points = trial_points(pollbench.run(Replay, out=folder, **IN_SLICES))
    for ours, peer, least in _TARGETS:
        ratio = _point(points, ours).ratio(_point(points, peer), "rx_pps")
        assert ratio
        yield Figure(
            f"{ours} over {peer}, in slices",
            f"{ratio.mean:.3f} ({ratio.low:.3f} to {ratio.high:.3f}, n={ratio.n})",
            f"at least {least}",
            ratio.mean >= least,
        )


def measure(folder: Path) -> Iterator[Figure]:
    yield from _alone(folder / "replay")
    yield from _together(folder / "slices")
