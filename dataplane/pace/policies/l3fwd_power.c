/* The legacy mode of DPDK's example l3fwd-power (main_legacy_loop). */
#include "pace/frequency.h"
#include "pace/policy.h"

static const char declaration[] = PB_DECLARATION({
    "policy": "l3fwd-power",
    "help": "the rule of DPDK's example: pauses after 10 empty polls, interrupts after 300",
    "traits": ["needs_interrupts"],
    "uses": ["frequency"]
});

#define POLLS_BEFORE_PAUSING 10
#define POLLS_BEFORE_INTERRUPT 300
#define PAUSE_NS 1000

#define SCALING_PERIOD_NS 100000000
#define PAUSED_SHARE_TO_STEP_DOWN 0.25
#define GEAR_PACKETS UINT64_C(32)
#define SECOND_GEAR_TREND 100
#define TREND_TO_STEP_UP 10000

struct l3fwd_power {
    uint64_t empty_run;
    struct pace_frequency frequency;
    uint64_t trend;
    uint64_t period_start_ns;
    uint64_t period_paused_ns;
    uint64_t period_packets;
    uint64_t period_rounds;
};

static void power_open(void *state, const struct pace_site *site, struct pb_options *options)
{
    struct l3fwd_power *self = state;
    pace_frequency_read(&self->frequency, options);
    self->period_start_ns = site->now_ns;
}

static void power_close(void *state)
{
    struct l3fwd_power *self = state;
    pace_frequency_close(&self->frequency);
}

/* The example asks the driver what a poll left in the ring. Here it is what the next polls took. */
static void scale_up(struct l3fwd_power *self, const struct pace_round *round)
{
    uint64_t backlog = round->rounds > 1 ? round->packets - round->burst : 0;
    if (backlog > 3 * GEAR_PACKETS) {
        self->trend = 0;
        pace_frequency_highest(&self->frequency);
    } else if (backlog > GEAR_PACKETS) {
        self->trend += backlog > 2 * GEAR_PACKETS ? SECOND_GEAR_TREND : 1;
    }
    if (self->trend > TREND_TO_STEP_UP) {
        self->trend = 0;
        pace_frequency_step_up(&self->frequency);
    }
}

static void scale_down(struct l3fwd_power *self, const struct pace_round *round)
{
    self->period_packets += round->packets;
    self->period_rounds += round->rounds;
    if (round->now_ns < self->period_start_ns + SCALING_PERIOD_NS)
        return;
    if ((double)self->period_paused_ns >= PAUSED_SHARE_TO_STEP_DOWN * SCALING_PERIOD_NS ||
        self->period_packets < GEAR_PACKETS * self->period_rounds)
        pace_frequency_step_down(&self->frequency);
    self->period_start_ns = round->now_ns;
    self->period_paused_ns = 0;
    self->period_packets = 0;
    self->period_rounds = 0;
}

static struct pace_wait power_next(void *state, const struct pace_round *round)
{
    struct l3fwd_power *self = state;
    pace_frequency_take(&self->frequency);
    scale_up(self, round);
    scale_down(self, round);
    if (round->packets > 0)
        self->empty_run = 0;
    self->empty_run += round->empty;
    if (self->empty_run <= POLLS_BEFORE_PAUSING)
        return (struct pace_wait){.kind = PACE_POLL_AGAIN};
    if (self->empty_run >= POLLS_BEFORE_INTERRUPT)
        return (struct pace_wait){.kind = PACE_AWAIT_INTERRUPT};
    self->period_paused_ns += PAUSE_NS;
    return (struct pace_wait){PACE_PAUSE, PAUSE_NS};
}

static void power_report(void *const states[], unsigned count, uint64_t now_ns, json_t *report)
{
    (void)now_ns;
    for (unsigned i = 0; i < count; i++) {
        const struct l3fwd_power *self = states[i];
        pace_frequency_report(&self->frequency, report);
    }
}

const struct pace_policy pace_l3fwd_power = {
    .declaration = declaration,
    .state_bytes = sizeof(struct l3fwd_power),
    .open = power_open,
    .close = power_close,
    .next = power_next,
    .report = power_report,
};
