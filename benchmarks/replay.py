"""The cost per packet on one core, against testpmd on the same looped frames."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pollbench
from benchmarks import Figure
from pollbench.analysis.columns import describe
from pollbench.analysis.contrast import Contrast
from pollbench.analysis.points import select, trial_points
from pollbench.analysis.stats import paired_ratio
from pollbench.analysis.views import Row
from pollbench.scenarios.base import Scenario
from pollbench.testbed.lab import Lab
from pollbench.testbed.plan import Plan

# Many short trials: a shared machine changes speed from one second to the next.
SETTINGS: dict[str, Any] = {"repeats": 40, "duration": "150ms", "warmup": "30ms"}
_DUTS: dict[str, Row] = {
    "`l2`": {"nf": "l2"},
    "`l3`, 16 routes": {"nf": "l3", "routes": 16},
    "`l3`, 128,000 routes, random destinations": {"routes": 128_000, "destinations": "random"},
    "testpmd io": {"dut": "testpmd", "testpmd_mode": "io"},
    "testpmd mac": {"dut": "testpmd", "testpmd_mode": "mac"},
    # Random destinations take so many frames that the driver itself misses the cache.
    "testpmd mac, random destinations": {"dut": "testpmd", "destinations": "random"},
}
_TARGETS = (
    ("`l2`", "testpmd mac", 1.0),
    ("`l2`", "testpmd io", 0.95),
    ("`l3`, 16 routes", "testpmd mac", 1.0),
    ("`l3`, 128,000 routes, random destinations", "testpmd mac, random destinations", None),
)


class Replay(Scenario):
    """The forwarder and testpmd on looped frames."""

    defaults = {"link": "replay"}

    def plan(self, lab: Lab, given: Mapping[str, object]) -> Plan:
        plan = super().plan(lab, given)
        return replace(
            plan, points=tuple(plan.points[0].replace(**keys) for keys in _DUTS.values())
        )


def measure(folder: Path) -> Iterator[Figure]:
    result = pollbench.run(Replay, out=folder / "replay", **SETTINGS)
    points = {
        name: select(trial_points(result), **{"destinations": "flows", **keys})[0]
        for name, keys in _DUTS.items()
    }
    for name, point in points.items():
        rate = point.estimate("rx_pps")
        assert rate and not any(point.samples("loss_ratio")), f"{name} dropped frames"
        column = describe("rx_pps").fitted([rate.mean])
        pool = ", slowed by a page per buffer" * (point.rows[0].get("dut_pool_packed") is False)
        yield Figure(name + pool, f"{column.cell(rate)} {column.unit}, n={rate.n}")
    for ours, peer, least in _TARGETS:
        ratio = paired_ratio(points[ours].pairs(points[peer], "rx_pps"))
        assert ratio
        measured = Contrast(points[ours], points[peer], "rx_pps", ratio).percent()
        figure = Figure(f"{ours} over {peer}", measured)
        if least:
            figure = replace(figure, target=f"at least {least:.0%}", met=ratio.mean >= least)
        yield figure
