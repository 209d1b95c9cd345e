"""From what the instruments read to a trial's columns, and whether the trial may be used."""

from pollbench.analysis.records import FIXED_COLUMNS, Readings
from pollbench.testbed.traffic import Traffic

# How far the frames sent, or the window's length, may be from what was asked for.
RATE_TOLERANCE = 0.005
# A schedule's first and last frames may fall either side of the window's edges.
_EDGE_FRAMES = 2
# A saturating generator that loses less than this was not faster than the DUT for long.
_SATURATED_LOSS = 0.02
# On `replay`, frames between the DUT's Rx and Tx counters when these are read.
_IN_FLIGHT_FRAMES = 4096
_PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "p999": 99.9, "max": 100}


def _add_counts(readings: Readings, sent: float, received: float, window_s: float) -> None:
    readings.values |= {"sent": sent, "received": received, "window_s": window_s}
    for name, count in (("offered_pps", sent), ("rx_pps", received)):
        readings.set(name, count / window_s if window_s else None, "the window had no length")
    readings.set("loss_ratio", (sent - received) / sent if sent else None, "nothing was sent")
    if received > sent:
        readings.invalid.append(f"more frames came back ({received}) than were sent ({sent})")


def _add_latency(readings: Readings, why_absent: str) -> None:
    histogram = readings.histograms.get("latency")
    why_absent = readings.absent.pop("latency", why_absent)
    found_ns = {
        name: histogram.percentile_ns(percent) if histogram else None
        for name, percent in _PERCENTILES.items()
    } | {"mean": histogram.mean_ns if histogram else None}
    for name, value_ns in found_ns.items():
        readings.set(f"latency_{name}_us", None if value_ns is None else value_ns / 1e3, why_absent)
    readings.set("latency_samples", histogram.count if histogram else None, why_absent)


def _check_rate(readings: Readings, traffic: Traffic, sent: float, window_s: float) -> None:
    intended = readings.number("gen_intended")
    if traffic.rate_pps != 0 and not sent:
        readings.invalid.append("the generator sent nothing")
    elif traffic.rate_pps is not None:
        assert intended is not None
        intended_s = readings.number("gen_intended_s")
        if traffic.count and traffic.rate_pps:
            intended_s = intended / traffic.rate_pps
        # A counted burst has its count whatever the pace, and so has a window whose last frames a
        # stall held back. There the time tells.
        too_long = intended_s is not None and window_s > intended_s * (1 + RATE_TOLERANCE) + 1e-5
        if too_long or abs(sent - intended) > intended * RATE_TOLERANCE + _EDGE_FRAMES:
            readings.invalid.append(
                f"the generator missed the rate: it sent {sent:.0f} frames in {window_s:.4g} s, "
                f"for {intended:.0f} in {intended_s or traffic.duration_s:.4g} s"
            )


def _check_blame(readings: Readings, traffic: Traffic, lost: float, ring_size: int) -> None:
    """Loss that the generator may have caused must not be laid on the DUT."""
    stall_s = (readings.number("gen_longest_stall_us") or 0) / 1e6
    backlog = min(stall_s * (traffic.rate_pps or 0), readings.number("gen_sent") or 0)
    if lost > 0 and backlog > ring_size and lost <= backlog:
        readings.invalid.append(
            f"the generator stalled for {stall_s * 1e3:.1f} ms, and catching up may have "
            "overflowed the DUT's ring"
        )


def judge(readings: Readings, traffic: Traffic, ring_size: int, *, virtual: bool) -> None:
    sent, received, window_s = (
        readings.number(f"gen_{name}") or 0 for name in ("sent", "received", "window_s")
    )
    _check_rate(readings, traffic, sent, window_s)
    _check_blame(readings, traffic, sent - received, ring_size)
    for name in ("sent", "received", "window_s"):
        readings.values.pop(f"gen_{name}", None)
    _add_counts(readings, sent, received, window_s)
    _add_latency(readings, "no frame came back" if sent else "nothing was sent")
    readings.set("rate_pps", traffic.rate_pps, "the rate is max")

    if dropped := readings.number("gen_rx_dropped"):
        readings.invalid.append(f"the generator dropped {dropped:.0f} frames on its receive side")
    # On a virtual link the DUT's Tx ring is the generator's Rx ring.
    unread = (readings.number("dut_drops_tx_full") or 0) if virtual and received < sent else 0
    if traffic.rate_pps is None:
        saturated = sent - received - unread > sent * _SATURATED_LOSS and (
            unread <= received * _SATURATED_LOSS
        )
        readings.values["limited_by"] = "dut" if saturated else "generator"
    elif unread:
        readings.invalid.append(
            f"the generator dropped {unread:.0f} frames on its receive side: its ring was full"
        )


def judge_replay(readings: Readings) -> None:
    taken, forwarded, window_s = (
        readings.number(f"dut_{name}") or 0 for name in ("rx_packets", "tx_packets", "elapsed_s")
    )
    dropped = any(value for name, value in readings.values.items() if name.startswith("dut_drops"))
    if not dropped and abs(taken - forwarded) <= _IN_FLIGHT_FRAMES:
        taken = forwarded
    if not taken:
        readings.invalid.append("the DUT took no frames")
    _add_counts(readings, taken, forwarded, window_s)
    _add_latency(readings, "link=replay has no generator to time frames")
    readings.values["limited_by"] = "dut"


def explain_absences(readings: Readings, reason: str) -> None:
    for column in FIXED_COLUMNS:
        if column not in readings.values:
            readings.absent.setdefault(column, reason)
