/* Waits for an Rx interrupt after a run of empty polls. */
#include "pace/policy.h"

static const char declaration[] = PB_DECLARATION({
    "policy": "interrupt",
    "help": "waits for an Rx interrupt",
    "traits": ["needs_interrupts"],
    "options": {
        "idle_polls": {
            "unit": "count", "range": [1, 1e9], "default": 10,
            "help": "empty polls before waiting for an interrupt; the default is l3fwd-power's"
        }
    }
});

struct interrupt {
    uint64_t idle_polls;
    uint64_t empty_run;
};

static void interrupt_open(void *state, const struct pace_site *site, struct pb_options *options)
{
    (void)site;
    struct interrupt *self = state;
    self->idle_polls = pb_get_uint(options, declaration, "idle_polls");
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
    .declaration = declaration,
    .state_bytes = sizeof(struct interrupt),
    .open = interrupt_open,
    .next = interrupt_next,
};
