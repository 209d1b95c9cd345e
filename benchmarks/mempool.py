"""The bytes that a stack pool and a ring pool cycle through in the two-stage pipeline."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pollbench
from benchmarks import Figure
from pollbench.analysis.statistics.points import trial_points
from pollbench.scenarios.papers.mempool import Pools
from pollbench.scenarios.papers.mempool.findings import FOOTPRINT, saturates, stack_over_ring

SETTINGS: dict[str, Any] = {"finish_nf": "aes", "queues": 1, "repeats": 6, "duration": "500ms"}


def measure(folder: Path) -> Iterator[Figure]:
    points = trial_points(pollbench.run(Pools, out=folder / "mempool", **SETTINGS))
    for bytes_used in stack_over_ring(points, FOOTPRINT):
        point = bytes_used.point
        load = "saturated" if saturates(point) else "at 5 Gbit/s"
        yield Figure(
            f"Bytes cycled through {load}, stack over ring ({point.parameters['mbufs']} buffers, "
            f"{point.parameters['pipeline_ring_size']} between the stages)",
            f"{bytes_used.percent()}, {bytes_used.amounts()}",
            "at most 25%",
            bytes_used.ratio.mean <= 0.25,
        )
    for top in stack_over_ring([point for point in points if saturates(point)], "rx_pps"):
        yield Figure("Top throughput, stack over ring", f"{top.percent()}, {top.amounts()}")
