/* A latency budget, and how one way of waiting stands against it.
 *
 * A forwarder cannot see when a packet arrived, so it reasons from its vacations. Of the packets in
 * a cycle whose vacation lasted V, the first has waited V and the last not at all, whatever the
 * service rate. But they leave as a burst, and the last is H behind at the next hop. So their
 * latencies are spread evenly between V and H. */
#ifndef PACE_BUDGET_H
#define PACE_BUDGET_H

#include "pace/policy.h"

#define PACE_USUAL_BURST 32
#define PACE_TAIL_ALLOWANCE 0.02 /* a budget with less is for a tail */

struct pace_budget {
    double wait_ns;   /* L: the part of the budget that waiting may use */
    double allowance; /* 1 - p: the share of packets that may wait longer */
    double hop_share; /* H / V, as expected of the next cycle */
    uint16_t burst;   /* what a poll asks for; 0 is the usual */
};

/* A way of waiting runs up debt while it makes too many packets late. Too much bars it for a time,
 * which grows if that keeps happening. */
struct pace_standing {
    double debt_ns;
    uint64_t barred_until_ns;
    uint64_t bar_ns;
    double excused_ns; /* the largest charge: one stall says nothing of the way of waiting */
    double limit_ns;   /* of the debt; 0 leaves it to the allowance */
};

/* A step of a moving average. */
static inline void pace_approach(double *estimate, double sample, double weight)
{
    *estimate += (weight < 1 ? weight : 1) * (sample - *estimate);
}

/* The longest vacation that keeps to the budget. */
double pace_budget_vacation_ns(const struct pace_budget *budget);

/* What a packet of this cycle waits for the rest of its burst. */
double pace_budget_burst_ns(const struct pace_budget *budget, const struct pace_cycle *cycle);
/* H / V of this cycle. */
double pace_budget_hop_share(const struct pace_budget *budget, const struct pace_cycle *cycle);

/* The share of a cycle's packets that were late. `wake_ns` is the time from an interrupt to the
 * first poll. */
double pace_budget_late_share(const struct pace_budget *budget, const struct pace_cycle *cycle,
                              double wake_ns);
/* The part of a cycle in which arriving packets were late, less the part in which they may be. */
double pace_budget_excess_ns(const struct pace_budget *budget, const struct pace_cycle *cycle,
                             double wake_ns);

/* Returns whether the debt is now too much. */
bool pace_standing_charge(struct pace_standing *standing, const struct pace_budget *budget,
                          double excess_ns);
void pace_standing_clear(struct pace_standing *standing);
void pace_standing_bar(struct pace_standing *standing, const struct pace_budget *budget,
                       uint64_t now_ns);

#endif
