"""The trials. Each starts one forwarder and pauses its chains in turn, so that a flow alone and
the same flow in company are measured moments apart, on the same pages of memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from pollbench.analysis.store.records import Readings
from pollbench.scenarios.papers.contention.mixes import SYNTHETIC_READS, flows_of, mix_text
from pollbench.scenarios.papers.contention.observed import READS, REFERENCES
from pollbench.scenarios.papers.contention.seating import Seating, seat, sockets_of
from pollbench.testbed.hosts.process import TrialError
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.trials.bench import Bench

_REPLY_DEADLINE_S = 5
_SLOWEST_PPS = 1000
# A synthetic flow as it behaves while it is profiled: it computes for long between its reads.
_GENTLE = f"synthetic:ops={128 * SYNTHETIC_READS}:reads={SYNTHETIC_READS}"
_FREE = 0

# For each flow: the packets per second that it is held to, _FREE, or None to pause it.
Limits = Sequence[int | None]


@dataclass(frozen=True)
class Phase:
    """The windows of a trial that had the same limits."""

    windows: Sequence[Readings]
    cpus: Sequence[int]

    def _total(self, column: str, per: str = "") -> float:
        return sum(
            (window.number(column) or 0) * ((window.number(per) or 0) if per else 1)
            for window in self.windows
        )

    def _cpu_s(self, flow: int) -> float:
        return self._total(f"dut_thread{flow}_cpu_cores", per="dut_elapsed_s")

    def cpu_share(self, flow: int) -> float:
        return self._cpu_s(flow) / self._total("dut_elapsed_s")

    def speed_pps(self, flow: int) -> float:
        """Per second of its own CPU time, so that time lost to other programs is no drop."""
        packets = self._total(f"dut_chain{flow}_packets")
        if not packets:
            raise TrialError(f"flow {flow} took no frames")
        return packets / self._cpu_s(flow)

    def pps(self, flow: int) -> float:
        return self._total(f"dut_chain{flow}_packets") / self._total("dut_elapsed_s")

    def rate(self, unit: str, flows: Sequence[int]) -> float | None:
        """What these flows do together in a second. READS is for synthetic flows."""
        if unit == READS:
            return SYNTHETIC_READS * sum(map(self.pps, flows))
        columns = [f"cpu{self.cpus[flow]}_{unit}" for flow in flows]
        if any(window.number(column) is None for window in self.windows for column in columns):
            return None
        return sum(map(self._total, columns)) / len(self.windows)


class Stage:
    """One forwarder with a flow on each of some CPUs."""

    def __init__(self, bench: Bench, point: Point, seating: Seating, seed: int) -> None:
        self._bench, self._seed, self._cpus = bench, seed, seating.cpus
        self._point = seating.applied_to(point)
        self.flows = range(len(seating.cpus))
        self.readings = Readings({"flows_run": mix_text(seating.mix)})
        self._why_uncounted = ""
        # Repeats are independent only if each has memory of its own.
        bench.close()

    def alone(self, flow: int) -> Limits:
        return [_FREE if other == flow else None for other in self.flows]

    def window(self, limits: Limits) -> Readings:
        process = self._bench.set_up(self._point).dut.process
        process.request("throttle", self._bench.rig.deadline_s(_REPLY_DEADLINE_S), pps=limits)
        window = self._bench.measure(self._point, self._seed)
        self.readings.invalid += [why for why in window.invalid if why not in self.readings.invalid]
        if dropped := window.number("dut_nf_drops"):
            raise TrialError(f"a workload dropped {dropped:.0f} frames, and so skipped its work")
        self._why_uncounted = window.absent.get(REFERENCES, "the CPU's counter was not read")
        return window

    def there_and_back(self, every: Sequence[Limits]) -> list[Phase]:
        """Each of these, then each again in reverse, which cancels a steady drift."""
        there = [self.window(limits) for limits in every]
        back = [self.window(limits) for limits in reversed(every)]
        phases = [Phase(pair, self._cpus) for pair in zip(there, reversed(back), strict=True)]
        least = min(
            phase.cpu_share(flow)
            for phase, limits in zip(phases, every, strict=True)
            for flow in self.flows
            if limits[flow] is not None
        )
        self.readings.values["least_cpu_share"] = least
        if least < self._point.ratio("least_cpu"):
            self.readings.invalid.append(
                f"a flow got only {least:.0%} of its core, because other programs ran there"
            )
        return phases

    def note_rates(self, prefix: str, phase: Phase, flows: Sequence[int], *units: str) -> None:
        for unit in units:
            self.readings.set(f"{prefix}_{unit}", phase.rate(unit, flows), self._why_uncounted)

    def note_alone(self, flow: int, alone: Phase) -> None:
        self.readings.values[f"flow{flow}_solo_pps"] = alone.speed_pps(flow)
        self.note_rates(f"flow{flow}_solo", alone, [flow], REFERENCES)


def _drop(flow: int, alone: Phase, together: Phase) -> float:
    return 1 - together.speed_pps(flow) / alone.speed_pps(flow)


def _held_to(pps: float) -> int:
    return max(_SLOWEST_PPS, round(pps))


def _ramp(stage: Stage, seating: Seating, steps: int) -> None:
    rivals = stage.flows[1:]
    free = [_FREE for _ in stage.flows]
    top = Phase([stage.window(free)], seating.cpus)
    ramp = [
        [_FREE, *(_held_to(top.pps(flow) / 2**halvings) for flow in rivals)]
        for halvings in range(steps - 1, 0, -1)
    ]
    alone, *phases = stage.there_and_back([stage.alone(0), *ramp, free])
    stage.note_alone(0, alone)
    for step, phase in enumerate(phases):
        stage.note_rates(f"step{step}", phase, rivals, READS, REFERENCES)
        stage.readings.values[f"step{step}_drop_share"] = _drop(0, alone, phase)


def _together(stage: Stage, measured: Sequence[int]) -> None:
    *solos, together = stage.there_and_back(
        [*map(stage.alone, measured), [_FREE] * len(stage.flows)]
    )
    drops = [_drop(flow, alone, together) for flow, alone in zip(measured, solos, strict=True)]
    for flow, alone, drop in zip(measured, solos, drops, strict=True):
        stage.note_alone(flow, alone)
        stage.note_rates(f"flow{flow}", together, [flow], REFERENCES)
        stage.readings.values |= {
            f"flow{flow}_pps": together.speed_pps(flow),
            f"flow{flow}_drop_share": drop,
        }
    stage.readings.values["mean_drop_share"] = fmean(drops)
    stage.note_rates("competing", together, stage.flows[1:], REFERENCES)


def measure_flows(bench: Bench, point: Point, seed: int) -> Readings:
    seating = seat(sockets_of(bench.rig, point), point)
    stage = Stage(bench, point, seating, seed)
    if point["role"] == "ramp":
        _ramp(stage, seating, point.integer("ramp_steps"))
    else:
        # Of two flows, each is the other's competitor, so one trial measures both.
        every = point["role"] == "mix" or (point["role"] == "pair" and len(stage.flows) == 2)
        _together(stage, stage.flows if every else [0])
    return stage.readings


def measure_throttling(bench: Bench, point: Point, seed: int) -> Readings:
    """Competitors are profiled while gentle, turn as harsh as they can, and are then throttled."""
    harsh = seat(sockets_of(bench.rig, point), point)
    target, *rivals = flows_of(harsh.mix)
    gentle = Seating(((target, *(_GENTLE for _ in rivals)),), harsh.cpus)
    profiling = Stage(bench, point, gentle, seed)
    others, free = profiling.flows[1:], [_FREE for _ in profiling.flows]
    before, profiled = profiling.there_and_back([profiling.alone(0), free])

    stage = Stage(bench, point, harsh, seed)
    held = [_FREE, *(_held_to(profiled.pps(flow)) for flow in others)]
    alone, unthrottled, throttled = stage.there_and_back([stage.alone(0), free, held])
    for name, phase, base in (
        ("profiled", profiled, before),
        ("unthrottled", unthrottled, alone),
        ("throttled", throttled, alone),
    ):
        stage.note_rates(name, phase, others, READS, REFERENCES)
        stage.readings.values[f"{name}_drop_share"] = _drop(0, base, phase)
    stage.readings.invalid += profiling.readings.invalid
    return stage.readings
