"""Makes one trial of the slices that a point had from one start of its DUT."""

import re
from collections.abc import Sequence
from statistics import mode

from pollbench.analysis.store.histogram import Histogram
from pollbench.analysis.store.records import FAULTY_FRAMES, Readings
from pollbench.testbed.trials import verdict
from pollbench.testbed.trials.counts import Counts, required

_ADDS_UP = re.compile(
    "|".join([*FAULTY_FRAMES, r"dut_drops\w*", "dut_[rt]x_packets", "dut_(empty_)?polls"])
)
_OVER_TIME = ("cpu_cores", "dut_useful_cores")
_HOLDS = re.compile(
    r"rate_pps|timestamp_method|dut_pool_packed|dut_(sleep|wake)_(cost|overshoot|latency)_us"
)


def _total(slices: Sequence[Readings], name: str) -> float:
    return sum(required(each, name) for each in slices)


def join(slices: Sequence[Readings]) -> Readings:
    """It has the readings that add up. Invalid slices are left out, as invalid trials are."""
    valid = [each for each in slices if not each.invalid]
    if len(valid) * 3 < len(slices):
        reason = next(each.invalid[0] for each in slices if each.invalid)
        return Readings(invalid=[f"most of its slices were invalid: {reason}"])
    first = valid[0]
    whole = Readings({"slices": len(valid), "invalid_slices": len(slices) - len(valid)})
    sent, received, window_s = (_total(valid, name) for name in ("sent", "received", "window_s"))
    verdict.add_counts(whole, Counts(round(sent), round(received), window_s))
    for name in (*filter(_ADDS_UP.fullmatch, first.values), *_OVER_TIME):
        if any(each.number(name) is None for each in valid):
            continue
        if name in _OVER_TIME:
            used_s = sum(required(each, name) * required(each, "window_s") for each in valid)
            whole.values[name] = used_s / window_s
        else:
            whole.values[name] = _total(valid, name)
    whole.values |= {name: first.values[name] for name in filter(_HOLDS.fullmatch, first.values)}
    if limits := [each.values["limited_by"] for each in valid if "limited_by" in each.values]:
        whole.values["limited_by"] = mode(limits)
    if timed := [each.histograms["latency"] for each in valid if "latency" in each.histograms]:
        whole.histograms["latency"] = Histogram.merged(timed)
    verdict.add_latency(whole, first.absent.get("latency_p50_us", "no frame was timed"))
    whole.doubts = [doubt for each in valid for doubt in each.doubts][:1]
    lacking = {name: why for each in valid for name, why in each.absent.items()}
    whole.absent |= {name: why for name, why in lacking.items() if name not in whole.values}
    verdict.explain_absences(whole, "slices are too short for it")
    return whole
