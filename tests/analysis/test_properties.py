"""Seeded property tests of the unit parsers and the histogram."""

import json
import math
from contextlib import suppress
from fractions import Fraction

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pollbench.analysis import units
from pollbench.analysis.columns import quantity
from pollbench.analysis.errors import InputError
from pollbench.analysis.store.histogram import Histogram

seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
amounts = st.decimals("0.001", "999999", places=3)
samples = st.lists(st.tuples(st.integers(0, 10**12), st.integers(1, 5)), min_size=1, max_size=30)
PARSERS = (units.parse_seconds, units.parse_ratio, units.parse_rate, units.parse_size)


@seeded
@given(st.text() | st.text("0123456789.,e+- %kMGpbsunµ/itBx:"))
def test_any_text_is_parsed_or_refused(text):
    for parse in PARSERS:
        with suppress(InputError):
            value = parse(text)
            value = getattr(value, "amount", value)
            assert isinstance(value, str) or 0 <= value < math.inf


@seeded
@given(amounts, st.sampled_from(["ns", "us", "µs", " ms", "s", "min"]))
def test_a_time_survives_being_stored(amount, unit):
    seconds = units.parse_seconds(f"{amount}{unit}")
    stored = units.format_seconds(seconds)
    assert units.parse_seconds(stored) == seconds
    assert quantity(stored) == (pytest.approx(seconds * 1e6), "µs")


@seeded
@given(amounts, st.sampled_from(["pps", "kpps", " Mpps", "Mbps", " Gbit/s", "G"]))
def test_a_rate_survives_being_stored(amount, unit):
    rate = units.parse_rate(f"{amount}{unit}")
    assert units.parse_rate(str(rate)) == rate
    assert quantity(str(rate))[0] == pytest.approx(rate.amount)


@pytest.mark.parametrize(
    ("text", "pps"),
    [("1.5 Mpps", 1.5e6), ("10G", 14_880_952), ("10 Gbit/s", 14_880_952), ("50%", 7_440_476)],
)
def test_rates_are_read_as_people_type_them(text, pps):
    assert units.parse_rate(text).pps(64, 10e9) == pytest.approx(pps, abs=1)


@pytest.mark.parametrize("text", ["1M", "1000", "10GBps", "1,5Mpps", "-1pps", "101%", "nan"])
def test_an_ambiguous_rate_is_refused(text):
    with pytest.raises(InputError):
        units.parse_rate(text)


@seeded
@given(samples, st.sampled_from(["0", "1", "50", "90", "99", "99.9", "100"]))
def test_a_percentile_is_within_1_percent_of_the_exact_one(pairs, percent):
    values = sorted(value for value, count in pairs for _ in range(count))
    exact = values[max(1, math.ceil(len(values) * Fraction(percent) / 100)) - 1]
    assert Histogram.of(pairs).percentile_ns(float(percent)) == pytest.approx(exact, rel=0.01)


@seeded
@given(samples, samples)
def test_merging_equals_counting_together_and_survives_json(first, second):
    merged = Histogram.merged([Histogram.of(first), Histogram(), Histogram.of(second)])
    assert merged == Histogram.of(first + second)
    assert merged.count == sum(count for _, count in first + second)
    assert Histogram.from_json(json.loads(json.dumps(merged.to_json()))) == merged


def test_an_empty_histogram_has_no_figures():
    assert Histogram().percentile_ns(50) is None and Histogram().mean_ns is None
