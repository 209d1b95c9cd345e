"""From what the instruments read to a trial's columns, and whether the trial may be used."""

import math
from dataclasses import replace

from pollbench.analysis.store.records import FIXED_COLUMNS, Readings, Trial
from pollbench.testbed.traffic import Traffic
from pollbench.testbed.trials.counts import Counts, required

# How far the frames sent, or a counted burst's length, may be from what was asked for.
RATE_TOLERANCE = 0.005
# A schedule's first and last frames may fall either side of the window's edges.
_EDGE_FRAMES = 2
# A stall across a window's end closes it late. Up to the larger of these, that is no worse than
# the same stall in its middle.
_LATE_SHARE, _LATE_S = 0.1, 0.005
# The generator may drop the larger of these itself. A DUT that empties its ring after a stall
# makes it drop a few, so with no allowance the DUT's worst trials would be the ones set aside.
_OWN_DROPS_SHARE, _OWN_DROPS_FRAMES = 1e-4, 4
# A saturating generator that loses less than this was not faster than the DUT for long.
_SATURATED_LOSS = 0.02
# On `replay`, frames between the DUT's Rx and Tx counters when these are read.
_IN_FLIGHT_FRAMES = 4096
# The DUT's window and the generator's are some way apart, and so are their counts.
_AGREEMENT_SHARE, _EDGES_S = 0.05, 0.05
_PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "p999": 99.9, "max": 100}
_FAULT_COUNTERS = {
    "misdelivered_frames": "gen_wrong_port",
    "cut_frames": "gen_wrong_length",
    "corrupted_frames": "gen_corrupted",
    "duplicated_frames": "gen_duplicates",
}
_UNCHECKED = {
    "whole": (),
    "port": ("cut", "corrupted"),
    "stamp": ("misdelivered", "cut", "corrupted"),
}


def add_counts(readings: Readings, counts: Counts) -> None:
    sent, received, window_s = counts.sent, counts.received, counts.window_s
    readings.values |= {"sent": sent, "received": received, "window_s": window_s}
    for name, count in (("offered_pps", sent), ("rx_pps", received)):
        readings.set(name, count / window_s if window_s else None, "the window had no length")
    readings.set("loss_ratio", counts.lost / sent if sent else None, "nothing was sent")
    if received > sent:
        readings.invalid.append(f"more frames came back ({received}) than were sent ({sent})")


def _add_frames(readings: Readings, traffic: Traffic) -> None:
    for column, counter in _FAULT_COUNTERS.items():
        if column.startswith(_UNCHECKED[traffic.frame_check]):
            readings.set(column, None, f"frame_check is {traffic.frame_check}")
        else:
            readings.set(column, readings.number(counter), "this generator does not count them")
    frames, total_bytes = map(readings.number, ("gen_total_sent", "gen_total_sent_bytes"))
    if traffic.pcap and frames and total_bytes:
        readings.values["mean_frame_bytes"] = total_bytes / frames


def add_latency(readings: Readings, why_absent: str) -> None:
    histogram = readings.histograms.get("latency")
    why_absent = readings.absent.pop("latency", why_absent)
    found_ns = {
        name: histogram.percentile_ns(percent) if histogram else None
        for name, percent in _PERCENTILES.items()
    }
    found_ns["mean"] = histogram.mean_ns if histogram else None
    found_ns["trimmed_mean"] = histogram.trimmed_mean_ns(90) if histogram else None
    for name, value_ns in found_ns.items():
        readings.set(f"latency_{name}_us", None if value_ns is None else value_ns / 1e3, why_absent)
    readings.set("latency_samples", histogram.count if histogram else None, why_absent)


def _check_rate(readings: Readings, traffic: Traffic, counts: Counts) -> Counts:
    """Returns the counts over the time in which the frames fell due."""
    sent, window_s = counts.sent, counts.window_s
    if traffic.rate_pps != 0 and not sent:
        readings.invalid.append("the generator sent nothing")
    elif traffic.rate_pps is not None:
        intended = required(readings, "gen_intended")
        intended_s = readings.number("gen_intended_s") or window_s
        late_s = max(intended_s * _LATE_SHARE, _LATE_S)
        # A counted burst has its count whatever the pace. There the time tells.
        if traffic.count and traffic.rate_pps:
            intended_s = intended / traffic.rate_pps
            late_s = intended_s * RATE_TOLERANCE + 1e-5
        too_long = window_s > intended_s + late_s
        if too_long or abs(sent - intended) > intended * RATE_TOLERANCE + _EDGE_FRAMES:
            readings.invalid.append(
                f"the generator missed the rate: it sent {sent} frames in {window_s:.4g} s, "
                f"for {intended:.0f} in {intended_s:.4g} s"
            )
        elif not traffic.count:
            return replace(counts, window_s=min(window_s, intended_s))
    return counts


def _check_own_drops(readings: Readings, counts: Counts, unread: float) -> None:
    dropped = (readings.number("gen_rx_dropped") or 0) + unread
    what = f"the generator dropped {dropped:.0f} frames on its receive side"
    if readings.number("gen_rx_ring_full") and counts.lost > dropped:
        dropped = counts.lost
        what = (
            f"the generator may have dropped all {dropped} lost frames on its receive side: its "
            "ring was full, and its driver does not count such drops"
        )
    if dropped > max(counts.sent * _OWN_DROPS_SHARE, _OWN_DROPS_FRAMES):
        readings.invalid.append(what + ": its ring was full" * bool(unread))
    elif dropped:
        readings.values["gen_dropped_frames"] = dropped
        readings.doubts += [f"{what}, which count as lost"] * (counts.lost > 0)


def _check_paths(readings: Readings) -> None:
    """On cables, a frame that took a wrong way may never have passed through the DUT."""
    copies, strays = (readings.number(n) or 0 for n in ("duplicated_frames", "misdelivered_frames"))
    if copies or strays:
        readings.invalid.append(
            f"{copies:.0f} frames came back twice and {strays:.0f} on the wrong port: a switch "
            "floods them, or the cables are not as the inventory says (run `pollbench calibrate`)"
        )


def _check_against_dut(readings: Readings, traffic: Traffic, counts: Counts) -> None:
    elapsed_s = readings.number("dut_elapsed_s")
    if not elapsed_s or not traffic.rate_pps or traffic.pattern not in ("constant", "poisson"):
        return
    stall_s = (readings.number("gen_longest_stall_us") or 0) / 1e6
    apart_s = abs(elapsed_s - counts.window_s) + stall_s + _EDGES_S
    slack = counts.sent * _AGREEMENT_SHARE + traffic.rate_pps * apart_s + 5 * math.sqrt(counts.sent)
    back = counts.received + sum(filter(None, map(readings.number, _FAULT_COUNTERS)))
    taken, passed = map(readings.number, ("dut_rx_packets", "dut_tx_packets"))
    if taken is not None and taken > counts.sent + slack:
        readings.doubts.append(
            f"the DUT counted {taken:,.0f} frames in, and the generator sent {counts.sent:,}"
        )
    if passed is not None and abs(passed - back) > slack:
        readings.doubts.append(
            f"the DUT counted {passed:,.0f} frames out, and the generator got {back:,.0f} back"
        )


def judge(readings: Readings, traffic: Traffic, ring_size: int, *, virtual: bool) -> None:
    """Whether a trial is invalid goes by the generator alone, never by how well the DUT did."""
    counts = _check_rate(readings, traffic, Counts.of_generator(readings))
    for name in ("sent", "received", "window_s"):
        del readings.values[f"gen_{name}"]
    add_counts(readings, counts)
    _add_frames(readings, traffic)
    add_latency(readings, "no frame came back" if counts.sent else "nothing was sent")
    readings.set("rate_pps", traffic.rate_pps, "the rate is max")
    stall_s = (readings.number("gen_longest_stall_us") or 0) / 1e6
    if (backlog := min(stall_s * (traffic.rate_pps or 0), counts.sent)) > ring_size:
        readings.values["gen_backlog_frames"] = round(backlog)

    # On a virtual link the DUT's Tx ring is the generator's Rx ring.
    unread = (readings.number("dut_drops_tx_full") or 0) if virtual else 0
    if traffic.rate_pps is None:
        unread = min(unread, counts.lost)
        saturated = counts.lost - unread > counts.sent * _SATURATED_LOSS and (
            unread <= counts.received * _SATURATED_LOSS
        )
        readings.values["limited_by"] = "dut" if saturated else "generator"
    _check_own_drops(readings, counts, 0 if traffic.rate_pps is None else unread)
    if not virtual:
        _check_paths(readings)
    if not readings.invalid:
        _check_against_dut(readings, traffic, counts)


def generator_may_have_lost(trial: Trial) -> str | None:
    """How the generator could account for all of a valid trial's loss, if it could."""
    sent, received = trial.number("sent"), trial.number("received")
    if sent is None or received is None or sent == received:
        return None
    causes = {
        "gen_dropped_frames": "the generator dropped frames on its receive side",
        "gen_backlog_frames": "the generator stalled, and catching up may have overflowed the "
        "DUT's ring",
    }
    return next(
        (why for n, why in causes.items() if sent - received <= (trial.number(n) or 0)), None
    )


def judge_replay(readings: Readings) -> None:
    counts = Counts.of_dut(readings)
    dropped = any(value for name, value in readings.values.items() if name.startswith("dut_drops"))
    if not dropped and abs(counts.lost) <= _IN_FLIGHT_FRAMES:
        counts = replace(counts, sent=counts.received)
    if not counts.sent:
        readings.invalid.append("the DUT took no frames")
    add_counts(readings, counts)
    add_latency(readings, "link=replay has no generator to time frames")
    readings.values["limited_by"] = "dut"


def explain_absences(readings: Readings, reason: str) -> None:
    for column in FIXED_COLUMNS:
        if column not in readings.values:
            readings.absent.setdefault(column, reason)
