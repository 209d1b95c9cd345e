"""For each metric, which direction is worse and how large a change has to be to matter."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pollbench.analysis import units
from pollbench.analysis.columns import describe, digits
from pollbench.analysis.errors import InputError, suggest

_SECONDS_PER_UNIT = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0}


@dataclass(frozen=True)
class Rule:
    higher_is_worse: bool
    # A change matters if it is larger than this share of BASE and larger than this amount.
    relative: float = 0
    absolute: float = 0
    # Latency's noise is a factor rather than an amount, with rare huge values.
    logarithmic: bool = False

    def threshold(self, base: float) -> float:
        return max(self.relative * abs(base), self.absolute)

    def text(self, metric: str) -> str:
        share = f"{digits(self.relative * 100)} %" if self.relative else ""
        amount = describe(metric).text(self.absolute) if self.absolute else ""
        return " and ".join(filter(None, (share, amount))) or "any change"


# Metrics that are compared unless switched off. The first pattern that matches applies.
_COMPARED = {
    r"throughput\w*_pps|rx_pps": Rule(False, relative=0.02),
    r"(burst|back_to_back)\w*_frames": Rule(False, relative=0.05),
    r"loss_ratio": Rule(True, absolute=0.001),
    r"latency_p50_us": Rule(True, relative=0.10, absolute=1, logarithmic=True),
    r"latency_p99_us": Rule(True, relative=0.25, absolute=5, logarithmic=True),
    r"cpu_cores": Rule(True, relative=0.05, absolute=0.02),
    r"(package|system)_watts": Rule(True, relative=0.03),
    r"(recovery|reset)\w*_[mu]?s": Rule(True, relative=0.10),
}
# Metrics that are compared once they are given a threshold.
_ON_REQUEST = {
    r"\w*_pps|\w*_bps|\w*useful_cycle_share": Rule(False),
    r"latency\w*_us": Rule(True, logarithmic=True),
    r"\w*(_[nmu]?s|_watts|_cores|joules|cycles|drops|wakeups|misses)(_\w+)?": Rule(True),
}


def _match(metric: str, rules: Mapping[str, Rule]) -> Rule | None:
    return next((rule for name, rule in rules.items() if re.fullmatch(name, metric)), None)


def _amount(metric: str, text: str) -> float:
    unit = describe(metric).unit
    if unit in _SECONDS_PER_UNIT:
        return units.parse_seconds(text) / _SECONDS_PER_UNIT[unit]
    if unit == "pps" and (rate := units.parse_rate(text)).unit == "pps":
        return rate.amount
    match = re.fullmatch(r"(\d*\.?\d+) *(.*)", text, re.A)
    if match and unit not in ("pps", "%") and match[2] in ("", unit):
        return float(match[1])
    raise InputError(
        f"'{text}' is not a threshold for {metric}",
        "Give a percentage such as 5%, an amount in the metric's unit, or off.",
    )


def _with_threshold(metric: str, text: str) -> Rule:
    rule = _match(metric, _COMPARED) or _match(metric, _ON_REQUEST)
    if rule is None:
        raise InputError(
            f"it is not known whether more {metric} is better or worse",
            "Choose a rate, a time, loss, drops, CPU or power.",
        )
    if not text.endswith("%"):
        return replace(rule, relative=0, absolute=_amount(metric, text))
    if not (match := re.fullmatch(r"(\d*\.?\d+) *%", text, re.A)):
        raise InputError(f"'{text}' is not a percentage", f"Write it like {metric}=5%.")
    share = float(match[1]) / 100
    # A metric that is itself in percent changes by percentage points.
    if (column := describe(metric)).unit == "%":
        return replace(rule, relative=0, absolute=share * 100 / column.factor)
    return replace(rule, relative=share, absolute=0)


def rules_for(measured: Iterable[str], thresholds: Sequence[str] = ()) -> dict[str, Rule]:
    """The rules for these columns; a threshold reads METRIC=5%, METRIC=20us or METRIC=off."""
    metrics = [name for name in measured if not name.endswith(("_ci_low", "_ci_high"))]
    rules = {
        name: rule
        for pattern, rule in _COMPARED.items()
        for name in metrics
        # A search's upper bound is the same finding over again.
        if re.fullmatch(pattern, name) and "upper" not in name
    }
    for threshold in thresholds:
        metric, equals, text = (part.strip() for part in threshold.partition("="))
        if not equals:
            raise InputError(f"'{threshold}' is not METRIC=SIZE", "Write it like cpu_cores=5%.")
        if text == "off" and (metric in metrics or _match(metric, _COMPARED)):
            rules.pop(metric, None)
        elif metric in metrics:
            rules[metric] = _with_threshold(metric, text)
        else:
            raise InputError(f"neither run measured '{metric}'", suggest(metric, metrics))
    return rules
