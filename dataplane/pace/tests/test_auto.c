/* Policy auto on a simulated host, where a sleep costs 25 us of CPU and a wake-up 15. */
#include "pace/tests/simulated_host.h"

static double said(const char *name)
{
    return reported(&pace_auto, host.policy, host.now_ns, name);
}

static double latency_us(double quantile)
{
    return (double)pb_histogram_quantile(&host.latencies, quantile) / US;
}

static void assert_status(bool holding, const char *cause)
{
    struct pace_status status = pace_auto.status(host.policy);
    assert_string_equal(status.cause == NULL ? "none" : status.cause, cause);
    assert_int_equal(status.holding, holding);
}

UNIT_TEST(it_follows_the_load_up_and_down)
{
    start(16384, true, "--latency-budget-ns=100000");
    run(0, SECOND);
    assert_between(said("interrupt_share"), 0.99, 1);
    assert_between(host.cpu_cores, 0, 0.002);
    run(1e3, SECOND);
    assert_between(said("interrupt_share"), 0.99, 1);
    run(1e6, SECOND);
    assert_between(said("sleep_share"), 0.99, 1);
    assert_between(latency_us(0.5), 65, 100);
    run(1e3, SECOND);
    assert_between(said("interrupt_share"), 0.99, 1);
    assert_status(true, "none");
}

UNIT_TEST(it_holds_each_percentile_under_each_pattern_and_through_steps)
{
    static const struct {
        const char *settings;
        double quantile;
    } budgets[] = {
        {"--latency-budget-ns=400000", 0.5},
        {"--latency-budget-ns=400000 --latency-percentile=99", 0.99},
        {"--latency-budget-ns=400000 --latency-percentile=99.9", 0.999},
    };
    static const double steps_pps[] = {1e3, 1e6, 1e4, 1e5};
    for (unsigned budget = 0; budget < 3; budget++) {
        for (enum pattern pattern = CONSTANT; pattern < PATTERNS; pattern++) {
            start(16384, true, budgets[budget].settings);
            host.pattern = pattern;
            for (unsigned step = 0; step < 4; step++) {
                run(steps_pps[step], SECOND);
                assert_between(latency_us(budgets[budget].quantile), 1, 400);
                assert_between(host.cpu_cores, 0, 0.1 + steps_pps[step] * 60e-9);
                /* It allows for a next hop, which this host lacks and 10 Mpps would swamp. */
                if (pattern != BURSTS || steps_pps[step] < 1e6)
                    assert_between(said("budget_held"), 1, 1);
            }
        }
    }
}

UNIT_TEST(a_median_holds_for_bursts_of_any_length)
{
    for (int burst_us = 100; burst_us <= 1500; burst_us += 50) {
        start(16384, true, "--latency-budget-ns=300000");
        host.pattern = BURSTS;
        host.burst_ns = burst_us * 1e3;
        run(2e4, SECOND / 2);
        assert_between(latency_us(0.5), 1, 300);
    }
}

UNIT_TEST(it_costs_little_more_than_the_cheaper_wait_at_any_poisson_rate)
{
    for (int rate_pps = 500; rate_pps < 200000; rate_pps *= 2) {
        start(16384, true, "--latency-budget-ns=150000");
        host.pattern = POISSON;
        run(rate_pps, SECOND);
        double by_interrupts = (WAKE_COST_NS + POLL_NS) / (1e9 / rate_pps + (double)host.wake_ns);
        double by_sleeps = (SLEEP_COST_NS + POLL_NS) / 300e3;
        assert_between(host.cpu_cores - rate_pps * 50e-9, 0, fmin(by_interrupts, by_sleeps) + 0.02);
    }
}

UNIT_TEST(it_sleeps_in_a_burst_and_waits_for_an_interrupt_between_them)
{
    start(16384, true, "--latency-budget-ns=100000");
    host.pattern = BURSTS;
    run(1e4, SECOND);
    assert_between(said("interrupt_share"), 0.8, 0.9);
    assert_between(host.cpu_cores, 0, 0.03);
}

UNIT_TEST(it_sleeps_where_the_port_has_no_interrupts)
{
    start(16384, false, "--latency-budget-ns=300000");
    run(0, SECOND);
    assert_between(said("sleep_share"), 1, 1);
    assert_between(host.cpu_cores, 0.04, 0.05);
}

UNIT_TEST(it_subtracts_an_overshoot_that_has_grown_within_200_ms)
{
    start(16384, false, "--latency-budget-ns=300000 --latency-percentile=99");
    run(1e5, SECOND);
    host.overshoot_ns = 180 * US;
    run(1e5, 200 * MS);
    run(1e5, 100 * MS);
    assert_between(latency_us(0.99), 150, 300);
    assert_between(said("sleep_share"), 1, 1);
}

UNIT_TEST(it_spins_within_200_ms_once_waits_end_too_late_and_returns_to_them)
{
    static const char *const settings[] = {"--latency-budget-ns=100000",
                                           "--latency-budget-ns=300000 --latency-percentile=99"};
    for (unsigned tail = 0; tail < 2; tail++) {
        for (int rate_pps = 1000; rate_pps <= 100000; rate_pps *= 100) {
            start(16384, true, settings[tail]);
            host.pattern = POISSON;
            run(rate_pps, SECOND);
            host.overshoot_ns = host.wake_ns = 600 * US;
            run(rate_pps, 200 * MS);
            run(rate_pps, SECOND);
            assert_between(latency_us(tail ? 0.99 : 0.5), 0, 100);
            assert_between(said("slow_wakeups"), 1, 1);
            host.overshoot_ns = host.wake_ns = 30 * US;
            run(0, tail ? 20 * SECOND : 3 * SECOND);
            run(rate_pps, SECOND);
            assert_between(said("spin_share"), 0, 0);
        }
    }
}

UNIT_TEST(a_tail_holds_on_a_host_that_wakes_late_now_and_then)
{
    start(16384, true, "--latency-budget-ns=300000 --latency-percentile=99");
    host.late_every = 40;
    host.late_ns = 2 * MS;
    run(1e5, 200 * MS);
    run(1e5, 3 * SECOND);
    assert_between(latency_us(0.99), 0, 300);
    assert_status(true, "slow_wakeups");
}

UNIT_TEST(stalls_that_spinning_meets_too_are_reported_and_not_spun_for)
{
    start(16384, true, "--latency-budget-ns=300000 --latency-percentile=99");
    host.stall_every_ns = 30 * MS;
    host.stall_ns = 2 * MS;
    run(1e5, SECOND);
    run(1e5, 2 * SECOND);
    assert_between(said("spin_share"), 0, 0.1);
    assert_between(said("budget_held"), 0, 0);
    assert_between(said("host_stalls"), 1, 1);
    assert_between(said("late_share"), 0.05, 0.075);
    assert_status(false, "host_stalls");
}

UNIT_TEST(the_first_packet_after_a_silence_is_within_the_budget)
{
    start(16384, true, "--latency-budget-ns=200000 --latency-percentile=99");
    host.wake_ns = 500 * US; /* as from a deep idle state, which the calibration never reached */
    run(0, 300 * MS);
    run(1e5, 20 * US);
    assert_between(latency_us(1), 0.1, 200);
    run(0, 300 * MS);
    assert_between(said("sleep_share"), 1, 1);
}

UNIT_TEST(the_ring_bounds_the_sleep_at_any_load)
{
    start(2048, false, "--latency-budget-ns=1000000");
    run(1e3, SECOND);
    assert_between(host.longest_vacation_ns, 80 * US, 2048 / 14.88e6 * 1e9);
    assert_between(said("ring_limits_sleep"), 1, 1);

    start(2048, false, "--latency-budget-ns=1000000 --peak-rate-pps=2000000");
    run(1e3, SECOND);
    assert_between(host.longest_vacation_ns, 600 * US, 2048 / 2e6 * 1e9);

    start(256, true, "--latency-budget-ns=1000000");
    run(0, 200 * MS);
    assert_between(said("spin_share"), 1, 1);
    assert_status(true, "ring_limits_sleep");
}

UNIT_TEST(a_budget_too_tight_means_spinning_even_when_idle)
{
    start(16384, true, "--latency-budget-ns=10000");
    for (int rate_pps = 0; rate_pps <= 1000000; rate_pps += 500000) {
        run(rate_pps, SECOND / 4);
        assert_between(said("spin_share"), 1, 1);
        assert_between(said("budget_too_tight"), 1, 1);
        assert_status(true, "budget_too_tight");
    }
    host.packet_ns = 20 * US;
    run(1e4, SECOND / 2);
    assert_status(false, "budget_too_tight");
}

UNIT_TEST(it_saves_above_two_thirds_of_a_core_and_reports_an_overload)
{
    start(16384, true, "--latency-budget-ns=500000 --latency-percentile=99");
    host.packet_ns = 2 * US;
    host.pattern = POISSON;
    run(4e5, SECOND);
    run(4e5, SECOND);
    assert_between(host.cpu_cores, 0.8, 0.9);
    assert_between(latency_us(0.99), 100, 500);
    run(6e5, SECOND);
    assert_between(said("spin_share"), 0.95, 1);
    assert_between(said("overloaded"), 1, 1);
    assert_status(false, "overloaded");
    run(1e5, SECOND / 2);
    assert_between(said("sleep_share"), 0.99, 1);
    assert_status(true, "none");
}

UNIT_TEST(it_leaves_time_for_the_work_on_the_real_burst)
{
    double vacations_ns[2];
    for (unsigned large = 0; large < 2; large++) {
        start(16384, false, "--latency-budget-ns=300000 --latency-percentile=99");
        host.packet_ns = US;
        host.burst = large ? 256 : 8;
        run(6e5, SECOND);
        run(6e5, SECOND);
        assert_between(latency_us(0.99), 100, 300);
        vacations_ns[large] = (double)host.longest_vacation_ns;
    }
    assert_between(vacations_ns[1] / vacations_ns[0], 0.2, 0.7);
}

UNIT_TEST(a_new_budget_takes_effect_at_once)
{
    start(16384, true, "--latency-budget-ns=10000");
    run(1e5, 100 * MS);
    for (uint64_t budget_us = 400; budget_us >= 100; budget_us /= 4) {
        pace_auto.set_budget(host.policy, budget_us * US);
        run(1e5, 100 * MS);
        assert_between(latency_us(0.5), 0.8 * (double)budget_us, budget_us);
        assert_int_equal(pace_auto.status(host.policy).budget_ns, budget_us * US);
    }
}

UNIT_TEST(sleeps_that_outlasted_the_ring_are_taken_again_once_they_are_punctual)
{
    start(2048, false, "--latency-budget-ns=1000000 --latency-percentile=99");
    host.overshoot_ns = 500 * US;
    run(1e4, 8 * SECOND);
    assert_between(said("spin_share"), 0.98, 1);
    host.overshoot_ns = 30 * US;
    run(1e4, 2 * SECOND);
    run(1e4, SECOND);
    assert_between(said("sleep_share"), 1, 1);
}

UNIT_TEST(work_that_outlasts_the_budget_is_not_blamed_on_the_host)
{
    start(16384, true, "--latency-budget-ns=50000");
    host.packet_ns = 60 * US;
    run(5e3, SECOND);
    assert_between(said("budget_too_tight"), 1, 1);
    assert_between(said("slow_wakeups") + said("host_stalls") + said("budget_held"), 0, 0);
}

UNIT_TEST(another_programs_loop_that_is_never_idle_is_not_overloaded)
{
    start(16384, false, "");
    for (uint64_t end_ns = host.now_ns + SECOND; host.now_ns < end_ns; host.now_ns += 2 * US)
        pace_auto.next(host.policy, &(struct pace_round){host.now_ns, 2, false, 1, 2, 32, true});
    assert_between(said("spin_share"), 0.9, 1);
    assert_status(true, "none");
}

UNIT_TEST(it_raises_no_interrupts_between_packets_that_come_a_burst_to_a_wake_up)
{
    start(16384, true, "--latency-budget-ns=45000");
    run(1e4, SECOND / 4);
    assert_between(said("interrupt_share"), 0.9, 1);
    run(5e6, SECOND / 4);
    run(5e6, SECOND / 4);
    assert_between(said("interrupt_share"), 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_follows_the_load_up_and_down),
        cmocka_unit_test(it_holds_each_percentile_under_each_pattern_and_through_steps),
        cmocka_unit_test(a_median_holds_for_bursts_of_any_length),
        cmocka_unit_test(it_costs_little_more_than_the_cheaper_wait_at_any_poisson_rate),
        cmocka_unit_test(it_sleeps_in_a_burst_and_waits_for_an_interrupt_between_them),
        cmocka_unit_test(it_sleeps_where_the_port_has_no_interrupts),
        cmocka_unit_test(it_subtracts_an_overshoot_that_has_grown_within_200_ms),
        cmocka_unit_test(it_spins_within_200_ms_once_waits_end_too_late_and_returns_to_them),
        cmocka_unit_test(a_tail_holds_on_a_host_that_wakes_late_now_and_then),
        cmocka_unit_test(stalls_that_spinning_meets_too_are_reported_and_not_spun_for),
        cmocka_unit_test(the_first_packet_after_a_silence_is_within_the_budget),
        cmocka_unit_test(the_ring_bounds_the_sleep_at_any_load),
        cmocka_unit_test(a_budget_too_tight_means_spinning_even_when_idle),
        cmocka_unit_test(it_saves_above_two_thirds_of_a_core_and_reports_an_overload),
        cmocka_unit_test(it_leaves_time_for_the_work_on_the_real_burst),
        cmocka_unit_test(a_new_budget_takes_effect_at_once),
        cmocka_unit_test(sleeps_that_outlasted_the_ring_are_taken_again_once_they_are_punctual),
        cmocka_unit_test(work_that_outlasts_the_budget_is_not_blamed_on_the_host),
        cmocka_unit_test(another_programs_loop_that_is_never_idle_is_not_overloaded),
        cmocka_unit_test(it_raises_no_interrupts_between_packets_that_come_a_burst_to_a_wake_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
