"""Policy auto's promise: tails under changing loads, a host that slows down, and saturation."""

import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pollbench
from benchmarks import Figure
from benchmarks._estimates import text
from pollbench.analysis.statistics import points as stored
from pollbench.analysis.store.records import Readings
from pollbench.testbed.agent import telemetry
from pollbench.testbed.parameters.kinds import Choice
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.traffic import Traffic
from pollbench.testbed.trials.bench import Bench

_PROFILES = {
    "steps": "0,0\n1,0\n1,100\n2,100\n2,1\n3,1\n3,50\n4,50\n",
    "day": "0,15\n4,3\n7,20\n9,70\n13,80\n17,75\n21,100\n24,15\n",
}
_SLACKS_NS = {"slack-100us": 100_000, "slack-1ms": 1_000_000}
_HOG = """
import time
while True:
    until = time.monotonic() + 0.001
    while time.monotonic() < until: pass
    time.sleep(0.0005)
"""
_SETTLE_S, _RECOVERY_S = 0.3, 0.2
_CAUSES = ("dut_slow_wakeups", "dut_host_stalls", "dut_overloaded", "dut_budget_too_tight")
_AGAINST_BUSY = {
    "link": "vhost",
    "policy": ["busy", "auto"],
    "latency_budget": ["10us", "100us", "300us"],
    "duration": "400ms",
}


class Step(pollbench.Scenario):
    """Silence for half of the window, then the whole rate at once."""

    def measure(self, bench: Bench, point: Point, seed: int) -> Readings:
        def step(traffic: Traffic) -> Traffic:
            half_s, rate_pps = traffic.duration_s / 2, traffic.rate_pps or 0
            corners = ((0, 0), (half_s, 0), (half_s + 1e-6, rate_pps), (2 * half_s, rate_pps))
            return replace(traffic, pattern="profile", profile=corners, warmup_s=0)

        return bench.measure(point, seed, step)


class Slowdown(pollbench.Scenario):
    """The host gets slower under traffic, and the window begins 200 ms later."""

    parameters = (Param("slowdown", Choice(*_SLACKS_NS, "hog"), "hog", "what slows it", "dut"),)
    defaults = {"warmup": f"{_SETTLE_S + _RECOVERY_S}s"}

    def _slow_down(self, bench: Bench, point: Point, pid: int, stack: ExitStack) -> None:
        until_s = time.monotonic() + 5
        while telemetry.ask(bench.rig.dut.scratch, "/pace/status")["mode"] != "sleep":
            if time.monotonic() > until_s:
                raise TimeoutError("auto never began to sleep")
            time.sleep(0.002)
        time.sleep(_SETTLE_S)
        if slack_ns := _SLACKS_NS.get(point.text("slowdown")):
            for task in Path(f"/proc/{pid}/task").iterdir():
                Path(f"/proc/{task.name}/timerslack_ns").write_text(str(slack_ns))
            return
        on_its_cpu = ["chrt", "--fifo", "1", "taskset", "-c", str(bench.rig.lab.dut.cores[0])]
        hog = stack.enter_context(subprocess.Popen([*on_its_cpu, sys.executable, "-Sc", _HOG]))
        stack.callback(hog.kill)

    def measure(self, bench: Bench, point: Point, seed: int) -> Readings:
        bench.stop_dut()
        pid = bench.set_up(point).dut.process.pid
        # The frames that probed the DUT may have left it sleeping.
        time.sleep(0.05)
        with ExitStack() as stack, ThreadPoolExecutor() as pool:
            slowing = pool.submit(self._slow_down, bench, point, pid, stack)
            readings = bench.measure(point, seed)
            slowing.result()
        return readings


def _split(result: pollbench.Result) -> tuple[stored.Repeats, list[stored.Repeats]]:
    busy, *others = stored.in_order(stored.trial_points(result), ["policy", "latency_budget"])
    return busy, others


def _tail(auto: stored.Repeats, busy: stored.Repeats, column: str, budget_us: float) -> Figure:
    ours, theirs, cores = auto.figure(column), busy.figure(column), auto.figure("cpu_cores")
    assert ours and theirs and cores
    said = sum(not held for held in auto.samples("dut_budget_held"))
    missed = sum(us > budget_us for us in auto.samples(column))
    return Figure(
        f"{column} at {auto.label(['rate', 'pattern'])} "
        + Path(str(auto.parameters["load_profile"] or "")).stem,
        f"{ours.value:.0f} µs (busy {theirs.value:.0f}), {cores.value:.3f} cores; of "
        f"{len(auto.rows)} trials, {missed} missed and {said} said so",
        f"≤ {budget_us} µs if busy is",
        ours.value <= budget_us if theirs.value <= budget_us else None,
    )


def _tails(folder: Path) -> Iterator[Figure]:
    for name, rows in _PROFILES.items():
        (folder / f"{name}.csv").write_text(f"hour,load\n{rows}")
    loads = {
        "pattern": ["poisson", "bursts", "profile"],
        "load_profile": [str(folder / f"{name}.csv") for name in _PROFILES],
    }
    for percentile, column, budget_us in (
        (99, "latency_p99_us", 300),
        (99.9, "latency_p999_us", 3000),
    ):
        settings: dict[str, object] = {"link": "vhost", "policy": ["busy", "auto"], **loads}
        settings |= {"latency_budget": f"{budget_us}us", "latency_percentile": percentile}
        settings |= {"rate": "200kpps", "peak_rate": "2Mpps", "duration": "2s", "repeats": 4}
        result = pollbench.run("sweep", out=folder / column, **settings)  # type: ignore[arg-type]
        points = stored.in_order(stored.trial_points(result), [*loads, "policy"])
        for busy, auto in zip(points[::2], points[1::2], strict=True):
            yield _tail(auto, busy, column, budget_us)


def _slowdowns(folder: Path) -> Iterator[Figure]:
    for percentile, budget in ((50, "100us"), (99, "500us")):
        settings: dict[str, object] = {"link": "vhost", "policy": "auto", "rate": "100kpps"}
        settings |= {"latency_budget": budget, "latency_percentile": percentile, "repeats": 5}
        settings |= {"slowdown": [*_SLACKS_NS, "hog"], "duration": "500ms"}
        result = pollbench.run(Slowdown, out=folder / budget, **settings)  # type: ignore[arg-type]
        for slowdown in (*_SLACKS_NS, "hog"):
            trials = [t for t in result.records if t.valid and t.point["slowdown"] == slowdown]
            back = sum(bool(trial.values["budget_met"]) for trial in trials)
            missed = [trial for trial in trials if not trial.values["budget_met"]]
            said = sum(not trial.values["dut_budget_held"] for trial in missed)
            causes = [c.removeprefix("dut_") for c in _CAUSES if any(t.values[c] for t in trials)]
            yield Figure(
                f"p{percentile} of {budget}, from 200 ms after {slowdown}",
                f"of {len(trials)}, {back} within the budget, and {said} more reported; "
                f"causes: {', '.join(causes) or 'none'}",
                "all",
                back + said == len(trials),
            )


def _load_extremes(folder: Path) -> Iterator[Figure]:
    # The top rate changes by a third from trial to trial, and the target is a few percent.
    settings = _AGAINST_BUSY | {"rate": "max", "warmup": "100ms", "repeats": 50}
    busy, autos = _split(pollbench.run("sweep", out=folder / "top", **settings))
    top = busy.estimate("rx_pps")
    assert top
    limit = f", limited by the {limiter}" if (limiter := busy.limit("rx_pps")) else ""
    for auto in autos:
        ratio = auto.ratio(busy, "rx_pps")
        assert ratio
        yield Figure(
            f"auto's top throughput over busy's, budget {auto.parameters['latency_budget']}",
            f"{text(ratio)} of {top.mean / 1e6:.2f} Mpps{limit}",
            "≥ 0.97",
            ratio.mean >= 0.97,
        )
    settings = _AGAINST_BUSY | {"rate": f"{top.mean / 2:.0f}pps", "repeats": 6}
    busy, autos = _split(pollbench.run(Step, out=folder / "step", **settings))
    for auto in autos:
        extra = auto.difference(busy, "loss_ratio")
        assert extra
        yield Figure(
            f"auto's loss less busy's on a step to half of that, budget "
            f"{auto.parameters['latency_budget']}",
            text(extra, 100, " points"),
            "≤ 0, within the interval",
            not extra.above(0),
        )


def _idle(folder: Path) -> Iterator[Figure]:
    result = pollbench.run("sweep", out=folder, link="vhost", policy="auto", rate="0", repeats=3)
    cores = stored.trial_points(result)[0].estimate("cpu_cores")
    assert cores
    yield Figure("auto on an idle link", text(cores, 100, " %"), "≤ 1 %", cores.mean <= 0.01)


def measure(folder: Path) -> Iterator[Figure]:
    yield from _tails(folder)
    yield from _slowdowns(folder)
    yield from _idle(folder / "idle")
    yield from _load_extremes(folder)
