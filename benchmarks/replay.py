"""The cost per packet on one core, against testpmd on the same looped frames.

A shared machine changes speed by a third from one second to the next, and the programs differ by
a few percent. So they are compared while they run on one CPU together, which interleaves them
every few milliseconds, by the packets that each forwards in a second of its own CPU time.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import pollbench
from benchmarks import Figure
from pollbench.analysis.columns import describe
from pollbench.analysis.points import select, trial_points
from pollbench.analysis.records import Readings
from pollbench.analysis.stats import paired_ratio
from pollbench.analysis.views import Row
from pollbench.scenarios.base import Scenario
from pollbench.testbed import verdict
from pollbench.testbed.bench import Bench, Meters
from pollbench.testbed.lab import Lab, local_lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.plan import Plan
from pollbench.testbed.rig import new_owner, open_rig

ALONE: dict[str, Any] = {"repeats": 10, "duration": "200ms", "warmup": "30ms"}
# Each round starts the programs anew, since where their memory lands is worth a percent or two.
ROUNDS, ROUND_S = 12, 2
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


class Replay(Scenario):
    """The forwarder and testpmd on looped frames."""

    defaults = {"link": "replay"}

    def plan(self, lab: Lab, given: Mapping[str, object]) -> Plan:
        plan = super().plan(lab, given)
        return replace(
            plan, points=tuple(plan.points[0].replace(**keys) for keys in _DUTS.values())
        )


def _alone(folder: Path) -> Iterator[Figure]:
    points = trial_points(pollbench.run(Replay, out=folder, **ALONE))
    for name, keys in _DUTS.items():
        point = select(points, **{"destinations": "flows", "policy": "busy", **keys})[0]
        rate = point.estimate("rx_pps")
        assert rate and not any(point.samples("loss_ratio")), f"{name} dropped frames"
        column = describe("rx_pps").fitted([rate.mean])
        pool = ", slowed by a page per buffer" * (point.rows[0].get("dut_pool_packed") is False)
        yield Figure(name + pool, f"{column.cell(rate)} {column.unit}, n={rate.n}")


def _packets_per_cpu_s(readings: Readings) -> float:
    verdict.judge_replay(readings)
    rate_pps, cores = readings.number("rx_pps"), readings.number("cpu_cores")
    assert rate_pps and cores and readings.number("loss_ratio") == 0, readings
    return rate_pps / cores


def _one_round(lab: Lab, points: Sequence[Point]) -> list[float]:
    owner = new_owner()
    with ExitStack() as stack:
        duts = []
        for point in points:
            rig = stack.enter_context(open_rig(lab, owner=owner))
            duts.append(stack.enter_context(closing(Bench(rig))).set_up(point).dut)
        assert len({tuple(dut.cpus) for dut in duts}) == 1
        meters = Meters(duts)
        meters.mark()
        time.sleep(ROUND_S)
        meters.stop()
        return [_packets_per_cpu_s(dut.read()) for dut in duts]


def _together() -> Iterator[Figure]:
    lab = local_lab()
    points = dict(zip(_DUTS, Replay().plan(lab, {}).points, strict=True))
    names = list(dict.fromkeys(name for target in _TARGETS for name in target[:2]))
    rounds = []
    for seed in range(ROUNDS):
        order = Random(seed).sample(names, len(names))
        rates = _one_round(lab, [points[name] for name in order])
        rounds.append(dict(zip(order, rates, strict=True)))
    for ours, peer, least in _TARGETS:
        ratio = paired_ratio((rates[ours], rates[peer]) for rates in rounds)
        assert ratio
        yield Figure(
            f"{ours} over {peer}, in packets per second of CPU time on a core that they share",
            f"{ratio.mean:.3f} ({ratio.low:.3f} to {ratio.high:.3f}, n={ratio.n})",
            f"at least {least}",
            ratio.mean >= least,
        )


def measure(folder: Path) -> Iterator[Figure]:
    yield from _alone(folder / "replay")
    yield from _together()
