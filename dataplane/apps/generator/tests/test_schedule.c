#include <math.h>

#include "apps/generator/catch_up.h"
#include "apps/generator/schedule.h"
#include "common/tests/unit.h"

#define MS 1e6
#define S 1e9

static struct schedule schedule;

static uint64_t due(double t_ns)
{
    return schedule_due(&schedule, t_ns, UINT64_MAX);
}

UNIT_TEST(a_constant_rate_is_exact_for_an_hour)
{
    schedule = (struct schedule){.pattern = PATTERN_CONSTANT, .rate_pps = 14880952};
    schedule_start(&schedule, 0);
    assert_int_equal(due(0), 0);
    assert_int_equal(due(1), 1);
    assert_int_equal(due(S), 14880952);
    assert_int_equal(due(3600 * S), UINT64_C(14880952) * 3600);
    assert_int_equal(schedule_due(&schedule, 3600 * S, 32), 32);
}

UNIT_TEST(a_warm_up_counts_from_its_own_start)
{
    schedule = (struct schedule){.pattern = PATTERN_CONSTANT, .rate_pps = 1000};
    schedule_start(&schedule, -100 * MS);
    assert_int_equal(due(-101 * MS), 0);
    assert_int_equal(due(0), 100);
}

UNIT_TEST(rate_zero_sends_nothing)
{
    for (enum pattern pattern = PATTERN_CONSTANT; pattern <= PATTERN_BURSTS; pattern++) {
        schedule = (struct schedule){.pattern = pattern, .burst_on_ns = MS};
        schedule_start(&schedule, 0);
        assert_int_equal(schedule_total(&schedule, 10 * S), 0);
    }
}

UNIT_TEST(bursts_keep_the_mean_and_are_silent_in_between)
{
    schedule = (struct schedule){
        .pattern = PATTERN_BURSTS, .rate_pps = 1e5, .burst_on_ns = MS, .burst_off_ns = 9 * MS};
    schedule_start(&schedule, 0);
    assert_int_equal(due(MS / 2), 500);
    assert_int_equal(due(MS), 1000);
    assert_int_equal(due(10 * MS), 1000);
    assert_int_equal(due(S), 100000);
}

UNIT_TEST(a_profile_ramps_steps_and_keeps_its_end_rates)
{
    schedule = (struct schedule){
        .pattern = PATTERN_PROFILE,
        .points = {{0, 100, 0}, {2 * S, 1100, 0}, {2 * S, 0, 0}, {3 * S, 0, 0}, {3 * S, 50, 0}},
        .point_count = 5,
    };
    schedule_start(&schedule, -S);
    assert_int_equal(due(0), 100);
    schedule_start(&schedule, 0);
    assert_int_equal(due(S), 350);
    assert_int_equal(due(2 * S), 1200);
    assert_int_equal(due(3 * S), 1200);
    assert_int_equal(due(5 * S), 1300);
}

UNIT_TEST(poisson_counts_have_a_variance_equal_to_their_mean)
{
    const int intervals = 10000;
    schedule = (struct schedule){.pattern = PATTERN_POISSON, .rate_pps = 1e4, .seed = 7};
    schedule_start(&schedule, 0);
    uint64_t total = 0;
    double squares = 0;
    for (int i = 1; i <= intervals; i++) {
        uint64_t count = due(i * MS) - total;
        total += count;
        squares += pow((double)count - 10, 2);
    }
    assert_in_range(total, 99000, 101000);
    assert_float_equal(squares / intervals, 10, 0.5);

    schedule_start(&schedule, 0);
    assert_int_equal(due(intervals * MS), total);
    assert_in_range(schedule_total(&schedule, 1e6 * S), 9.99e9, 10.01e9);
}

UNIT_TEST(a_capture_keeps_its_gaps_and_repeats)
{
    struct capture_frame frames[] = {
        {.position = 0}, {.position = 0}, {.position = 0.5}, {.position = 3}};
    struct capture capture = {.frames = frames, .count = 4};
    schedule = (struct schedule){.pattern = PATTERN_PCAP, .rate_pps = 1000, .capture = &capture};
    schedule_start(&schedule, 0);
    assert_int_equal(due(0.4 * MS), 2);
    assert_int_equal(due(2.9 * MS), 3);
    assert_int_equal(due(4 * MS), 4);
    assert_int_equal(due(4.1 * MS), 6);
    assert_int_equal(due(S), 1000);
}

/* Runs turns of a microsecond after one stall, and returns how long it took to catch up. */
static double catch_up_time_ns(double stall_ns, double left_ns)
{
    struct catch_up catch_up = {0};
    catch_up_turn(&catch_up, stall_ns, left_ns);
    assert_float_equal(catch_up.lag_ns, stall_ns, 1);
    int turns = 0;
    while (catch_up.lag_ns > 0)
        catch_up_turn(&catch_up, 1000, left_ns - ++turns * 1000.0);
    return turns * 1000.0;
}

UNIT_TEST(a_stall_is_made_up_at_twice_the_rate_and_before_the_end)
{
    assert_in_range(catch_up_time_ns(MS, S), 0.9 * MS, MS);
    assert_in_range(catch_up_time_ns(100 * MS, S), 10 * MS, 30 * MS);
    assert_in_range(catch_up_time_ns(4 * MS, MS), 0.3 * MS, 0.9 * MS);
}

UNIT_TEST(a_steadily_slow_loop_does_not_fall_behind)
{
    struct catch_up catch_up = {0};
    for (int turn = 0; turn < 10; turn++)
        catch_up_turn(&catch_up, MS, S);
    assert_true(catch_up.lag_ns == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_constant_rate_is_exact_for_an_hour),
        cmocka_unit_test(a_warm_up_counts_from_its_own_start),
        cmocka_unit_test(rate_zero_sends_nothing),
        cmocka_unit_test(bursts_keep_the_mean_and_are_silent_in_between),
        cmocka_unit_test(a_profile_ramps_steps_and_keeps_its_end_rates),
        cmocka_unit_test(poisson_counts_have_a_variance_equal_to_their_mean),
        cmocka_unit_test(a_capture_keeps_its_gaps_and_repeats),
        cmocka_unit_test(a_stall_is_made_up_at_twice_the_rate_and_before_the_end),
        cmocka_unit_test(a_steadily_slow_loop_does_not_fall_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
