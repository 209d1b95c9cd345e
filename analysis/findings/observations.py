"""One part of a claim: a condition on an estimate, and what the estimate says of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pollbench.analysis.columns import digits, outward, resolved
from pollbench.analysis.statistics.points import Repeats
from pollbench.analysis.statistics.stats import Estimate, t_factor
from pollbench.analysis.store.records import Verdict

_SAME_SIZE_FACTOR = 2
_MOST_REPEATS_FORETOLD = 100_000

# One value, or the ends of a range; (0, x) is "at most x".
Published = float | tuple[float, float] | None


@dataclass(frozen=True)
class Observation:
    """`above`, `below` and `within` make most of them."""

    label: str
    verdict: Verdict
    # Our value with its interval; None where nothing was measured.
    value: str | None = None
    # The condition, as in "below 1", or why there is no value.
    condition: str = ""
    # How our value stands to the published one.
    size: str | None = None
    # Ours over the published value, where that is clearly beyond the factor of the same size.
    far_factor: float | None = None
    # Whether that is of a ratio's distance from 1, the ratio itself being near enough.
    far_in_effect: bool = False
    # Whether it is within that factor; None without a published value.
    size_verdict: Verdict | None = None
    # Ours over the published value, where there is a single one.
    over_published: Estimate | None = None
    # Of an open one: what its interval resolves, and the repeats that would settle it.
    reach: str | None = None
    repeats_needed: int | None = None
    # How many comparisons it was picked from.
    comparisons: int = 1
    rests_on: Sequence[Repeats] = ()


def _amount(value: float, unit: str, significant: int = 3) -> str:
    return f"{digits(value * (100 if unit == '%' else 1), significant)} {unit}".strip()


def interval_text(estimate: Estimate, unit: str = "") -> str:
    """As in "12 µs (9 to 15, n = 5)". The unit "%" shows a ratio as a percentage."""
    factor = 100 if unit == "%" else 1
    bounds = "no interval"
    if estimate.low is not None and estimate.high is not None:
        bounds = outward(estimate.low * factor, estimate.high * factor)
        bounds = "alike in all" if math.isclose(estimate.low, estimate.high) else bounds
    value = f"{resolved(estimate, factor)} {unit}".strip()
    return f"{value} ({bounds}, n = {estimate.n})"


def _against_size(estimate: Estimate, ends: Sequence[float]) -> tuple[Verdict, float | None]:
    """With ours over the published where they are far apart. An end of 0 means "at most"."""
    least, most = ends[0] / _SAME_SIZE_FACTOR or -math.inf, ends[-1] * _SAME_SIZE_FACTOR
    if estimate.above(most) or estimate.below(least):
        return "fails", estimate.mean / (ends[-1] if estimate.above(most) else ends[0])
    return "holds" if estimate.above(least) and estimate.below(most) else "inconclusive", None


def _sized(
    found: Observation, estimate: Estimate, published: Published, unit: str, effect_sign: int = 0
) -> Observation:
    """`effect_sign` is the side of 1 on which a ratio is claimed to be; 0 for any other figure."""
    if published is None or estimate.low is None:
        return found
    ends = published if isinstance(published, tuple) else (published,)
    side = "above" if estimate.above(ends[-1]) else "below" if estimate.below(ends[0]) else None
    # An interval too wide to give the direction is consistent with anything.
    if side or found.verdict != "inconclusive":
        amounts = " to ".join(_amount(end, unit) for end in ends)
        found = replace(found, size=f"{side or 'consistent with'} the published {amounts}")
    if ends[0] < 0 or ends[-1] == 0:
        return found
    if len(ends) == 1 and estimate.high is not None:
        mean, low, high = (end / ends[0] for end in (estimate.mean, estimate.low, estimate.high))
        found = replace(found, over_published=Estimate(mean, low, high, estimate.n))
    verdict, factor = _against_size(estimate, ends)
    found = replace(found, size_verdict=verdict, far_factor=factor)
    if effect_sign and verdict != "fails":
        return _sized_as_effect(found, estimate, ends, effect_sign)
    return found


def _sized_as_effect(
    found: Observation, ratio: Estimate, ends: Sequence[float], sign: int
) -> Observation:
    """A saving of 1 % leaves about as much as one of 27 % does, and is not of its size."""
    effects = sorted(sign * (end - 1) for end in ends)
    if effects[0] <= 0:
        return found
    low, high = (
        end if end is None else sign * (end - 1) for end in (ratio.low, ratio.high)[::sign]
    )
    verdict, factor = _against_size(Estimate(sign * (ratio.mean - 1), low, high, ratio.n), effects)
    if verdict == "holds":
        return found
    return replace(found, size_verdict=verdict, far_factor=factor, far_in_effect=True)


def _repeats_needed(estimate: Estimate, half_width: float, distance: float) -> int | None:
    """Until the interval is narrower than `distance`, if the figure and its spread stay."""
    spread = half_width * math.sqrt(estimate.n) / t_factor(estimate.n - 1)
    n = estimate.n + 1
    while t_factor(n - 1) * spread / math.sqrt(n) > distance:
        if (n := math.ceil(n * 1.2)) > _MOST_REPEATS_FORETOLD:
            return None
    return n


def _open(found: Observation, estimate: Estimate, distance: float, unit: str) -> Observation:
    if estimate.low is None or estimate.high is None or estimate.n < 2:
        return found
    half = (estimate.high - estimate.low) / 2
    needed = _repeats_needed(estimate, half, distance)
    return replace(found, reach=f"±{_amount(half, unit, 2)}", repeats_needed=needed)


def _direction(
    label: str, estimate: Estimate, word: str, bound: float, unit: str, negligible: float | None
) -> Observation:
    beyond, short_of = estimate.above, estimate.below
    if word == "below":
        beyond, short_of = short_of, beyond
    found = Observation(
        label, "holds", interval_text(estimate, unit), f"{word} {_amount(bound, unit)}"
    )
    if short_of(bound):
        return replace(found, verdict="fails")
    if negligible is not None and short_of(negligible):
        condition = f"{found.condition}, and clearly not even {_amount(negligible, unit)}"
        return replace(found, verdict="fails", condition=condition)
    sign = 1 if word == "above" else -1
    to_absent = 0 if negligible is None else sign * (negligible - estimate.mean)
    if beyond(bound) and to_absent <= 0:
        return found
    distance = to_absent if to_absent > 0 else abs(estimate.mean - bound)
    return _open(replace(found, verdict="inconclusive"), estimate, distance, unit)


def _is_ratio(bound: float, unit: str) -> bool:
    return bound == 1 and unit in ("", "%")


def above(
    label: str,
    estimate: Estimate,
    bound: float,
    unit: str = "",
    published: Published = None,
    negligible: float | None = None,
) -> Observation:
    """Where there is no effect at all, the interval never leaves `bound`. So, as in `versus`,
    it fails if wholly short of `negligible`, and holds only with the figure beyond that."""
    found = _direction(label, estimate, "above", bound, unit, negligible)
    return _sized(found, estimate, published, unit, 1 if _is_ratio(bound, unit) else 0)


def below(
    label: str,
    estimate: Estimate,
    bound: float,
    unit: str = "",
    published: Published = None,
    negligible: float | None = None,
) -> Observation:
    found = _direction(label, estimate, "below", bound, unit, negligible)
    return _sized(found, estimate, published, unit, -1 if _is_ratio(bound, unit) else 0)


def within(
    label: str,
    estimate: Estimate,
    low: float,
    high: float,
    unit: str = "",
    published: Published = None,
) -> Observation:
    """For "does not change": an interval that merely contains no change is not enough."""
    condition = f"between {_amount(low, unit)} and {_amount(high, unit)}"
    found = Observation(label, "holds", interval_text(estimate, unit), condition)
    if estimate.below(low) or estimate.above(high):
        found = replace(found, verdict="fails")
    elif not (estimate.above(low) and estimate.below(high)):
        distance = min(abs(estimate.mean - end) for end in (low, high))
        found = _open(replace(found, verdict="inconclusive"), estimate, distance, unit)
    return _sized(found, estimate, published, unit)
