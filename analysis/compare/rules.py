"""For each metric, how large a change has to be to matter."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pollbench.analysis import metrics, units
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
    # How far two separate runs of one set-up are taken to differ, unless their history tells.
    allowance: Allowance = Allowance(0.10)

    def threshold(self, base: float) -> float:
        return max(self.relative * abs(base), self.absolute)

    def text(self, metric: str) -> str:
        return " and ".join(_sizes(metric, self.relative, self.absolute)) or "any change"


# Metrics that are compared unless switched off: the share and the amount that matter, and the
# allowance. Any other is compared once it is given a threshold.
_Sizes = tuple[float, float, Allowance]
_USUAL = Allowance(0.10)
_COMPARED: dict[str, _Sizes] = {
    r"throughput\w*_pps|rx_pps": (0.02, 0, _USUAL),
    r"(burst|back_to_back)\w*_frames": (0.05, 0, _USUAL),
    r"loss_ratio": (0, 0.001, Allowance(1, 0.001)),
    r"latency_p50_us": (0.10, 1, Allowance(0.10, 2)),
    r"latency_p99_us": (0.25, 5, Allowance(1, 10)),
    r"cpu_cores": (0.05, 0.02, Allowance(0.25)),
    r"(package|system)_watts": (0.03, 0, Allowance(0.05)),
    r"duplicated_frames": (0, 0, _USUAL),
    r"(recovery|reset)\w*_[mu]?s": (0.10, 0, _USUAL),
}


def _sizes_for(metric: str) -> _Sizes | None:
    return next((own for name, own in _COMPARED.items() if re.fullmatch(name, metric)), None)


def _rule(metric: str, declared: Mapping[str, str]) -> Rule:
    if not (worse := declared.get(metric) or metrics.metric(metric).worse):
        raise InputError(
            f"it is not known whether more {metric} is better or worse",
            'Choose a rate, a time, loss, drops, CPU or power, or give the reading a "worse".',
        )
    allowance = Allowance(1, 10) if re.fullmatch(r"latency\w*_us", metric) else _USUAL
    return Rule(worse == "higher", *(_sizes_for(metric) or (0, 0, allowance)))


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


def rules_for(
    measured: Iterable[str], thresholds: Sequence[str] = (), worse: Mapping[str, str] | None = None
) -> dict[str, Rule]:
    """The rules for these columns; a threshold reads METRIC=5%, METRIC=20us or METRIC=off.

    `worse` is what the parts declare of their own readings.
    """
    names = [name for name in measured if not name.endswith(("_ci_low", "_ci_high"))]
    rules = {
        name: _rule(name, {})
        for pattern in _COMPARED
        for name in names
        # A search's upper bound is the same finding over again.
        if re.fullmatch(pattern, name) and "upper" not in name
    }
    for metric, text in map(split_setting, thresholds):
        if text == "off" and (metric in names or _sizes_for(metric)):
            rules.pop(metric, None)
        elif metric in names:
            rule, (relative, absolute) = _rule(metric, worse or {}), _size(metric, text)
            rules[metric] = replace(rule, relative=relative, absolute=absolute)
        else:
            raise InputError(f"neither side measured '{metric}'", suggest(metric, names))
    return rules
