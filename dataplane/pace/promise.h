/* The account of a latency budget: how many packets were late, and why. The polling thread keeps
 * it, and other threads read it. */
#ifndef PACE_PROMISE_H
#define PACE_PROMISE_H

#include <stdatomic.h>

#include "pace/policy.h"

enum pace_cause {
    PACE_NO_CAUSE,
    PACE_BUDGET_TOO_TIGHT,
    PACE_RING_LIMITS_SLEEP,
    PACE_SLOW_WAKEUPS,
    PACE_HOST_STALLS,
    PACE_OVERLOADED,
    PACE_CAUSES,
};

struct pace_tally {
    double packets;
    double late[PACE_CAUSES]; /* without a cause, they are late by design */
    double limited_ns[PACE_CAUSES];
};

struct pace_promise {
    double allowance;
    struct pace_tally fresh;  /* since the last review */
    struct pace_tally recent; /* fading */
    uint64_t reviewed_ns;

    atomic_flag lock; /* of the rest */
    struct pace_tally window;
    struct pace_status status;
};

static inline void pace_promise_count(struct pace_promise *promise, double packets,
                                      double late_share, enum pace_cause cause)
{
    promise->fresh.packets += packets;
    promise->fresh.late[cause] += packets * late_share;
}

/* Publishes what was counted. `limit` is what kept the policy from saving more meanwhile, and
 * `status` lacks only the account's part. */
void pace_promise_review(struct pace_promise *promise, uint64_t now_ns, enum pace_cause limit,
                         struct pace_status status);

/* For other threads. */
struct pace_status pace_promise_status(struct pace_promise *promise);
void pace_promise_mark(struct pace_promise *promise);
void pace_promises_report(struct pace_promise *const promises[], unsigned count, json_t *report);

#endif
