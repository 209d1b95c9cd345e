import random

import pytest
from scipy import stats

from pollbench.analysis.statistics.stats import (
    Estimate,
    mean_interval,
    paired_difference,
    paired_ratio,
    unpaired_difference,
)

A = [10.2, 9.7, 10.9, 10.1, 9.4]
B = [8.1, 7.2, 9.9, 8.0, 6.6]


def bounds(estimate):
    return pytest.approx((estimate.low, estimate.high))


def test_intervals_agree_with_scipy():
    assert tuple(stats.ttest_1samp(A, 0).confidence_interval()) == bounds(mean_interval(A))
    paired = paired_difference(zip(A, B, strict=True), 0.99)
    assert tuple(stats.ttest_rel(A, B).confidence_interval(0.99)) == bounds(paired)
    welch = stats.ttest_ind(A, B[:3], equal_var=False).confidence_interval()
    assert tuple(welch) == bounds(unpaired_difference(A, B[:3]))


def test_absent_samples_are_left_out_and_one_sample_has_no_interval():
    assert mean_interval([None, float("nan")]) is None
    single = mean_interval([None, 3.0])
    assert single == Estimate(3.0, None, None, 1)
    assert not single.above(0) and not single.below(9)


def test_a_ratios_bounds_are_where_a_t_test_starts_to_reject():
    ratio = paired_ratio(zip(A, B, strict=True))
    assert ratio.mean == pytest.approx(sum(A) / sum(B))
    for bound in (ratio.low, ratio.high):
        assert stats.ttest_rel(A, [bound * b for b in B]).pvalue == pytest.approx(0.05)


def test_a_ratios_interval_covers_the_truth_despite_shared_drift():
    rng = random.Random(1)
    covered = 0
    for _ in range(1000):
        drift = [rng.uniform(0.8, 1.2) for _ in range(5)]
        ratio = paired_ratio((d * rng.gauss(3, 0.1), d * rng.gauss(10, 0.3)) for d in drift)
        covered += ratio.low <= 0.3 <= ratio.high
    assert 930 <= covered <= 970


def test_a_ratio_over_nothing_or_noise_has_no_bounds():
    assert paired_ratio([(1, 0), (2, 0)]) is None
    assert paired_ratio([(1, 0.1), (1, 9)]).high is None
