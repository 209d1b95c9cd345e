/* Which ways of waiting may be used. One that makes too many packets late is shortened, then
 * barred. Spinning is held to the same test, so that stalls which it meets too are not blamed on
 * the waits. */
#ifndef PACE_PROBATION_H
#define PACE_PROBATION_H

#include "pace/budget.h"

#define PACE_TIMED_WAKE_EVERY_NS 10000000

struct pace_probation {
    struct pace_standing sleeps;
    struct pace_standing interrupts;
    struct pace_standing spinning;
    double caution;   /* the share of the longest vacation that may be taken */
    double tolerance; /* twice the share of packets that were late while it spun */
    double spun_ns;   /* in which the debt of spinning was run up */
    double late_wake_share;
    double packets_per_ns;
};

void pace_probation_start(struct pace_probation *probation);
/* `packets` came in that time. */
void pace_probation_age(struct pace_probation *probation, double elapsed_ns, double packets,
                        bool spins);

/* `shortest`: no shorter sleep can be had. `unsafe`: sleeps outlast the ring. */
void pace_judge_sleep(struct pace_probation *probation, const struct pace_budget *budget,
                      const struct pace_cycle *cycle, bool shortest, bool unsafe, uint64_t now_ns);
void pace_judge_wake(struct pace_probation *probation, const struct pace_budget *budget,
                     uint64_t wake_ns, uint64_t now_ns);
void pace_judge_spin(struct pace_probation *probation, const struct pace_budget *budget,
                     double spun_ns, double late_share);

#endif
