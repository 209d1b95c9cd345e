"""Measures several points at once: all are up, and they take turns in short slices.

A host's speed changes within a second, so only turns much shorter than that see the same host.
"""

import random
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace

from pollbench.analysis.errors import InputError
from pollbench.analysis.store.records import Readings
from pollbench.testbed.hosts.connection import ConnectionLostError
from pollbench.testbed.hosts.process import Process, TrialError
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters import tuning
from pollbench.testbed.parameters.c_parts import CPart
from pollbench.testbed.parameters.kinds import Time
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.traffic import Traffic, traffic_of
from pollbench.testbed.trials.bench import Bench
from pollbench.testbed.trials.joining import join
from pollbench.testbed.trials.plan import Plan

PARAM = Param(
    "slice",
    Time("5ms", "1s"),
    None,
    "keep the points up together, and let them take turns of this length",
    "run",
)
# Each has its own programs and memory.
_MOST_AT_ONCE = 9
# Of a slice, before it: caches, and what a policy has learnt, recover from the pause.
_WARMUP_SHARE = 0.2
# A slice must span this many of a policy's waits, and carry this many frames.
_FEWEST_WAITS, _FEWEST_FRAMES = 20, 20
# So that a burst more or less is within 1 % of its load.
_FEWEST_BURSTS = 100


def default_slice(points: Sequence[Point]) -> str:
    """Live traffic has to start and to drain in each."""
    return "10ms" if all(point.has("link", Trait.NO_GENERATOR) for point in points) else "25ms"


def _groups(plan: Plan) -> list[list[Point]]:
    """Points that differ in a load that is swept for all of them are not compared."""
    loads = [key for key in ("rate", "size") if key in plan.swept and key not in plan.varied]
    groups: dict[object, list[Point]] = {}
    for point in plan.points:
        groups.setdefault(tuple(point[key] for key in loads), []).append(point)
    return list(groups.values())


def _repeats_within(point: Point, slice_s: float) -> bool:
    if point["pattern"] == "bursts":
        return (point.seconds("burst_on") + point.seconds("burst_off")) * _FEWEST_BURSTS <= slice_s
    return point["pattern"] in ("constant", "poisson")


def _obstacle_of(lab: Lab, point: Point, slice_s: float) -> str | None:
    live = not point.has("link", Trait.NO_GENERATOR)
    rate_pps = traffic_of(point, lab, seed=0).rate_pps
    knob = point.part("policy", CPart).wait_key if point["policy"] else None
    wait_s = point.seconds(knob) if knob and point[knob] else 0
    obstacles = {
        "the arms would need a pair of cables each": lab.cabled,
        f"on {point['link']}, the kernel does work that cannot be paused": point.has(
            "link", Trait.THROUGH_KERNEL
        ),
        f"generator={point['generator']} starts anew for each": not point.has(
            "generator", Trait.STAYS_UP
        ),
        "the host's settings apply to whole trials": any(
            point[p.key] is not None for p in tuning.PARAMS
        ),
        "a co-runner takes a whole trial": bool(point.parts("corunner")),
        "a probe takes a whole trial": bool(point.parts("probe")),
        f"pattern={point['pattern']} takes longer": not _repeats_within(point, slice_s),
        f"policy={point['policy']} learns over a longer time": live
        and point.has("policy", Trait.LEARNS),
        "the policy's waits are too long": live and wait_s * _FEWEST_WAITS > slice_s,
        "the adaptive batcher's window is too long": bool(point["batch_window"])
        and point.seconds("batch_window") > slice_s,
        "the rate is too low": rate_pps is not None and rate_pps * slice_s < _FEWEST_FRAMES,
    }
    return next((reason for reason, holds in obstacles.items() if holds), None)


def obstacle(lab: Lab, plan: Plan, slice_s: float) -> str | None:
    """Why slices do not suit the plan, if they do not."""
    if max(map(len, _groups(plan))) > _MOST_AT_ONCE:
        return f"more than {_MOST_AT_ONCE} DUTs would have to be up at once"
    return next(filter(None, (_obstacle_of(lab, point, slice_s) for point in plan.points)), None)


def validate(lab: Lab, plan: Plan) -> None:
    first = plan.points[0]
    if first.get("slice") and (reason := obstacle(lab, plan, first.seconds("slice"))):
        raise InputError(f"slice: slices do not suit this run: {reason}", "Leave `slice` out.")


@dataclass
class _Arm:
    bench: Bench
    point: Point
    slices: list[Readings] = field(default_factory=list)
    failure: TrialError | None = None
    paused: Process | None = None

    def take_turn(self, seed: int, *, first: bool) -> None:
        """The first turn starts the DUT and warms it up, and does not count."""
        slice_s = self.point.seconds("slice")

        def shorten(traffic: Traffic) -> Traffic:
            warmup_s = traffic.warmup_s if first else slice_s * _WARMUP_SHARE
            return replace(traffic, duration_s=slice_s, warmup_s=warmup_s)

        try:
            process = self.bench.set_up(self.point).dut.process
            process.send_signal(signal.SIGCONT)
            self.paused = None
            readings = self.bench.measure(self.point, seed, shorten)
            process.send_signal(signal.SIGSTOP)
            self.paused = process
        except TrialError as error:
            self.failure = error
            self.bench.close()
        else:
            self.slices += [] if first else [readings]

    def close(self) -> None:
        """A DUT may have work to finish, such as writing out its flows."""
        with closing(self.bench), suppress(ConnectionLostError):
            if self.paused:
                self.paused.send_signal(signal.SIGCONT)

    def outcome(self) -> Readings | TrialError:
        if self.failure:
            return self.failure
        readings = join(self.slices)
        readings.values["dut_started_at"] = self.bench.dut_started_at
        return readings


class _Slicer:
    """Asked for one point, it measures that point's whole group and keeps the other trials."""

    def __init__(self, plan: Plan, benches: Sequence[Bench]) -> None:
        self._groups, self._benches = _groups(plan), benches
        self._kept: dict[tuple[Point, int], Readings | TrialError] = {}
        self._shuffler = random.Random(plan.points[0].integer("seed"))

    def _measure_group(self, points: Sequence[Point], seed: int) -> None:
        # No arm is to have the same agent, or the same place in the order of starts, throughout.
        order = self._shuffler.sample(points, len(points))
        arms = [_Arm(bench, point) for bench, point in zip(self._benches, order, strict=False)]
        turns = max(
            round(max(p.seconds("duration") for p in points) / order[0].seconds("slice")), 1
        )
        with ExitStack() as stack:
            for arm in arms:
                stack.callback(arm.close)
            for turn in range(1 + turns):
                for arm in self._shuffler.sample(arms, len(arms)):
                    if not arm.failure:
                        arm.take_turn(seed * (1 + turns) + turn, first=turn == 0)
            self._kept |= {(arm.point, seed): arm.outcome() for arm in arms}

    def measure(self, bench: Bench, point: Point, seed: int) -> Readings:
        if (point, seed) not in self._kept:
            bench.close()
            self._measure_group(next(group for group in self._groups if point in group), seed)
        outcome = self._kept.pop((point, seed))
        if isinstance(outcome, TrialError):
            raise outcome
        return outcome


@contextmanager
def in_slices(bench: Bench, plan: Plan) -> Iterator[Callable[[Bench, Point, int], Readings] | None]:
    """How to measure the plan's points; None unless it has the key `slice`."""
    if not plan.points[0].get("slice"):
        yield None
        return
    assert bench.rig.another
    with ExitStack() as stack:
        rigs = [stack.enter_context(bench.rig.another()) for _ in max(_groups(plan), key=len)]
        # The host's instruments need a longer window than a slice.
        benches = [stack.enter_context(closing(Bench(rig, probes=()))) for rig in rigs]
        yield _Slicer(plan, benches).measure
