"""A result says when auto could not wait as it would have."""

from pollbench.analysis.findings import cautions
from tests.analysis.made_up import grid, plausible, write_run


def test_a_budget_that_made_auto_spin_is_named(tmp_path):
    def measure(point, rng):
        readings = plausible(point, rng)
        readings.values["dut_budget_too_tight"] = int(point["latency_budget"] == "5us")
        readings.values["dut_ring_limits_sleep"] = 0
        return readings

    points = grid(policy=["auto"], rate=["1kpps"], latency_budget=["5us", "300us"])
    (warning,) = cautions.warnings(write_run(tmp_path / "r", points, measure, repeats=2))
    assert warning.startswith("In 2 trials with a budget of 5us, no wait")
