/* A latency budget, and how one way of waiting stands against it.
 *
 * A forwarder cannot see when a packet arrived, so it reasons from its vacations. Of the packets in
 * a cycle whose vacation lasted V, the wait is spread evenly between V and 0, whatever the service
 * rate. So a share 1 - L/V of them waited longer than L, and the percentile p of the wait is pV. */
#ifndef PACE_BUDGET_H
#define PACE_BUDGET_H

#include "pace/policy.h"

#define PACE_USUAL_BURST 32

struct pace_budget {
    double wait_ns;   /* L: the part of the budget that waiting may use */
    double allowance; /* 1 - p: the share of packets that may wait longer */
};

/* A way of waiting runs up debt while it makes too many packets late. Too much bars it for a time,
 * which grows if that keeps happening. */
struct pace_standing {
    double debt_ns;
    uint64_t barred_until_ns;
    uint64_t bar_ns;
};

/* The longest vacation that keeps to the budget. */
double pace_budget_vacation_ns(const struct pace_budget *budget);

/* The part of a cycle in which arriving packets were late, less the part in which they may be.
 * `wake_ns` is the time from an interrupt to the first poll. */
double pace_budget_excess_ns(const struct pace_budget *budget, const struct pace_cycle *cycle,
                             double wake_ns);

/* Returns whether the debt is now too much. */
bool pace_standing_charge(struct pace_standing *standing, const struct pace_budget *budget,
                          double excess_ns);
void pace_standing_bar(struct pace_standing *standing, const struct pace_budget *budget,
                       uint64_t now_ns);

#endif
