/* Busy polling: the baseline that never waits. */
#include "pace/policy.h"

static struct pace_wait busy_next(void *state, const struct pace_round *round)
{
    (void)state;
    (void)round;
    return (struct pace_wait){.kind = PACE_POLL_AGAIN};
}

const struct pace_policy pace_busy = {
    .name = "busy",
    .help = "never waits (default)\n",
    .next = busy_next,
};
