"""Policy auto against the other policies, at saturation and on a step; and testpmd under it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pollbench
from benchmarks import Figure
from pollbench.analysis.statistics import points as stored
from pollbench.analysis.statistics.stats import Estimate
from pollbench.analysis.store.records import Readings
from pollbench.scenarios.tune.objectives import LATENCY
from pollbench.scenarios.tune.policies import MARGIN_CORES, Policies
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.traffic import Traffic
from pollbench.testbed.trials.bench import Bench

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


def _text(estimate: Estimate, scale: float = 1, unit: str = "") -> str:
    if estimate.low is None or estimate.high is None:
        return f"{estimate.mean * scale:.3f}{unit} (n={estimate.n})"
    low, high = estimate.low * scale, estimate.high * scale
    return f"{estimate.mean * scale:.3f}{unit} ({low:.3f} to {high:.3f}, n={estimate.n})"


def _split(result: pollbench.Result) -> tuple[stored.Repeats, list[stored.Repeats]]:
    busy, *others = stored.in_order(stored.trial_points(result), ["policy", "latency_budget"])
    return busy, others


def _budgets(folder: Path) -> Iterator[Figure]:
    result = pollbench.run(
        Policies, out=folder, link="vhost", duration="400ms", warmup="100ms", repeats=5
    )
    for row in result.findings.results:
        name = f"auto at rate {row['rate']}, budget {row['latency_budget']}"
        latency, cores, extra = row[LATENCY], row["cpu_cores"], row["extra_cores"]
        assert isinstance(cores, float)
        if latency is None:
            yield Figure(name, f"{cores:.4f} cores (n={row['n']})", "≤ 0.01 cores", cores <= 0.01)
            continue
        measured = f"median {latency:.1f} µs, {cores:.3f} cores; no other policy met the budget"
        if isinstance(extra, float):
            measured = (
                f"median {latency:.1f} µs, {cores:.3f} cores, {extra:+.3f} against "
                f"{row['best_other']} (n={row['n']})"
            )
        met = bool(row["meets_budget"]) and (not isinstance(extra, float) or extra <= MARGIN_CORES)
        yield Figure(name, measured, f"within budget, ≤ +{MARGIN_CORES} cores", met)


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
            f"{_text(ratio)} of {top.mean / 1e6:.2f} Mpps{limit}",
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
            _text(extra, 100, " points"),
            "≤ 0, within the interval",
            not extra.above(0),
        )


def _testpmd(folder: Path) -> Iterator[Figure]:
    settings = {"dut": "testpmd", "link": "memif", "rate": "1Mpps", "latency_budget": "300us"}
    result = pollbench.run("sweep", out=folder, policy=["busy", "auto"], repeats=4, **settings)
    busy, (auto,) = _split(result)
    ratio, loss = auto.ratio(busy, "cpu_cores"), auto.estimate("loss_ratio")
    latency = auto.estimate("latency_p50_us")
    assert ratio and loss and latency
    name = "testpmd with the preloaded library, 1 Mpps, budget 300us"
    yield Figure(f"{name}: share of its usual CPU", _text(ratio), "≤ 0.25", ratio.mean <= 0.25)
    yield Figure(f"{name}: loss", _text(loss, 100, " %"), "< 0.1 %", loss.mean < 0.001)
    yield Figure(f"{name}: median latency", _text(latency, unit=" µs"))


def measure(folder: Path) -> Iterator[Figure]:
    yield from _budgets(folder / "budgets")
    yield from _load_extremes(folder)
    yield from _testpmd(folder / "testpmd")
