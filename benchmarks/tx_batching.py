"""Adaptive batching against a fixed batch of 64: latency under load, and top throughput."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pollbench
from benchmarks import Figure
from pollbench.analysis.statistics.contrast import surest_cut
from pollbench.analysis.statistics.points import trial_points
from pollbench.scenarios.papers.tx_batching import AdaptiveBatching
from pollbench.scenarios.papers.tx_batching.model import (
    describe_baseline,
    latency_contrasts,
    throughput_contrasts,
)

_BOTH: dict[str, Any] = {"tx_batch": [64, "adaptive"], "rx_burst": 64, "ports": 1, "retries": 5}
LOADED: dict[str, Any] = {
    "rate": ["5%", "20%", "40%"],
    "repeats": 8,
    "duration": "500ms",
    "warmup": "300ms",
}
# On `replay` the DUT is always the limit. Its speed drifts, so the trials are many and short.
TOP: dict[str, Any] = {"link": "replay", "rate": "max", "repeats": 50, "duration": "150ms"}


def measure(folder: Path) -> Iterator[Figure]:
    loaded = trial_points(
        pollbench.run(AdaptiveBatching, out=folder / "latency", **_BOTH, **LOADED)
    )
    best = surest_cut(latency_contrasts(loaded, tx_batch="adaptive"))
    assert best
    yield Figure(
        f"Mean latency at {best.point.parameters['rate']} of 10 Gbit/s, adaptive over "
        + describe_baseline(best.base),
        f"{best.percent()}, {best.amounts()}",
        "at most 55%",
        best.ratio.mean <= 0.55,
    )
    saturated = pollbench.run(AdaptiveBatching, out=folder / "top", warmup="220ms", **_BOTH, **TOP)
    (top,) = throughput_contrasts(trial_points(saturated))
    yield Figure(
        "Top throughput on `replay`, adaptive over the fixed batch",
        f"{top.percent()}, {top.amounts()}",
        "at least 97%",
        top.ratio.mean >= 0.97,
    )
