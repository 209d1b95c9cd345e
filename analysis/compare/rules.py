"""For each metric, which direction is worse and how large a change has to be to matter."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pollbench.analysis import units
from pollbench.analysis.columns import describe, digits
from pollbench.analysis.errors import InputError, suggest

_SECONDS_PER_UNIT = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0}


@dataclass(frozen=True)
class Allowance:
    """The larger of a share of the smaller figure and an amount."""

    relative: float = 0
    absolute: float = 0

    def amount(self, base: float, new: float) -> float:
        return max(self.relative * min(abs(base), abs(new)), self.absolute)

    def text(self, metric: str) -> str:
        return " or ".join(_sizes(metric, self.relative, self.absolute)) or "nothing"


def _sizes(metric: str, relative: float, absolute: float) -> list[str]:
    share = f"{digits(relative * 100)} %" if relative else ""
    return list(filter(None, (share, describe(metric).text(absolute) if absolute else "")))


@dataclass(frozen=True)
class Rule:
    higher_is_worse: bool
    # A change matters if it is larger than this share of BASE and larger than this amount.
    relative: float = 0
    absolute: float = 0
    # Latency's noise is a factor rather than an amount, with rare huge values.
    logarithmic: bool = False
    # How far two separate runs of one set-up are taken to differ, unless their history tells.
    allowance: Allowance = Allowance(0.10)

    def threshold(self, base: float) -> float:
        return max(self.relative * abs(base), self.absolute)

    def text(self, metric: str) -> str:
        return " and ".join(_sizes(metric, self.relative, self.absolute)) or "any change"


# Metrics that are compared unless switched off. The first pattern that matches applies.
_COMPARED = {
    r"throughput\w*_pps|rx_pps": Rule(False, relative=0.02),
    r"(burst|back_to_back)\w*_frames": Rule(False, relative=0.05),
    r"loss_ratio": Rule(True, absolute=0.001, allowance=Allowance(1, 0.001)),
    r"latency_p50_us": Rule(
        True, relative=0.10, absolute=1, logarithmic=True, allowance=Allowance(0.10, 2)
    ),
    r"latency_p99_us": Rule(
        True, relative=0.25, absolute=5, logarithmic=True, allowance=Allowance(1, 10)
    ),
    r"cpu_cores": Rule(True, relative=0.05, absolute=0.02, allowance=Allowance(0.25)),
    r"(package|system)_watts": Rule(True, relative=0.03, allowance=Allowance(0.05)),
    r"duplicated_frames": Rule(True),
    r"(recovery|reset)\w*_[mu]?s": Rule(True, relative=0.10),
}
# Metrics that are compared once they are given a threshold.
_ON_REQUEST = {
    r"\w*_pps|\w*_bps|\w*useful_cycle_share": Rule(False),
    r"latency\w*_us": Rule(True, logarithmic=True, allowance=Allowance(1, 10)),
    r"(misdelivered|cut|corrupted)_frames": Rule(True),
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


def _size(metric: str, text: str) -> tuple[float, float]:
    """A share and an amount, of which one is zero."""
    if not text.endswith("%"):
        return 0, _amount(metric, text)
    if not (match := re.fullmatch(r"(\d*\.?\d+) *%", text, re.A)):
        raise InputError(f"'{text}' is not a percentage", f"Write it like {metric}=5%.")
    share = float(match[1]) / 100
    # A metric that is itself in percent changes by percentage points.
    column = describe(metric)
    return (0, share * 100 / column.factor) if column.unit == "%" else (share, 0)


def _with_threshold(metric: str, text: str) -> Rule:
    rule = _match(metric, _COMPARED) or _match(metric, _ON_REQUEST)
    if rule is None:
        raise InputError(
            f"it is not known whether more {metric} is better or worse",
            "Choose a rate, a time, loss, drops, CPU or power.",
        )
    relative, absolute = _size(metric, text)
    return replace(rule, relative=relative, absolute=absolute)


def split_setting(setting: str) -> tuple[str, str]:
    metric, equals, text = (part.strip() for part in setting.partition("="))
    if not equals:
        raise InputError(f"'{setting}' is not METRIC=SIZE", "Write it like cpu_cores=5%.")
    return metric, text


def with_allowances(rules: Mapping[str, Rule], allowances: Sequence[str]) -> dict[str, Rule]:
    """Each reads METRIC=SIZE, as a threshold does."""
    changed = dict(rules)
    for metric, text in map(split_setting, allowances):
        if metric not in rules:
            raise InputError(f"--allowance: '{metric}' is not compared", suggest(metric, rules))
        changed[metric] = replace(rules[metric], allowance=Allowance(*_size(metric, text)))
    return changed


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
    for metric, text in map(split_setting, thresholds):
        if text == "off" and (metric in metrics or _match(metric, _COMPARED)):
            rules.pop(metric, None)
        elif metric in metrics:
            rules[metric] = _with_threshold(metric, text)
        else:
            raise InputError(f"neither side measured '{metric}'", suggest(metric, metrics))
    return rules
