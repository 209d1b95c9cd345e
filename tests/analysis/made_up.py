"""Result folders with known numbers, written through the real writer."""

import itertools
import random
from contextlib import closing
from unittest import mock

from pollbench.analysis.findings.summary import sweep_findings
from pollbench.analysis.result import Result
from pollbench.analysis.store.histogram import Histogram
from pollbench.analysis.store.records import Manifest, Readings
from pollbench.analysis.store.writer import ResultWriter
from pollbench.analysis.units import parse_rate

RATES = ("10kpps", "100kpps", "1Mpps")
HOSTILE = r'=1<script>a("&")</script> $\x{$ | [b]'


def grid(**axes):
    """Points as the runner stores them: every key, with null where it does not apply."""
    axes = {"dut": ["dataplane"], "policy": ["busy", "metronome"], "rate": RATES, **axes}
    points = []
    for values in itertools.product(*axes.values()):
        point = {"size": 64, "vacation": "200us", "duration": "1s", "repeats": 5}
        point |= dict(zip(axes, values, strict=True))
        if point["dut"] != "dataplane":
            point["policy"] = None
        if point["policy"] != "metronome":
            point["vacation"] = None
        if point not in points:
            points.append(point)
    return points


def plausible(point, rng, watts=False):
    """Busy polling takes one core and 2 us; anything else a fifth of a core and 130 us."""
    busy = point["policy"] == "busy"
    rate_pps = parse_rate(point["rate"]).pps(64, 10e9)
    rx_pps = 8e6 * rng.gauss(1, 0.01) if rate_pps is None else rate_pps
    median_ns = (2e3 if busy else 130e3) * rng.gauss(1, 0.01)
    samples = [(median_ns * rng.lognormvariate(0, 0.4), 10) for _ in range(60)]
    readings = Readings(
        values={
            "offered_pps": rx_pps,
            "rx_pps": rx_pps,
            "loss_ratio": 0.0,
            "cpu_cores": (1 if busy else 0.2) * rng.gauss(1, 0.01),
            "latency_p50_us": median_ns / 1000,
            "latency_p99_us": median_ns / 400,
        },
        absent={"system_watts": "this host has no BMC"},
        histograms={"latency": Histogram.of(samples)},
    )
    if watts:
        power = (60 if busy else 45) * rng.gauss(1, 0.01)
        readings.values |= {"package_watts": power, "joules_per_mpacket": power / rx_pps * 1e6}
        trace = [power * rng.gauss(1, 0.03) for _ in range(20)]
        readings.series["power"] = {"t_s": [i / 20 for i in range(20)], "package_watts": trace}
    return readings


def cpu_only(point, rng):
    """Gives a report a single figure, which keeps a test short."""
    return Readings({"cpu_cores": plausible(point, rng).values["cpu_cores"]})


def manifest(points, **changes):
    keys = dict.fromkeys(key for point in points for key in point)
    fields = {
        "scenario": "sweep",
        "description": "Made-up numbers.",
        "created_at": "2026-01-01T00:00:00Z",
        "pollbench_version": "0",
        "seed": 1,
        "settings": {key: list(dict.fromkeys(p.get(key) for p in points)) for key in keys},
        "hashes": {"scenario": "ab" * 32},
        "lab_kind": "local",
        "lab": [{"dut": {"host": "localhost", "cores": [1]}}],
        "hosts": {"localhost": {"kernel": "6.1", "cpu": {"model": "A CPU"}}},
    }
    return Manifest(**fields | changes)


def write_run(
    folder, points=None, measure=plausible, repeats=5, seed=1, findings=sweep_findings, **changes
):
    """`findings=None` leaves the folder as a killed run does."""
    points = grid() if points is None else points
    rng = random.Random(seed)
    with closing(ResultWriter(folder)) as writer, mock.patch("os.fsync"):
        writer.write_manifest(manifest(points, **changes))
        for repeat in range(repeats):
            for point in rng.sample(points, len(points)):
                key = f"{point}/{repeat}"
                writer.append(key, 0, repeat, "2026-01-01T00:00:00Z", point, measure(point, rng))
        if findings:
            writer.write_findings(findings(Result(folder)))
    return Result(folder)
