"""The deployed rules on a real link, and the limit that they are all measured against."""

import math
from pathlib import Path

import pytest

import pollbench
from pollbench.analysis.statistics.points import Repeats
from pollbench.scenarios.tune import limit

COSTS = limit.Costs(poll_s=1e-6, sleep_s=9e-6, wake_s=4e-6, wake_latency_s=10e-6)


def test_each_rule_forwards_and_waits_in_its_own_way(quick, tmp_path):
    rules = ["ovs-sleep", "grout", "vpp-adaptive", "l3fwd-power", "dpdk-pmgmt"]
    keys = {"link": "vhost", "policy": rules, "pmgmt_pause": "1ms", "rate": "500pps"}
    result = pollbench.run("sweep", out=tmp_path, **quick | keys)
    rows = {row["policy"]: row for row in result.valid_trials.to_dict("records")}
    assert rows.keys() == set(rules)
    for policy, row in rows.items():
        assert row["received"] == row["sent"] > 0
        assert (row["dut_wakeups"] > 0) == (policy != "dpdk-pmgmt")
    # Each packet is followed by 512 quick polls, and every other poll by a pause.
    paused = rows["dpdk-pmgmt"]
    assert paused["dut_polls"] < 600 * paused["sent"] + 1e5 * paused["dut_elapsed_s"]


def test_a_mode_that_the_host_lacks_is_refused_with_what_it_needs(quick, tmp_path):
    if Path("/sys/devices/system/cpu/cpu0/cpufreq").exists():
        pytest.skip("this would set the machine's governor")
    with pytest.raises(pollbench.InputError, match="this mode needs root, and a cpufreq driver"):
        pollbench.run("sweep", out=tmp_path, policy="dpdk-pmgmt", pmgmt_mode="scale", **quick)


def test_virtio_gives_sent_buffers_back_long_before_its_ring_is_full(quick, tmp_path):
    keys = {"link": "vhost", "ring_size": 4096, "mempool": "stack", "rate": "50kpps"}
    result = pollbench.run("sweep", out=tmp_path, footprint="on", **quick | keys)
    (row,) = result.valid_trials.to_dict("records")
    assert row["received"] > 4096
    assert row["dut_footprint_buffers"] < 1.5 * 4096


@pytest.mark.parametrize(
    ("load", "budget_s", "percentile", "cores"),
    [
        # 10 us for the 100 packets of a budget, for half of them.
        (limit.Load(1e6, 1, False, 0.1), 100e-6, 50, 0.1 + 0.05),
        (limit.Load(1e6, 1, False, 0.1), 100e-6, 99, 0.1 + 0.099),
        (limit.Load(1e5, 1, True, 0), 95e-6, 50, 0.05),
        # The same sleeps, in a tenth of the time.
        (limit.Load(1e5, 0.1, False, 0.01), 100e-6, 50, 0.01 + 0.005),
        # An interrupt, of 5 us, serves 1.01 packets.
        (limit.Load(1e3, 1, False, 0), 100e-6, 50, 0.0025 / 1.01),
        # No wait is quick enough, so it spins for half of the time.
        (limit.Load(1e5, 1, False, 0.02), 5e-6, 50, 0.02 + 0.49),
        (limit.Load(0, 1, True, 0), 100e-6, 50, 0),
    ],
)
def test_the_limit_is_the_cheapest_way_to_have_enough_packets_on_time(
    load, budget_s, percentile, cores
):
    assert limit.least_cores(COSTS, load, budget_s, percentile) == pytest.approx(cores)


def test_the_costs_are_the_least_that_any_trial_shows():
    def point(**row):
        common = {"dut_elapsed_s": 1, "dut_useful_cores": 0.01, "dut_rx_packets": 1e4}
        return Repeats({"pattern": "ramp"}, [common | row])

    busy = point(cpu_cores=1, dut_empty_polls=33e6, dut_wakeups=0)
    woken = point(cpu_cores=0.04, dut_empty_polls=1e5, dut_wakeups=1e4)
    auto = point(dut_sleep_cost_us=7, dut_wake_cost_us=8, dut_wake_latency_us=6, rate_pps=1e4)
    costs = limit.costs_of([busy, woken, auto])
    assert all(map(math.isclose, vars(costs).values(), (30e-9, 7e-6, 3e-6, 6e-6)))
    assert limit.costs_of([busy, woken]) is None
    assert limit.load_of([auto]) is None
