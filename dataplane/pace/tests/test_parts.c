/* The batcher, the sleep services and the preload library's round finder. */
#include <sys/prctl.h>
#include <unistd.h>

#include "common/clock.h"
#include "pace/batcher.h"
#include "pace/hr_sleep.h"
#include "pace/preload/rounds.h"
#include "pace/preload/unseen.h"
#include "pace/tests/subject.h"

UNIT_TEST(batcher_keeps_its_state_between_the_two_thresholds)
{
    const struct pace_batching batching = {.utilisation = 0.6};
    assert_false(pace_batcher_batches(&batching, false, 0.57));
    assert_false(pace_batcher_batches(&batching, false, 0.6));
    assert_true(pace_batcher_batches(&batching, false, 0.61));
    assert_true(pace_batcher_batches(&batching, true, 0.57));
    assert_false(pace_batcher_batches(&batching, true, 0.53));
}

UNIT_TEST(threshold_is_the_even_floor_of_the_mean_within_limits)
{
    static const unsigned cases[][3] = {{0, 0, 2},   {5, 10, 2},    {79, 10, 6},
                                        {80, 10, 8}, {330, 10, 32}, {2000, 10, 64}};
    for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
        struct pace_pair pair = {.queued = cases[i][0]};
        pace_batcher_end_window(&pair, cases[i][1]);
        assert_int_equal(pair.threshold, cases[i][2]);
        assert_int_equal(pair.queued, 0);
    }
}

UNIT_TEST(rx_burst_follows_the_load_within_limits)
{
    assert_int_equal(pace_batcher_next_burst(32, 32), 64);
    assert_int_equal(pace_batcher_next_burst(256, 256), 256);
    assert_int_equal(pace_batcher_next_burst(32, 16), 32);
    assert_int_equal(pace_batcher_next_burst(32, 8), 16);
    assert_int_equal(pace_batcher_next_burst(8, 0), 8);
}

static int slack_after_sleeping_by(const char *name)
{
    struct pace_sleeper sleeper;
    assert_int_equal(pace_sleeper_open(&sleeper, name, &(struct pb_error){0}), 0);
    pace_sleeper_enter(&sleeper);
    uint64_t before_ns = pb_now_ns();
    pace_sleep(&sleeper, 2 * MS);
    assert_true(pb_now_ns() - before_ns >= 2 * MS);
    pace_sleeper_close(&sleeper);
    return prctl(PR_GET_TIMERSLACK);
}

UNIT_TEST(only_the_precise_service_takes_the_slack_away)
{
    int usual_ns = prctl(PR_GET_TIMERSLACK);
    assert_int_equal(slack_after_sleeping_by("nanosleep-precise"), 1);
    assert_int_equal(slack_after_sleeping_by("nanosleep"), usual_ns);
}

UNIT_TEST(a_missing_service_is_an_error)
{
    struct pace_sleeper sleeper;
    struct pb_error unknown = {0};
    assert_int_equal(pace_sleeper_open(&sleeper, "usleep", &unknown), -1);
    assert_int_equal(unknown.kind, PB_ERROR_INPUT);
    if (access(HR_SLEEP_DEVICE, F_OK) == 0)
        skip();
    struct pb_error unloaded = {0};
    assert_int_equal(pace_sleeper_open(&sleeper, "hr_sleep", &unloaded), -1);
    assert_int_equal(unloaded.kind, PB_ERROR_LAB);
}

static const struct pace_queue queues[3];

/* A small letter is an empty poll of that queue, and a capital one a poll with packets. Those that
 * must complete an empty round have a ^ at their place in `ends`. */
static void check_polls(struct pace_rounds *rounds, const char *polls, const char *ends)
{
    for (size_t i = 0; polls[i] != '\0'; i++) {
        bool empty = polls[i] >= 'a';
        const struct pace_queue *queue = &queues[polls[i] - (empty ? 'a' : 'A')];
        if (pace_rounds_note(rounds, queue, empty) != (ends[i] == '^'))
            fail_msg("poll %zu of %s", i, polls);
    }
}

UNIT_TEST(a_round_is_empty_only_if_every_queue_is)
{
    struct pace_rounds rounds = {0};
    check_polls(&rounds, "ABCabc", ".....^");
    check_polls(&rounds, "aBcaBcab", ".......^");
    check_polls(&rounds, "aaaabaaaac", ".........^");
}

UNIT_TEST(a_queue_that_is_no_longer_polled_is_forgotten)
{
    struct pace_rounds rounds = {0};
    check_polls(&rounds, "ABab", "...^");
    pace_rounds_sweep(&rounds);
    check_polls(&rounds, "aaa", "...");
    rounds.changed = false;
    pace_rounds_sweep(&rounds);
    assert_true(rounds.changed);
    check_polls(&rounds, "aa", "^^");
}

/* Each digit is an empty round that takes so many microseconds more than the idle loop's 0.1. */
static unsigned slow_rounds(struct pace_unseen *unseen, const char *rounds, unsigned times)
{
    unsigned slow = 0;
    for (unsigned i = 0; i < times; i++) {
        unseen->round_start_ns += 10 * MS;
        for (const char *round = rounds; *round != '\0'; round++)
            slow +=
                pace_unseen_note(unseen, unseen->round_start_ns + 100 + US * (*round - '0'), true);
    }
    return slow;
}

UNIT_TEST(unseen_work_keeps_a_thread_polling_and_is_noticed_if_it_lasts)
{
    struct pace_unseen unseen = {0};
    assert_int_equal(slow_rounds(&unseen, "000", 1), 0);
    assert_int_equal(slow_rounds(&unseen, "910", 1000), 2000);
    assert_false(unseen.noticed);
    assert_false(pace_unseen_note(&unseen, unseen.round_start_ns + MS, false));
    slow_rounds(&unseen, "3", 1000);
    assert_false(unseen.noticed);
    slow_rounds(&unseen, "3", 100000);
    assert_true(unseen.noticed);
    unseen.noticed = false;
    slow_rounds(&unseen, "933330", 200);
    assert_true(unseen.noticed);
}

UNIT_TEST(a_loop_that_is_a_little_slower_for_good_is_idle_again)
{
    struct pace_unseen unseen = {0};
    slow_rounds(&unseen, "0", 2);
    assert_between(slow_rounds(&unseen, "1", 300000), 200000, 250000);
    assert_false(unseen.noticed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batcher_keeps_its_state_between_the_two_thresholds),
        cmocka_unit_test(threshold_is_the_even_floor_of_the_mean_within_limits),
        cmocka_unit_test(rx_burst_follows_the_load_within_limits),
        cmocka_unit_test(only_the_precise_service_takes_the_slack_away),
        cmocka_unit_test(a_missing_service_is_an_error),
        cmocka_unit_test(a_round_is_empty_only_if_every_queue_is),
        cmocka_unit_test(a_queue_that_is_no_longer_polled_is_forgotten),
        cmocka_unit_test(unseen_work_keeps_a_thread_polling_and_is_noticed_if_it_lasts),
        cmocka_unit_test(a_loop_that_is_a_little_slower_for_good_is_idle_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
