"""The claims of Tang, Zeng and Song, judged on the trials of `tx-batching`."""

from collections.abc import Iterator
from functools import partial

from pollbench.analysis.findings.claims import Observation, PaperClaim, Precondition, above, below
from pollbench.analysis.findings.evidence import Evidence, LackingError, NoDataError, only
from pollbench.analysis.statistics.points import select
from pollbench.analysis.statistics.stats import Estimate
from pollbench.analysis.views import Row
from pollbench.scenarios.papers.fairness import within_capacity
from pollbench.scenarios.papers.tx_batching import model as batching

THROUGHPUT, LATENCY, WINDOW = "batch-throughput", "batch-latency", "batch-window"
TRAINS, ADAPTIVE = "batch-trains", "adaptive-batching"
FIXED: Row = {"tx_batch": 64, "rx_burst": 64}
_SMALL = 4
WINDOWS = ("1ms", "10ms", "100ms", "1s", "10s")
DECISIONS = "batcher_decisions"
# The least changes that `versus` heeds.
_THROUGHPUT_SHARE, _LATENCY_SHARE = 0.02, 0.1
_TRIMMED = "On the local lab a mean leaves out the slowest tenth, which has the host's stalls."


def _latency(evidence: Evidence) -> str:
    """A local lab's host stalls for milliseconds, and those few frames would decide a mean."""
    local = evidence.result.manifest.lab_kind == "local"
    return "latency_trimmed_mean_us" if local else batching.LATENCY


def _throughput_rises(evidence: Evidence) -> Iterator[Observation]:
    large = evidence.point(THROUGHPUT, **FIXED)
    for key, name in (("rx_burst", "Rx"), ("tx_batch", "Tx")):
        small = evidence.point(THROUGHPUT, **FIXED | {key: _SMALL})
        ratio = evidence.ratio(large, small, "rx_pps")
        yield above(f"throughput, {name} 64 over 4", ratio, 1, negligible=1 + _THROUGHPUT_SHARE)


def _latency_ratio(evidence: Evidence, experiment: str, key: str) -> Estimate:
    large, small = (evidence.point(experiment, **FIXED | {key: size}) for size in (64, _SMALL))
    return evidence.ratio(large, small, _latency(evidence))


def _latency_follows(evidence: Evidence) -> Iterator[Observation]:
    ratio = _latency_ratio(evidence, LATENCY, "tx_batch")
    yield above("latency, Tx 64 over 4", ratio, 1, negligible=1 + _LATENCY_SHARE)
    ratio = _latency_ratio(evidence, TRAINS, "rx_burst")
    yield below("latency, Rx 64 over 4, in our own trains", ratio, 1, negligible=1 - _LATENCY_SHARE)


def _rx_under_even_traffic(evidence: Evidence) -> Observation:
    ratio = _latency_ratio(evidence, LATENCY, "rx_burst")
    return below("latency, Rx 64 over 4, under even traffic that seldom fills a poll", ratio, 1)


def _windows_are_free(evidence: Evidence) -> Iterator[Observation]:
    fixed = evidence.point(WINDOW, tx_batch=64)
    adaptive = evidence.points(WINDOW, tx_batch="adaptive")
    for point in adaptive:
        ratio = evidence.ratio(point, fixed, "rx_pps")
        yield above(f"throughput kept at {point.parameters['batch_window']}", ratio, 0.95, "%", 1)
    asked = {trial.point["batch_window"] for trial in evidence.result.part(WINDOW).records}
    if longer := [window for window in WINDOWS if window not in asked]:
        raise LackingError(f"this run has no window of {' or '.join(longer)}; profile=paper does")


def _latency_over_fixed(
    evidence: Evidence, ports: int, key: str, gbps: int, end: int
) -> tuple[str, Estimate]:
    fixed = evidence.points(ADAPTIVE, ports=ports, **FIXED)
    paced = [point for point in fixed if point.parameters["rate"] != "max"]
    if not paced:
        raise NoDataError("this run has no valid trial of the fixed batch at a set rate")
    rate = str(batching.nearest_rate(paced, gbps, end).parameters["rate"])
    point = evidence.point(ADAPTIVE, ports=ports, rate=rate, **FIXED | {key: "adaptive"})
    return rate, evidence.ratio(point, only(select(fixed, rate=rate)), _latency(evidence))


def _latency_falls(ports: int, evidence: Evidence) -> Iterator[Observation]:
    for end, (gbps, cut) in zip((0, -1), batching.PUBLISHED_CUTS[ports], strict=True):
        rate, ratio = _latency_over_fixed(evidence, ports, "tx_batch", gbps, end)
        case = "one port" if ports == 1 else "four ports"
        yield below(f"latency left, {case} at {rate}", ratio, 1, "%", 1 - cut)


def _rx_alone_gains_nothing(evidence: Evidence) -> Observation:
    _, ratio = _latency_over_fixed(evidence, 1, "rx_burst", 12, -1)
    return above("latency left by adapting Rx alone (our own design)", ratio, 0.9, "%", 1)


def _why_bursts_are_alike(evidence: Evidence) -> str | None:
    point = evidence.point(TRAINS, **FIXED)
    columns = ("dut_rx_packets", "dut_polls", "dut_empty_polls")
    evidence.need(columns[1], point)
    packets, polls, empty = (sum(point.samples(column)) for column in columns)
    per_poll = packets / max(polls - empty, 1)
    why = f"a poll that finds any takes {per_poll:.2f} packets with a burst of 64"
    return why if per_poll <= _SMALL else None


def _why_a_window_is_idle(evidence: Evidence) -> str | None:
    for point in evidence.points(WINDOW, tx_batch="adaptive"):
        if evidence.mean(point, DECISIONS).mean < 1:
            return f"no window of {point.parameters['batch_window']} ended within a trial"
    return None


CLAIMS = (
    PaperClaim(
        says="Top throughput rises with both batch sizes; latency rises with the Tx batch and "
        "falls with the Rx batch",
        published="for sizes 4 to 64, with the other size at 64 (Figs. 4, 5)",
        rule="From size 4 to 64, top throughput rises for Rx and for Tx, and mean latency "
        "under load rises for Tx and falls for Rx. The paper gives no load, so for Rx it is "
        "trains of frames, of our own choice. Under 2 % of throughput or 10 % of latency is no "
        f"effect. {_TRIMMED}",
        context=(_rx_under_even_traffic,),
        checks=(_throughput_rises, _latency_follows),
        preconditions=(
            Precondition("in the trains a poll finds over 4 frames", _why_bursts_are_alike),
            within_capacity(LATENCY, TRAINS),
        ),
        figure="rx_pps-tx_batch",
    ),
    PaperClaim(
        says="The adaptive batcher's window costs no throughput",
        published="no change for windows of 1 ms to 10 s (Fig. 11)",
        rule="At every window, top throughput is above 95 % of that of a fixed batch of 64.",
        checks=(_windows_are_free,),
        preconditions=(Precondition("each window ends within a trial", _why_a_window_is_idle),),
        figure="batch-window",
    ),
    PaperClaim(
        says="Adaptive Tx batching cuts mean latency; adapting the Rx burst alone does not",
        published="a cut of 3.56 % (light load) to 45 % on one port, and of 4.35 % to 55.54 % "
        "on four (Figs. 12, 14)",
        rule="At light and at heavy load, on one port and on four, mean latency is below that "
        "of a fixed batch of 64. With only the Rx burst adapted it stays above 90 % of it. "
        "That baseline is our own reading of Smart Batching, which the paper does not specify. "
        + _TRIMMED,
        checks=(
            partial(_latency_falls, 1),
            partial(_latency_falls, 4),
            _rx_alone_gains_nothing,
        ),
        preconditions=(within_capacity(ADAPTIVE),),
        figure="latency-ports1",
    ),
)
