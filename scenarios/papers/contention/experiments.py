"""The experiments of Dobrescu et al., on link=replay, where every core can run a flow."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pollbench.analysis.errors import InputError
from pollbench.analysis.store.records import Findings, Readings
from pollbench.scenarios.framework.experiment import Experiment, Keys
from pollbench.scenarios.framework.scale import Scale
from pollbench.scenarios.papers.contention import keys, mixes, trials
from pollbench.scenarios.papers.contention.findings import FINDINGS
from pollbench.scenarios.papers.contention.mixes import PAPER_WORKLOADS, REFERENCE, SYN_MAX
from pollbench.scenarios.papers.contention.seating import seat, sockets_of
from pollbench.testbed import eal
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.trials.bench import Bench, Checked
from pollbench.testbed.trials.plan import RESTART_S, Plan, read_settings

if TYPE_CHECKING:
    from pollbench.analysis.result import Result

_PAPER_SOCKET_CORES = 6
_PAPER_MIX = ("MON", "MON", "VPN", "VPN", "FW", "RE")
_CAVEAT = (
    "Flows loop 65,536 frames from memory, where the paper's come from NICs: the monitor sees "
    "that many flows rather than 100,000, and all content repeats."
)
# The experiments set these themselves, or their arithmetic depends on them.
_FIXED = {"link": "replay", "policy": "busy", "dut": "dataplane"}
DERIVED_KEYS = ("nf", "queues", "chain_cpus", "state_node", "throttle_pps", "pipeline", "role")

# A trial's `role` and `mix`.
Entry = tuple[str, str]


class Flows(Experiment):
    """Runs flows side by side. A subclass says which."""

    parameters = keys.PARAMS
    independent_keys = ()
    defaults = {
        "routes": 128_000,
        "destinations": "random",
        "flows": 65_536,
        "monitor_capacity": 100_000,
        "redundancy": "50%",
        # Long enough for RE and VPN to have a payload to work on.
        "size": 256,
    }

    def settings(self, lab: Lab, scale: Scale) -> Keys:
        return scale.pick(
            {"duration": "2s", "warmup": "500ms", "repeats": 5, "ramp_steps": 7},
            {"duration": "50ms", "warmup": "30ms", "repeats": 3, "retries": 1},
        )

    def entries(self, base: Point, cores: int) -> Sequence[Entry]:
        raise NotImplementedError

    def plan(self, lab: Lab, given: Mapping[str, object]) -> Plan:
        if named := [key for key in DERIVED_KEYS if key in given]:
            raise InputError(f"{named[0]} follows from the mix", "Set `mix` or `workloads`.")
        # The user's choice of these is meant for the experiments of other papers.
        given = {**given, **_FIXED, "generator": "pollbench"}
        settings = read_settings(self.keys_for(given), {**self.defaults, **given})
        if swept := [k for k, v in settings.items() if v[1:] and k not in ("mix", "resource")]:
            raise InputError(f"{swept[0]}: profiles hold for one value", "Give it one.")
        points: list[Point] = []
        for base in super().plan(lab, given).points:
            for role, mix in self.entries(base, len(eal.dut_cores(lab, base))):
                chosen = {"role": role, "mix": mix, "resource": base["resource"]}
                points += super().plan(lab, {**given, **chosen, "nf": keys.chains_of(mix)}).points
        points = list(dict.fromkeys(points))
        varying = {k: list(dict.fromkeys(p[k] for p in points)) for k in ("role", "mix")}
        return Plan({**settings, **varying}, tuple(points))

    def estimate_s(self, plan: Plan) -> Sequence[float]:
        def phases(point: Point) -> int:
            return point.integer("ramp_steps" if point["role"] == "ramp" else "queues") + 1

        return plan.repeats * [
            RESTART_S + 2 * phases(p) * (p.seconds("warmup") + p.seconds("duration"))
            for p in plan.points
        ]

    def check(self, bench: Bench, plan: Plan) -> Checked:
        sockets = sockets_of(bench.rig, plan.points[0])
        checked = bench.check([seat(sockets, point).applied_to(point) for point in plan.points])
        return replace(checked, caveats=[*checked.caveats, _CAVEAT])

    def measure(self, bench: Bench, point: Point, seed: int) -> Readings:
        return trials.measure_flows(bench, point, seed)

    def conclude(self, result: "Result") -> Findings:
        return FINDINGS[self.name](result)


def _workloads(point: Point) -> list[str]:
    named = point["workloads"] or "/".join(PAPER_WORKLOADS)
    return list(dict.fromkeys(mixes.flows_of(mixes.parse_mix(str(named)))))


class Prediction(Flows):
    """Profiles of the workloads, and their predictions against every pair and a larger mix."""

    name = "prediction"

    def entries(self, base: Point, cores: int) -> Sequence[Entry]:
        if base["resource"] != "both":
            raise InputError("resource: predictions are for flows on one socket", "Leave it unset.")
        names = _workloads(base)
        if min(cores - 1, base.integer("competitors")) > 1:
            pairs = list(itertools.product(names, repeat=2))
        else:
            pairs = list(itertools.combinations_with_replacement(names, 2))
        return [
            *(("ramp", f"{name}/{SYN_MAX}") for name in (*names, REFERENCE)),
            *(("rating", f"{REFERENCE}/{name}") for name in names),
            *(("pair", "/".join(pair)) for pair in pairs),
            *([("mix", base.text("mix"))] if base["mix"] else []),
        ]


class MixedWorkload(Flows):
    """The paper's mix of two MON, two VPN, one FW and one RE flow on a socket."""

    name = "mixed-workload"

    def entries(self, base: Point, cores: int) -> Sequence[Entry]:
        if cores < len(_PAPER_MIX):
            raise InputError(f"the mix of six flows needs six cores, and the DUT has {cores}", "")
        return [("mix", mixes.mix_text((_PAPER_MIX,)))]


class Resources(Flows):
    """The synthetic ramp where competitors share only the cache, or only the memory controller."""

    name = "shared-resources"
    defaults = {**Flows.defaults, "resource": ["cache", "memory"]}

    def entries(self, base: Point, cores: int) -> Sequence[Entry]:
        return [("ramp", f"{name}/{SYN_MAX}") for name in _workloads(base)]


class Throttling(Flows):
    """A competitor that turns harsher than its profile, free and held to its profiled rate."""

    name = "throttling"

    def settings(self, lab: Lab, scale: Scale) -> Keys:
        # A throttle may make up 5 ms after a stall, which must be little beside a window.
        return {**super().settings(lab, scale), "duration": scale.pick("2s", "150ms")}

    def entries(self, base: Point, cores: int) -> Sequence[Entry]:
        return [("pair", f"MON/{SYN_MAX}")]

    def estimate_s(self, plan: Plan) -> Sequence[float]:
        return [2 * seconds for seconds in super().estimate_s(plan)]

    def measure(self, bench: Bench, point: Point, seed: int) -> Readings:
        return trials.measure_throttling(bench, point, seed)


class Placements(Flows):
    """Every way to fill two sockets with as many MON as FW flows."""

    name = "placements"

    def entries(self, base: Point, cores: int) -> Sequence[Entry]:
        each = min(cores // 2, _PAPER_SOCKET_CORES, base.integer("competitors") + 1)
        if each < 2:
            raise InputError(
                f"placements need two sockets with two cores each, and the DUT has {cores} cores",
                "",
            )
        dealt = mixes.placements(each * ["MON", "FW"], 2, each)
        return [("mix", mixes.mix_text(mix)) for mix in dealt]
