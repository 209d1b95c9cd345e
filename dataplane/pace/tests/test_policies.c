#include "pace/tests/subject.h"

static const struct pace_round empty = {.empty = true};

static void *metronome(double threads_per_queue, const char *settings)
{
    return open_policy(&pace_metronome, (struct pace_site){.threads_per_queue = threads_per_queue},
                       settings);
}

static uint64_t short_timeout_at(void *state, unsigned load_percent)
{
    struct pace_cycle cycle = {.busy_ns = load_percent, .vacation_ns = 100 - load_percent};
    for (int i = 0; i < 200; i++)
        pace_metronome.cycle(state, &cycle);
    return pace_metronome.next(state, &empty).ns;
}

UNIT_TEST(short_timeout_follows_the_load)
{
    void *self = metronome(3, "--vacation-ns=10000");
    assert_int_equal(short_timeout_at(self, 0), 30000);
    assert_int_equal(short_timeout_at(self, 50), 17143); /* 30 us / (1 + 1/2 + 1/4) */
    assert_int_equal(short_timeout_at(self, 100), 10000);
    assert_int_equal(pace_metronome.lost_race_ns(self), 500 * US);
    free(self);
}

UNIT_TEST(several_queues_take_a_fraction_of_the_threads)
{
    void *self = metronome(1.5, "--vacation-ns=10000");
    assert_int_equal(short_timeout_at(self, 0), 15000);
    assert_int_equal(short_timeout_at(self, 25), 12857); /* 15 us * 0.75 / (1 - 1/8) */
    free(self);
}

UNIT_TEST(load_estimate_weighs_a_cycle_by_a_quarter)
{
    void *self = metronome(3, "");
    double values[2];
    pace_metronome.cycle(self, &(struct pace_cycle){.busy_ns = 80, .vacation_ns = 20});
    pace_metronome.cycle(self, &(struct pace_cycle){.busy_ns = 40, .vacation_ns = 60});
    pace_metronome.sample(self, values);
    assert_float_equal(values[0], 0.75 * 0.2 + 0.25 * 0.4, 1e-6);
    free(self);
}

UNIT_TEST(equal_and_fixed_timeouts_ignore_the_load)
{
    void *equal = metronome(3, "--vacation-ns=50000 --timeouts=equal");
    void *fixed = metronome(3, "--vacation-ns=50000 --timeouts=fixed --long-timeout-ns=700000");
    assert_int_equal(short_timeout_at(equal, 30), 50 * US);
    assert_int_equal(pace_metronome.lost_race_ns(equal), 50 * US);
    assert_int_equal(short_timeout_at(fixed, 30), 50 * US);
    assert_int_equal(pace_metronome.lost_race_ns(fixed), 700 * US);
    free(equal);
    free(fixed);
}

static double default_with(uint64_t sleep_cost_ns, const char *name)
{
    struct pace_site site = {.threads_per_queue = 3, .costs.sleep.cpu_ns = sleep_cost_ns};
    void *self = open_policy(&pace_metronome, site, "");
    double value = reported(&pace_metronome, self, 0, name);
    free(self);
    return value;
}

UNIT_TEST(defaults_are_the_papers_unless_sleeping_is_dear)
{
    assert_float_equal(default_with(500, "vacation_us"), 10, 0);
    assert_float_equal(default_with(2500, "vacation_us"), 10, 0);
    assert_float_equal(default_with(30 * US, "vacation_us"), 150, 0);
    assert_float_equal(default_with(30 * US, "long_timeout_us"), 900, 0);
}

/* Three threads race in simulated time, with busy periods far longer than either timeout. */
UNIT_TEST(races_at_high_load_give_the_models_check_values)
{
    enum {
        THREADS = 3,
        CYCLES = 400000
    };
    void *self = metronome(THREADS, "--vacation-ns=10000 --long-timeout-ns=500000");
    uint64_t wake_ns[THREADS] = {0, 100 * US, 300 * US};
    uint64_t free_ns = 0;
    uint64_t vacations_ns = 0;
    unsigned takeovers = 0;
    unsigned primary = 0;
    unsigned short seed[3] = {1, 2, 3};
    short_timeout_at(self, 100);
    for (unsigned cycles = 0; cycles < CYCLES;) {
        unsigned next = 0;
        for (unsigned i = 1; i < THREADS; i++)
            next = wake_ns[i] < wake_ns[next] ? i : next;
        if (wake_ns[next] < free_ns) {
            wake_ns[next] += pace_metronome.lost_race_ns(self) + (uint64_t)nrand48(seed) % 2000;
            continue;
        }
        cycles++;
        vacations_ns += wake_ns[next] - free_ns;
        takeovers += next != primary;
        primary = next;
        free_ns = wake_ns[next] + MS + (uint64_t)nrand48(seed) % MS;
        wake_ns[next] = free_ns + pace_metronome.next(self, &empty).ns;
    }
    assert_between((double)vacations_ns / CYCLES / US, 9.79, 9.81);
    assert_between(100.0 * takeovers / CYCLES / (THREADS - 1), 1.92, 2.04);
    free(self);
}

UNIT_TEST(interrupt_waits_after_a_run_of_empty_polls)
{
    void *self = open_policy(&pace_interrupt, (struct pace_site){0}, "--idle-polls=3");
    for (int run = 0; run < 2; run++) {
        assert_int_equal(pace_interrupt.next(self, &(struct pace_round){.packets = 1}).kind,
                         PACE_POLL_AGAIN);
        assert_int_equal(pace_interrupt.next(self, &empty).kind, PACE_POLL_AGAIN);
        assert_int_equal(pace_interrupt.next(self, &empty).kind, PACE_POLL_AGAIN);
        assert_int_equal(pace_interrupt.next(self, &empty).kind, PACE_AWAIT_INTERRUPT);
    }
    free(self);
}

UNIT_TEST(backoff_pauses_then_sleeps_longer_until_a_packet_comes)
{
    void *self = open_policy(&pace_backoff, (struct pace_site){0},
                             "--max-sleep-ns=5000 --scale-frequency=0");
    static const uint64_t sleeps_ns[] = {1000, 2000, 4000, 5000, 5000};
    for (int run = 0; run < 2; run++) {
        for (int polls = 1; polls <= 300; polls++)
            assert_int_equal(pace_backoff.next(self, &empty).kind,
                             polls <= 10 ? PACE_POLL_AGAIN : PACE_PAUSE);
        for (size_t i = 0; i < sizeof(sleeps_ns) / sizeof(sleeps_ns[0]); i++) {
            struct pace_wait wait = pace_backoff.next(self, &empty);
            assert_int_equal(wait.kind, PACE_SLEEP);
            assert_int_equal(wait.ns, sleeps_ns[i]);
        }
        assert_int_equal(pace_backoff.next(self, &(struct pace_round){.packets = 1}).kind,
                         PACE_POLL_AGAIN);
    }
    free(self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_timeout_follows_the_load),
        cmocka_unit_test(several_queues_take_a_fraction_of_the_threads),
        cmocka_unit_test(load_estimate_weighs_a_cycle_by_a_quarter),
        cmocka_unit_test(equal_and_fixed_timeouts_ignore_the_load),
        cmocka_unit_test(defaults_are_the_papers_unless_sleeping_is_dear),
        cmocka_unit_test(races_at_high_load_give_the_models_check_values),
        cmocka_unit_test(interrupt_waits_after_a_run_of_empty_polls),
        cmocka_unit_test(backoff_pauses_then_sleeps_longer_until_a_packet_comes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
