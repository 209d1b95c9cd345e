"""Means, differences and ratios with Student-t confidence intervals."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean

CONFIDENCE = 0.95
INTERVAL_NAME = "95 % confidence interval"
# Where a confidence sequence is narrowest: this suits stopping after 6 to 100 repeats.
_MIXTURE_PRECISION = 0.5


@dataclass(frozen=True)
class Estimate:
    """A figure from `n` repeats. Its bounds are None when the repeats cannot give any."""

    mean: float
    low: float | None
    high: float | None
    n: int

    def above(self, value: float) -> bool:
        """Whether the whole interval is above `value`; never true without an interval."""
        return self.low is not None and self.low > value

    def below(self, value: float) -> bool:
        return self.high is not None and self.high < value


@lru_cache(maxsize=1024)
def t_factor(degrees_of_freedom: float, confidence: float = CONFIDENCE) -> float:
    """Standard errors on each side of a two-sided interval."""
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, (1 + confidence) / 2))


def sequence_confidence(n: int, confidence: float = CONFIDENCE) -> float:
    """The level at which Student's intervals, after every repeat, all hold with `confidence`.

    From Wang and Ramdas, "Anytime-valid t-tests and confidence sequences for Gaussian means with
    unknown variance". It is 1 where n repeats are too few for any interval.
    """
    from scipy.special import stdtr

    total = n + _MIXTURE_PRECISION
    share = ((1 - confidence) ** 2 * _MIXTURE_PRECISION / total) ** (1 / n)
    if n < 2 or total * share <= _MIXTURE_PRECISION:
        return 1.0
    factor = math.sqrt((n - 1) * total * (1 - share) / (total * share - _MIXTURE_PRECISION))
    return 2 * float(stdtr(n - 1, factor)) - 1


def _covariance_of_means(a: Sequence[float], b: Sequence[float]) -> float:
    mean_a, mean_b = fmean(a), fmean(b)
    products = math.fsum((x - mean_a) * (y - mean_b) for x, y in zip(a, b, strict=True))
    return products / (len(a) - 1) / len(a)


def mean_interval(
    samples: Iterable[float | None], confidence: float = CONFIDENCE
) -> Estimate | None:
    """The mean of the samples that are not None or NaN; None if there is no such sample."""
    values = [value for value in samples if value is not None and math.isfinite(value)]
    if len(values) < 2:
        return Estimate(values[0], None, None, 1) if values else None
    mean = fmean(values)
    half = t_factor(len(values) - 1, confidence) * math.sqrt(_covariance_of_means(values, values))
    return Estimate(mean, mean - half, mean + half, len(values))


def paired_difference(
    pairs: Iterable[tuple[float, float]], confidence: float = CONFIDENCE
) -> Estimate | None:
    """The mean of first minus second. Pairing cancels drift that both members saw."""
    return mean_interval((first - second for first, second in pairs), confidence)


def paired_ratio(
    pairs: Iterable[tuple[float, float]], confidence: float = CONFIDENCE
) -> Estimate | None:
    """The mean of the firsts over that of the seconds, with Fieller's interval.

    There are no bounds when the denominator cannot be told from zero.
    """
    listed = list(pairs)
    top, bottom = [pair[0] for pair in listed], [pair[1] for pair in listed]
    if not listed or fmean(bottom) == 0:
        return None
    n, mean_top, mean_bottom = len(listed), fmean(top), fmean(bottom)
    ratio = mean_top / mean_bottom
    if n == 1:
        return Estimate(ratio, None, None, n)
    # Solving for the distance from `ratio` avoids subtracting nearly equal squares.
    residuals = [x - ratio * y for x, y in listed]
    t_squared = t_factor(n - 1, confidence) ** 2
    a = mean_bottom**2 - t_squared * _covariance_of_means(bottom, bottom)
    if a <= 0:
        return Estimate(ratio, None, None, n)
    b = t_squared * _covariance_of_means(residuals, bottom)
    root = math.sqrt(b * b + a * t_squared * _covariance_of_means(residuals, residuals))
    return Estimate(ratio, ratio + (-b - root) / a, ratio + (-b + root) / a, n)


def unpaired_difference(
    first: Sequence[float], second: Sequence[float], confidence: float = CONFIDENCE
) -> Estimate | None:
    """Mean of `first` minus mean of `second`, with Welch's interval; `n` is the smaller count."""
    if not first or not second:
        return None
    difference, n = fmean(first) - fmean(second), min(len(first), len(second))
    if n == 1:
        return Estimate(difference, None, None, n)
    a, b = _covariance_of_means(first, first), _covariance_of_means(second, second)
    if a + b == 0:
        return Estimate(difference, difference, difference, n)
    share = a / (a + b)
    freedom = 1 / (share**2 / (len(first) - 1) + (1 - share) ** 2 / (len(second) - 1))
    half = t_factor(freedom, confidence) * math.sqrt(a + b)
    return Estimate(difference, difference - half, difference + half, n)
