"""The cost per packet on one core, against testpmd and l3fwd on the same looped frames.

A shared machine changes speed by a third from one second to the next, and the programs differ by
a few percent. So they are compared in slices, as `versus` compares its arms.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pollbench
from benchmarks import Figure
from pollbench.analysis.statistics.points import Repeats, select, trial_points
from pollbench.analysis.views import Row
from pollbench.scenarios.sweep import Sweep
from pollbench.testbed.lab import Lab
from pollbench.testbed.trials.plan import Plan

# Each round starts the programs anew, since where their memory lands is worth a percent or two.
IN_SLICES: dict[str, Any] = {"repeats": 10, "duration": "300ms", "warmup": "30ms", "slice": "10ms"}
# The flows go to 198.19.0.1 to 198.19.1.0. Sixteen routes can cut one /16 into 31 ranges at most,
# which makes the longest search; each has its own next hop.
_TABLES = {
    "two": ["198.19.0.0/24 0", "198.19.1.0/24 0 02:00:00:00:00:01"],
    "hosts": [
        "0.0.0.0/0 0",
        *(f"198.19.0.{16 * host}/32 0 02:00:00:00:00:{host:02x}" for host in range(1, 16)),
    ],
    "split": ["0.0.0.0/0 0", *(f"198.19.0.{16 * n}/30 {n % 2}" for n in range(1, 16))],
}
_MAC, _L3FWD = "testpmd mac", "l3fwd"
_ROUTER, _BIG = "`l3`, 16 routes", "`l3`, 128,000 routes"
_TWO, _HOSTS, _SPLIT = "`l3`, two /24 routes", "`l3`, 15 host routes", "`l3`, 16 routes to both"
_IPV6 = "`l3`, IPv6 (78 B)"
_DUTS: dict[str, Row] = {
    _MAC: {"dut": "testpmd", "testpmd_mode": "mac"},
    "testpmd io": {"dut": "testpmd", "testpmd_mode": "io"},
    _L3FWD: {"dut": "l3fwd"},
    "`l2`": {"nf": "l2"},
    _ROUTER: {"routes": 16},
    "`l3` under `auto`": {"routes": 16, "policy": "auto"},
    _TWO: {"routes_file": "two"},
    _HOSTS: {"routes_file": "hosts"},
    _SPLIT: {"routes_file": "split"},
    _BIG: {"routes": 128_000},
    _IPV6: {"routes": 16, "ip": 6, "size": 78},
}
# By traffic: the settings, and each ratio with the least that it is to be.
_RUNS: dict[str, tuple[Row, list[tuple[str, str, float]]]] = {
    "256 flows": (
        {},
        [
            ("`l2`", _MAC, 1.0),
            ("`l2`", "testpmd io", 0.95),
            *((router, _MAC, 0.9) for router in (_ROUTER, _TWO, _HOSTS)),
            (_HOSTS, _L3FWD, 1.0),
            (_IPV6, _ROUTER, 1 / 1.5),
            ("`l3` under `auto`", _ROUTER, 0.97),
        ],
    ),
    "random destinations": (
        {"destinations": "random"},
        [(_ROUTER, _MAC, 0.9), (_BIG, _MAC, 0.75), (_ROUTER, _L3FWD, 1.0), (_BIG, _L3FWD, 1.0)],
    ),
    "two ports": ({"ports": 2}, [(_ROUTER, _MAC, 0.9), (_SPLIT, _MAC, 0.9), (_SPLIT, _L3FWD, 1.0)]),
}


def _compare(folder: Path, arms: Mapping[str, Row], settings: Row) -> dict[str, Repeats]:
    class Replay(Sweep):
        """The forwarder and DPDK's programs on looped frames."""

        name = "replay"
        defaults = {"link": "replay"}

        def plan(self, lab: Lab, given: Mapping[str, object]) -> Plan:
            plan = super().plan(lab, given)
            points = tuple(plan.points[0].replace(**keys) for keys in arms.values())
            return replace(plan, points=points)

    points = trial_points(pollbench.run(Replay, out=folder, **IN_SLICES, **settings))  # type: ignore[arg-type]
    return {
        name: select(points, **{"policy": "busy", "ip": 4, **keys})[0]
        for name, keys in arms.items()
    }


def _keys(folder: Path, name: str) -> Row:
    if not (table := _DUTS[name].get("routes_file")):
        return _DUTS[name]
    path = folder.resolve() / f"{table}.txt"
    path.write_text("\n".join(_TABLES[str(table)]) + "\n")
    return {"routes_file": str(path)}


def measure(folder: Path) -> Iterator[Figure]:
    for traffic, (settings, targets) in _RUNS.items():
        arms = {name: _keys(folder, name) for pair in targets for name in pair[:2]}
        points = _compare(folder / traffic.replace(" ", "-"), arms, settings)
        for ours, peer, least in targets:
            ratio, rate = points[ours].ratio(points[peer], "rx_pps"), points[ours].figure("rx_pps")
            assert ratio and rate
            assert not any(points[ours].samples("loss_ratio")), f"{ours} dropped frames"
            yield Figure(
                f"{ours} over {peer}, {traffic}",
                f"{ratio.mean:.3f} ({ratio.low:.3f} to {ratio.high:.3f}, n={ratio.n}), "
                f"at {rate.value / 1e6:.1f} Mpps",
                f"at least {least:.3g}",
                ratio.mean >= least,
            )
