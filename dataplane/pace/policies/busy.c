/* Busy polling: the baseline that never waits. */
#include "pace/policy.h"

static const char declaration[] =
    PB_DECLARATION({
    "policy": "busy",
    "help": "never waits",
    "traits": ["baseline"]
});

static struct pace_wait busy_next(void *state, const struct pace_round *round)
{
    (void)state;
    (void)round;
    return (struct pace_wait){.kind = PACE_POLL_AGAIN};
}

const struct pace_policy pace_busy = {
    .declaration = declaration,
    .next = busy_next,
};
