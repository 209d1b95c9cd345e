/* The longer a run of empty polls, the longer the wait, so it needs no interrupts. The frequency
 * falls with idleness and rises with backlog. */
#include <rte_common.h>

#include "pace/frequency.h"
#include "pace/policy.h"

static const char declaration[] = PB_DECLARATION({
    "policy": "backoff",
    "help": "pauses, then sleeps ever longer, while polls find nothing",
    "traits": ["sleeps"],
    "uses": ["frequency"],
    "knob": "max_sleep",
    "options": {
        "max_sleep": {
            "unit": "ns", "range": [1e3, 1e9], "default": 300e3,
            "help": "where the sleeps stop growing"
        }
    }
});

#define POLLS_BEFORE_PAUSING 10
#define POLLS_BEFORE_SLEEPING 300
#define PAUSE_NS 1000
#define FIRST_SLEEP_NS 1000

#define SCALING_PERIOD_NS 100000000
#define IDLE_SHARE_TO_STEP_DOWN 0.25
#define BACKLOG_TO_STEP_UP 64
#define BACKLOG_FOR_HIGHEST 96

struct backoff {
    uint64_t max_sleep_ns;
    uint64_t empty_run;
    uint64_t sleep_ns;

    struct pace_frequency frequency;
    uint64_t period_start_ns;
    uint64_t period_idle_ns;
    uint64_t period_backlog;
};

static void backoff_open(void *state, const struct pace_site *site, struct pb_options *options)
{
    struct backoff *self = state;
    self->max_sleep_ns = pb_get_uint(options, declaration, "max_sleep");
    pace_frequency_read(&self->frequency, options);
    self->period_start_ns = site->now_ns;
}

static void backoff_close(void *state)
{
    struct backoff *self = state;
    pace_frequency_close(&self->frequency);
}

static void backoff_cycle(void *state, const struct pace_cycle *cycle)
{
    struct backoff *self = state;
    self->period_idle_ns += cycle->vacation_ns;
}

/* A run of full bursts, which the policy is told of at once, measures the backlog. */
static void scale(struct backoff *self, const struct pace_round *round)
{
    pace_frequency_take(&self->frequency);
    if (round->packets > BACKLOG_FOR_HIGHEST)
        pace_frequency_highest(&self->frequency);
    self->period_backlog = RTE_MAX(self->period_backlog, round->packets);
    if (round->now_ns < self->period_start_ns + SCALING_PERIOD_NS)
        return;

    double idle = (double)self->period_idle_ns / (double)(round->now_ns - self->period_start_ns);
    if (self->period_backlog > BACKLOG_TO_STEP_UP)
        pace_frequency_step_up(&self->frequency);
    else if (idle >= IDLE_SHARE_TO_STEP_DOWN)
        pace_frequency_step_down(&self->frequency);
    self->period_start_ns = round->now_ns;
    self->period_idle_ns = 0;
    self->period_backlog = 0;
}

static struct pace_wait backoff_next(void *state, const struct pace_round *round)
{
    struct backoff *self = state;
    scale(self, round);
    if (round->packets > 0) {
        self->empty_run = 0;
        self->sleep_ns = 0;
    }
    self->empty_run += round->empty;
    if (self->empty_run <= POLLS_BEFORE_PAUSING)
        return (struct pace_wait){.kind = PACE_POLL_AGAIN};
    if (self->empty_run <= POLLS_BEFORE_SLEEPING) {
        self->period_idle_ns += PAUSE_NS;
        return (struct pace_wait){PACE_PAUSE, PAUSE_NS};
    }
    uint64_t longer_ns = self->sleep_ns == 0 ? FIRST_SLEEP_NS : 2 * self->sleep_ns;
    self->sleep_ns = RTE_MIN(longer_ns, self->max_sleep_ns);
    return (struct pace_wait){PACE_SLEEP, self->sleep_ns};
}

static void backoff_report(void *const states[], unsigned count, uint64_t now_ns, json_t *report)
{
    (void)now_ns;
    for (unsigned i = 0; i < count; i++) {
        const struct backoff *self = states[i];
        pace_frequency_report(&self->frequency, report);
    }
}

const struct pace_policy pace_backoff = {
    .declaration = declaration,
    .state_bytes = sizeof(struct backoff),
    .open = backoff_open,
    .close = backoff_close,
    .cycle = backoff_cycle,
    .next = backoff_next,
    .report = backoff_report,
};
