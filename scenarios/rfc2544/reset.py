"""Section 26.6: how long forwarding stops when the DUT is reset."""

import shlex
import time
from concurrent.futures import Future, ThreadPoolExecutor
from statistics import fmean
from typing import TYPE_CHECKING

from pollbench.analysis import units
from pollbench.analysis.store.records import Findings, Readings
from pollbench.scenarios.rfc2544 import profiles
from pollbench.scenarios.rfc2544.base import Test, fail, overhead_s, row_of
from pollbench.scenarios.rfc2544.tables import mean_of, phase_points, table
from pollbench.testbed.hosts.process import Command
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.search.loads import at_rate
from pollbench.testbed.trials.bench import Bench
from pollbench.testbed.trials.counts import Counts, required

if TYPE_CHECKING:
    from pollbench.analysis.result import Result
    from pollbench.testbed.trials.runner import Run

# Frames must flow for this share of the window before the reset, and again at its end.
_MARGIN_SHARE = 0.1


class _Resetter:
    """Takes a meter's place, so that the reset comes inside the traffic window."""

    def __init__(self, bench: Bench, point: Point, pool: ThreadPoolExecutor) -> None:
        self._bench, self._point, self._pool = bench, point, pool
        self._done: Future[None] | None = None

    def _reset(self) -> None:
        window_s = self._point.seconds("duration")
        time.sleep(window_s * _MARGIN_SHARE)
        if self._point["reset_command"] is None:
            self._bench.stop_dut()
            self._bench.start_dut(self._point)
            return
        command = Command(shlex.split(self._point.text("reset_command")), talks=False)
        with self._bench.rig.dut.start("reset command", command) as process:
            if (status := process.wait(window_s)) != 0:
                raise process.failure(f"exited with status {status}" if status else "did not end")

    def mark(self) -> None:
        self._done = self._pool.submit(self._reset)

    def stop(self) -> None:
        pass

    def read(self) -> Readings:
        assert self._done
        self._done.result()
        return Readings()


def _judge_outage(readings: Readings, rate_pps: float) -> None:
    counts = Counts.of_generator(readings)
    sent, intended = counts.sent, required(readings, "gen_intended")
    stall_us = required(readings, "gen_longest_stall_us")
    # Both are absent if fewer than two frames came back.
    gap_s = readings.number("gen_longest_gap_s") or counts.window_s
    last_s = readings.number("gen_last_arrival_s")
    if last_s is None or last_s < counts.window_s * (1 - _MARGIN_SHARE):
        readings.invalid.append("the DUT did not forward again within `reset_duration`")
    elif stall_us / 1e6 > gap_s / 2:
        readings.invalid.append("the longest gap may be the generator's own stall")
    else:
        readings.values["reset_ms"] = gap_s * 1e3
    # A port cannot send while a reset has its link down, which is not the generator's fault.
    if intended - sent <= gap_s * rate_pps:
        readings.values["gen_intended"] = min(sent, intended)


def _reset_trial(bench: Bench, point: Point, seed: int) -> Readings:
    time.sleep(point.seconds("rest"))
    setup = bench.set_up(point)
    assert setup.generator
    traffic = bench.traffic(point, setup.dut, seed)
    with ThreadPoolExecutor(max_workers=1) as pool:
        resetter = _Resetter(bench, point, pool)
        readings = setup.generator.send(traffic, resetter)
        resetter.read()
    # Whatever state the reset left, the next trial starts from a DUT that is known to work.
    bench.close()
    _judge_outage(readings, traffic.rate_pps or 0)
    bench.judge(readings, point, traffic)
    return readings


class Reset(Test):
    name = "reset"
    parameters = profiles.RESET
    feature = "loss_times"

    def run(self, run: "Run") -> None:
        # The RFC resets under the smallest frames only.
        smallest = min(units.mean_frame_bytes(str(size)) for size in run.plan.settings["size"])
        chosen = [point for point in self.rates if fmean(point.frame_sizes) <= smallest]
        for point in [
            p for p in chosen if p.has("dut", Trait.UNREACHABLE) and not p["reset_command"]
        ]:
            chosen.remove(point)
            run.results.append(
                row_of(point, "reset", 0, note="only a reset_command can reset this DUT")
            )
        for point, repeat in run.interleaved(list(self.usable(run, chosen))):
            timed = point.replace(phase="reset", duration=point["reset_duration"])
            trial = run.trial(at_rate(timed, self.rates[point].lower_pps), repeat, _reset_trial)
            if trial.invalid_reason:
                fail(run, point, "reset", repeat, trial.invalid_reason)
                continue
            lost = (trial.number("sent") or 0) - (trial.number("received") or 0)
            figures = {name: trial.number(name) for name in ("rate_pps", "reset_ms")}
            run.results.append(row_of(point, "reset", repeat, **figures, lost_frames=lost))

    def conclude(self, result: "Result") -> Findings:
        points = phase_points(result, "reset")
        if not points:
            return Findings()
        columns = (
            {"Kind": lambda point: point.parameters["reset_command"] or "software restart"}
            | mean_of(points, "rate_pps", "Rate")
            | mean_of(points, "reset_ms")
            | mean_of(points, "lost_frames")
        )
        note = "From the last frame received before the reset to the first one after it."
        return Findings(views=[table("reset", "Reset", points, "reset_ms", columns, note=note)])

    def trials_s(self, point: Point) -> list[float]:
        return [point.seconds("reset_duration") + overhead_s(point)] * point.integer("repeats")
