"""The search methods against simulated devices."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pollbench.testbed.search.bisection import bisect
from pollbench.testbed.search.spec import Bounds, SearchSpec
from pollbench.testbed.search.throughput import METHODS

LINE_PPS = 14_880_952
CAPACITIES_PPS = (0.4e6, 3e6, 9.3e6, 14e6)
each_method = pytest.mark.parametrize("method", METHODS)


class Device:
    """Forwards up to a capacity, after a buffer has filled."""

    def __init__(self, capacity_pps, buffer_frames=0):
        self.capacity_pps, self.buffer_frames, self.trials = capacity_pps, buffer_frames, []

    def __call__(self, rate_pps, duration_s):
        self.trials.append((rate_pps, duration_s))
        sent = rate_pps * duration_s
        return max(0, sent - self.capacity_pps * duration_s - self.buffer_frames) / sent


def spec(**changes):
    return SearchSpec(1000, LINE_PPS, **{"goals": (0,), "width": 0.005, "duration_s": 60} | changes)


@each_method
@settings(max_examples=40, derandomize=True, deadline=None)
@given(capacity_pps=st.floats(2000, 14e6), width=st.floats(0.001, 0.1), verify=st.booleans())
def test_the_bounds_enclose_each_goals_limit_within_the_width(method, capacity_pps, width, verify):
    device = Device(capacity_pps)
    found = METHODS[method](spec(goals=(0, 0.02), width=width, verify=verify), device)
    for goal, bounds in found.items():
        assert bounds.lower_pps <= capacity_pps / (1 - goal) * (1 + 1e-12)
        assert capacity_pps / (1 - goal) <= bounds.upper_pps * (1 + 1e-12)
        assert bounds.upper_pps - bounds.lower_pps <= bounds.upper_pps * width * (1 + 1e-9)
        assert (bounds.lower_pps, 60) in device.trials
    assert all(999.9 <= rate_pps <= LINE_PPS + 0.1 for rate_pps, _ in device.trials)


def share_of_bisections_time(capacity_pps):
    spent_s = {}
    for method, search in METHODS.items():
        device = Device(capacity_pps, buffer_frames=2048)
        assert search(spec(), device)[0].lower_pps == pytest.approx(capacity_pps, rel=0.006)
        spent_s[method] = sum(duration_s for _, duration_s in device.trials)
    return spent_s["mlrsearch"] / spent_s["bisection"]


@pytest.mark.parametrize("capacity_pps", CAPACITIES_PPS)
def test_the_default_search_takes_at_most_a_third_of_bisections_trial_time(capacity_pps):
    assert share_of_bisections_time(capacity_pps) <= 1 / 3


@each_method
def test_the_two_ends_give_plain_answers(method):
    assert METHODS[method](spec(), Device(1e9))[0] == Bounds(pytest.approx(LINE_PPS), None)
    assert METHODS[method](spec(), Device(0))[0] == Bounds(None, pytest.approx(1000))


@each_method
def test_one_lost_frame_in_a_billion_fails_a_rate(method):
    found = METHODS[method](spec(), lambda rate_pps, _: 1e-9 if rate_pps > 5e6 else 0)
    assert found[0].lower_pps == pytest.approx(5e6, rel=0.005)


@each_method
def test_verification_forgives_a_loss_that_does_not_recur(method):
    def with_a_stall_in_the_first_long_trial_that_would_pass():
        device, stalls = Device(9e6), [1e-6]
        return lambda r, d: device(r, d) or (stalls.pop() if stalls and d == 60 else 0)

    strict, verified = (
        METHODS[method](spec(verify=v), with_a_stall_in_the_first_long_trial_that_would_pass())[0]
        for v in (False, True)
    )
    assert strict.upper_pps <= 9e6 < verified.upper_pps


@settings(derandomize=True)
@given(limit=st.integers(0, 1100))
def test_bisection_in_steps_of_one_is_exact(limit):
    expected = (limit, limit + 1) if 0 < limit < 1000 else (1000, None) if limit else (None, 1)
    assert bisect(lambda n: n <= limit, 1, 1000, lambda _: 1) == expected
