/* Policy auto on a simulated host, where every packet's true wait is known. */
#include <math.h>

#include "common/histogram.h"
#include "pace/tests/subject.h"

#define SECOND (1000 * MS)
#define POLL_NS 200
#define PACKET_NS 50
#define SLEEP_COST_NS (25 * US)
#define WAKE_COST_NS (15 * US)
#define WAKE_NS (40 * US)

static struct host {
    void *policy;
    uint64_t now_ns;
    uint64_t cpu_ns;
    uint64_t overshoot_ns;
    uint64_t wake_ns;
    uint64_t packet_ns;
    unsigned stall_every; /* that many sleeps, one overshoots by 250 us more */
    unsigned sleeps;
    double gap_ns;
    double arrival_ns; /* of the next packet */

    /* Of the latest run. */
    struct pb_histogram waits;
    uint64_t longest_vacation_ns;
    unsigned switches;
    double cpu_cores;
} host;

static uint64_t cpu_time_ns(void)
{
    return host.cpu_ns;
}

static void start(uint32_t depth, bool has_interrupts, const char *settings)
{
    free(host.policy);
    host = (struct host){.now_ns = SECOND,
                         .cpu_ns = 1,
                         .overshoot_ns = 30 * US,
                         .wake_ns = WAKE_NS,
                         .packet_ns = PACKET_NS};
    struct pace_site site = {
        .costs = {{SLEEP_COST_NS, host.overshoot_ns}, {WAKE_COST_NS, WAKE_NS}},
        .depth = depth,
        .line_rate_pps = 14.88e6,
        .has_interrupts = has_interrupts,
        .now_ns = host.now_ns,
        .cpu_time_ns = cpu_time_ns,
    };
    host.policy = open_policy(&pace_auto, site, settings);
}

static uint64_t poll_once(void)
{
    uint64_t packets = 0;
    for (; host.arrival_ns <= (double)host.now_ns && packets < 32; packets++) {
        pb_histogram_record(&host.waits, host.now_ns - (uint64_t)host.arrival_ns);
        host.arrival_ns += host.gap_ns;
    }
    host.now_ns += POLL_NS + packets * host.packet_ns;
    host.cpu_ns += POLL_NS + packets * host.packet_ns;
    return packets;
}

static uint64_t take_vacation(struct pace_wait wait, uint64_t end_ns)
{
    uint64_t vacation_ns = 0;
    if (wait.kind == PACE_SLEEP) {
        bool stalls = host.stall_every != 0 && ++host.sleeps % host.stall_every == 0;
        vacation_ns = wait.ns + host.overshoot_ns + (stalls ? 250 * US : 0);
        host.longest_vacation_ns =
            (uint64_t)fmax((double)host.longest_vacation_ns, (double)vacation_ns);
        host.cpu_ns += SLEEP_COST_NS;
    } else {
        vacation_ns =
            (uint64_t)fmax(0, fmin(host.arrival_ns, (double)end_ns) - (double)host.now_ns);
        vacation_ns += host.wake_ns;
        host.cpu_ns += host.wake_ns * WAKE_COST_NS / WAKE_NS;
    }
    host.now_ns += vacation_ns;
    return vacation_ns;
}

static void run(double rate_pps, uint64_t duration_ns)
{
    uint64_t end_ns = host.now_ns + duration_ns;
    uint64_t cpu_before_ns = host.cpu_ns;
    host.gap_ns = 1e9 / rate_pps;
    host.arrival_ns = (double)host.now_ns + host.gap_ns;
    host.waits = (struct pb_histogram){0};
    host.longest_vacation_ns = 0;
    host.switches = 0;
    pace_auto.mark(host.policy, host.now_ns);

    struct pace_cycle cycle = {0};
    enum pace_wait_kind last_kind = PACE_POLL_AGAIN;
    for (uint64_t woke_ns = 0; host.now_ns < end_ns;) {
        uint64_t packets = poll_once();
        cycle.packets += packets;
        if (woke_ns != 0 && packets == 0) {
            cycle.busy_ns = host.now_ns - woke_ns;
            pace_auto.cycle(host.policy, &cycle);
            woke_ns = 0;
        }
        struct pace_wait wait =
            pace_auto.next(host.policy, &(struct pace_round){host.now_ns, packets, packets == 0});
        if (wait.kind == PACE_POLL_AGAIN)
            continue;
        host.switches += last_kind != PACE_POLL_AGAIN && wait.kind != last_kind;
        last_kind = wait.kind;
        cycle = (struct pace_cycle){.wait = wait, .vacation_ns = take_vacation(wait, end_ns)};
        woke_ns = host.now_ns;
    }
    host.cpu_cores = (double)(host.cpu_ns - cpu_before_ns) / (double)duration_ns;
}

static double said(const char *name)
{
    return reported(&pace_auto, host.policy, host.now_ns, name);
}

static double wait_us(double quantile)
{
    return (double)pb_histogram_quantile(&host.waits, quantile) / US;
}

UNIT_TEST(it_follows_the_load_up_and_down)
{
    start(16384, true, "--latency-budget-ns=100000");
    run(0, SECOND);
    assert_between(said("interrupt_share"), 0.99, 1);
    run(1e3, SECOND);
    assert_between(said("interrupt_share"), 0.99, 1);
    run(1e6, SECOND);
    assert_between(said("sleep_share"), 0.97, 1);
    assert_between(wait_us(0.5), 80, 100);
    run(1e3, SECOND);
    assert_between(said("interrupt_share"), 0.9, 1);
    assert_between(said("budget_too_tight"), 0, 0);
}

UNIT_TEST(it_does_not_flap_where_two_modes_cost_the_same)
{
    for (int rate_pps = 6000; rate_pps < 14000; rate_pps += 500) {
        start(16384, true, "--latency-budget-ns=100000");
        run(rate_pps, SECOND);
        run(rate_pps, 2 * SECOND);
        assert_between(host.switches, 0, 4);
    }
}

UNIT_TEST(it_sleeps_where_the_port_has_no_interrupts)
{
    start(16384, false, "--latency-budget-ns=300000");
    run(0, SECOND);
    assert_between(said("sleep_share"), 1, 1);
    assert_between(host.cpu_cores, 0.04, 0.05);
}

UNIT_TEST(it_subtracts_an_overshoot_that_has_grown)
{
    start(16384, false, "--latency-budget-ns=100000");
    host.overshoot_ns = 120 * US;
    run(1e5, SECOND);
    assert_between(wait_us(0.5), 80, 100);
}

UNIT_TEST(a_high_percentile_allows_for_the_sleeps_tail)
{
    start(16384, false, "--latency-budget-ns=400000 --latency-percentile=99");
    host.stall_every = 50;
    run(1e5, 2 * SECOND);
    run(1e5, 2 * SECOND);
    assert_between(wait_us(0.99), 300, 400);
    assert_between(said("sleep_share"), 0.99, 1);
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
}

UNIT_TEST(a_budget_too_tight_means_spinning_but_not_when_idle)
{
    start(16384, true, "--latency-budget-ns=10000");
    for (int rate_pps = 1000; rate_pps <= 1000000; rate_pps *= 1000) {
        run(rate_pps, SECOND);
        assert_between(said("spin_share"), 0.97, 1);
        assert_between(said("budget_too_tight"), 1, 1);
        assert_between(wait_us(0.5), 0, 1);
    }
    run(0, 200 * MS);
    run(0, SECOND);
    assert_between(host.cpu_cores, 0, 0.001);
}

UNIT_TEST(it_spins_while_sleeps_are_late_and_returns_to_them)
{
    start(16384, false, "--latency-budget-ns=100000");
    host.overshoot_ns = 400 * US;
    run(1e5, 300 * MS);
    assert_between(said("spin_share"), 0.7, 1);
    assert_between(wait_us(0.5), 0, 100);
    host.overshoot_ns = 30 * US;
    run(1e5, SECOND);
    run(1e5, SECOND);
    assert_between(said("sleep_share"), 0.99, 1);
}

UNIT_TEST(it_spins_under_a_heavy_load_and_sleeps_again_after_it)
{
    start(16384, true, "--latency-budget-ns=300000");
    host.packet_ns = 2 * US;
    run(2.5e5, SECOND);
    assert_between(said("sleep_share"), 0.97, 1);
    run(4e5, SECOND);
    assert_between(said("spin_share"), 0.95, 1);
    assert_between(said("budget_too_tight"), 0, 0);
    run(1e5, SECOND);
    assert_between(said("sleep_share"), 0.85, 0.9);
    run(6e5, SECOND);
    assert_between(said("spin_share"), 0.95, 1);
}

UNIT_TEST(it_leaves_time_for_the_work_on_a_burst)
{
    start(16384, false, "--latency-budget-ns=100000");
    host.packet_ns = 600;
    run(5e5, SECOND);
    assert_between(said("sleep_share"), 0.99, 1);
    assert_between(wait_us(0.5) + 32 * 0.6, 50, 90);
}

UNIT_TEST(a_brief_spell_of_slow_wake_ups_does_not_end_interrupts)
{
    start(16384, true, "--latency-budget-ns=10000");
    host.wake_ns = 2 * US;
    run(2e5, SECOND);
    host.wake_ns = WAKE_NS;
    run(2e5, 10 * MS);
    assert_between(said("interrupt_share"), 1, 1);
    run(2e5, SECOND);
    assert_between(said("spin_share"), 0.9, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_follows_the_load_up_and_down),
        cmocka_unit_test(it_does_not_flap_where_two_modes_cost_the_same),
        cmocka_unit_test(it_sleeps_where_the_port_has_no_interrupts),
        cmocka_unit_test(it_subtracts_an_overshoot_that_has_grown),
        cmocka_unit_test(a_high_percentile_allows_for_the_sleeps_tail),
        cmocka_unit_test(the_ring_bounds_the_sleep_at_any_load),
        cmocka_unit_test(a_budget_too_tight_means_spinning_but_not_when_idle),
        cmocka_unit_test(it_spins_while_sleeps_are_late_and_returns_to_them),
        cmocka_unit_test(it_spins_under_a_heavy_load_and_sleeps_again_after_it),
        cmocka_unit_test(it_leaves_time_for_the_work_on_a_burst),
        cmocka_unit_test(a_brief_spell_of_slow_wake_ups_does_not_end_interrupts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
