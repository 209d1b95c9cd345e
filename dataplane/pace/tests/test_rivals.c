/* The rules that operators deploy, on a made-up clock. */
#include "pace/frequency.h"
#include "pace/tests/subject.h"

static const struct pace_site ten_gigabit = {
    .depth = 2048, .line_rate_pps = 14.88e6, .has_interrupts = true};
static const struct pace_policy *policy;
static void *state;
static uint64_t now_ns;

static void start(const struct pace_policy *chosen, struct pace_site site, const char *settings)
{
    free(state);
    policy = chosen;
    state = open_policy(policy, site, settings);
    now_ns = 0;
}

/* As the loop tells of them: the full rounds together with the one after. */
static struct pace_wait after(uint16_t packets)
{
    now_ns += US;
    struct pace_round round = {.now_ns = now_ns,
                               .packets = packets,
                               .empty = packets % 32 == 0,
                               .rounds = 1 + packets / 32,
                               .fullest = packets % 32,
                               .burst = 32};
    return policy->next(state, &round);
}

#define assert_wait(wait, expected_kind, expected_ns)                                              \
    do {                                                                                           \
        struct pace_wait given = (wait);                                                           \
        assert_int_equal(given.kind, expected_kind);                                               \
        assert_int_equal(given.ns, expected_ns);                                                   \
    } while (0)

/* Returns the wait after the last of them; there must be none before. */
static struct pace_wait after_empty_rounds(unsigned count)
{
    for (unsigned i = 1; i < count; i++)
        assert_wait(after(0), PACE_POLL_AGAIN, 0);
    return after(0);
}

UNIT_TEST(ovs_sleeps_a_microsecond_longer_each_round_up_to_its_maximum)
{
    start(&pace_ovs_sleep, ten_gigabit, "");
    assert_wait(after(0), PACE_POLL_AGAIN, 0);
    for (uint64_t round = 1; round <= 60; round++)
        assert_wait(after(round % 16), PACE_SLEEP, (round < 50 ? round : 50) * US);
}

UNIT_TEST(ovs_starts_over_at_half_a_burst)
{
    start(&pace_ovs_sleep, ten_gigabit, "--max-sleep-ns=3000");
    for (int i = 0; i < 5; i++)
        after(0);
    assert_wait(after(15), PACE_SLEEP, 3 * US);
    assert_wait(after(16), PACE_POLL_AGAIN, 0);
    assert_wait(after(0), PACE_SLEEP, 1 * US);
    assert_wait(after(0), PACE_SLEEP, 2 * US);
    assert_wait(after(32 + 3), PACE_SLEEP, 1 * US);
}

UNIT_TEST(grout_sleeps_once_in_256_empty_rounds_for_as_long_as_the_ring_lasts)
{
    start(&pace_grout, ten_gigabit, "");
    for (uint64_t window = 1; window <= 150; window++)
        assert_wait(after_empty_rounds(256), PACE_SLEEP, (window < 146 ? window : 146) * US);
    after(1);
    assert_wait(after_empty_rounds(255 + 256), PACE_SLEEP, 1 * US);

    start(&pace_grout, (struct pace_site){.depth = 4096, .line_rate_pps = 1.488e6}, "");
    for (int window = 0; window < 1100; window++)
        after_empty_rounds(256);
    assert_wait(after_empty_rounds(256), PACE_SLEEP, 1 * MS);
}

UNIT_TEST(grout_arms_interrupts_after_512_if_it_has_them)
{
    start(&pace_grout, ten_gigabit, "--adaptive-irq=1");
    assert_wait(after_empty_rounds(512), PACE_AWAIT_INTERRUPT, 0);
    after(1);
    assert_wait(after_empty_rounds(255 + 512), PACE_AWAIT_INTERRUPT, 0);
    start(&pace_grout, (struct pace_site){.depth = 2048}, "--adaptive-irq=1");
    assert_wait(after_empty_rounds(256), PACE_SLEEP, 1 * US);
}

UNIT_TEST(vpp_polls_from_ten_packets_until_two_calls_of_five)
{
    start(&pace_vpp_adaptive, ten_gigabit, "--vector-window=1");
    for (int run = 0; run < 2; run++) {
        assert_wait(after(9), PACE_AWAIT_INTERRUPT, 0);
        assert_wait(after(10), PACE_POLL_AGAIN, 0);
        assert_wait(after(6), PACE_POLL_AGAIN, 0);
        assert_wait(after(5), PACE_POLL_AGAIN, 0);
        assert_wait(after(5), PACE_AWAIT_INTERRUPT, 0);
    }
}

UNIT_TEST(vpp_counts_its_packets_over_128_loops)
{
    start(&pace_vpp_adaptive, ten_gigabit, "");
    for (int loop = 1; loop < 128; loop++)
        assert_wait(after(loop <= 10), PACE_AWAIT_INTERRUPT, 0);
    assert_wait(after(0), PACE_POLL_AGAIN, 0);
    assert_wait(after_empty_rounds(128 + 1), PACE_AWAIT_INTERRUPT, 0);
}

UNIT_TEST(l3fwd_power_pauses_after_10_empty_polls_and_blocks_at_300)
{
    start(&pace_l3fwd_power, ten_gigabit, "--scale-frequency=0");
    for (int run = 0; run < 2; run++) {
        assert_wait(after_empty_rounds(11), PACE_PAUSE, US);
        for (int polls = 12; polls < 300; polls++)
            assert_wait(after(0), PACE_PAUSE, US);
        assert_wait(after(0), PACE_AWAIT_INTERRUPT, 0);
        assert_wait(after(0), PACE_AWAIT_INTERRUPT, 0);
        assert_wait(after(1), PACE_POLL_AGAIN, 0);
    }
}

/* The linker puts these in place of the calls to rte_power. */
static struct {
    unsigned down, up, highest;
} steps;
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void __wrap_pace_frequency_step_down(const struct pace_frequency *frequency);
void __wrap_pace_frequency_step_up(const struct pace_frequency *frequency);
void __wrap_pace_frequency_highest(const struct pace_frequency *frequency);

void __wrap_pace_frequency_step_down(const struct pace_frequency *frequency)
{
    steps.down += frequency != NULL;
}

void __wrap_pace_frequency_step_up(const struct pace_frequency *frequency)
{
    steps.up += frequency != NULL;
}

void __wrap_pace_frequency_highest(const struct pace_frequency *frequency)
{
    steps.highest += frequency != NULL;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

UNIT_TEST(l3fwd_power_steps_down_each_100_ms_and_up_with_a_backlog)
{
    start(&pace_l3fwd_power, ten_gigabit, "--scale-frequency=0");
    while (now_ns < 350 * MS)
        after(1);
    assert_int_equal(steps.down, 3);
    for (int i = 0; i < 100; i++)
        after(32 + 65);
    assert_int_equal(steps.up, 0);
    after(32 + 65);
    assert_int_equal(steps.up, 1);
    assert_int_equal(steps.highest, 0);
    after(32 + 97);
    assert_int_equal(steps.highest, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ovs_sleeps_a_microsecond_longer_each_round_up_to_its_maximum),
        cmocka_unit_test(ovs_starts_over_at_half_a_burst),
        cmocka_unit_test(grout_sleeps_once_in_256_empty_rounds_for_as_long_as_the_ring_lasts),
        cmocka_unit_test(grout_arms_interrupts_after_512_if_it_has_them),
        cmocka_unit_test(vpp_polls_from_ten_packets_until_two_calls_of_five),
        cmocka_unit_test(vpp_counts_its_packets_over_128_loops),
        cmocka_unit_test(l3fwd_power_pauses_after_10_empty_polls_and_blocks_at_300),
        cmocka_unit_test(l3fwd_power_steps_down_each_100_ms_and_up_with_a_backlog),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
