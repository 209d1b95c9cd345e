/* Waits for an Rx interrupt after a run of empty polls. */
#include "pace/policy.h"

/* As many as DPDK's l3fwd-power takes to call a queue idle. */
#define DEFAULT_IDLE_POLLS 10
#define MAX_IDLE_POLLS 1000000000

struct interrupt {
    uint64_t idle_polls;
    uint64_t empty_run;
};

static void interrupt_open(void *state, const struct pace_site *site, struct pb_options *options)
{
    (void)site;
    struct interrupt *self = state;
    self->idle_polls = pb_option_uint(options, "idle-polls", DEFAULT_IDLE_POLLS, 1, MAX_IDLE_POLLS);
}

static struct pace_wait interrupt_next(void *state, const struct pace_round *round)
{
    struct interrupt *self = state;
    if (round->packets > 0)
        self->empty_run = 0;
    self->empty_run += round->empty;
    bool idle = self->empty_run >= self->idle_polls;
    return (struct pace_wait){.kind = idle ? PACE_AWAIT_INTERRUPT : PACE_POLL_AGAIN};
}

const struct pace_policy pace_interrupt = {
    .name = "interrupt",
    .help = "waits for an Rx interrupt\n"
            "    --idle-polls=N          after this many empty polls (10)\n",
    .state_bytes = sizeof(struct interrupt),
    .interrupts = PACE_INTERRUPTS_NEEDED,
    .open = interrupt_open,
    .next = interrupt_next,
};
