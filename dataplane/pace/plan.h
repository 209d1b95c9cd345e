/* The chosen policy and sleep service, and their costs: what all threads of a program share. */
#ifndef PACE_PLAN_H
#define PACE_PLAN_H

#include <rte_cycles.h>

#include "pace/policy.h"

/* What the loop needs to know of a policy's declaration. */
struct pace_traits {
    char name[PB_PART_NAME_BYTES];
    bool sleeps;        /* takes --sleep, and needs the costs measured */
    bool shares_queues; /* threads take turns behind a try-lock */
    enum pace_interrupts interrupts;
    bool keeps_budget;
};

struct pace_plan {
    const struct pace_policy *policy;
    struct pace_sleeper sleeper; /* open if the policy sleeps */
    struct pace_costs costs;
    uint64_t ns_per_cycle_q32;
    struct pace_traits traits;
};

void pace_print_policies(FILE *out, pb_declaration_printer *print);

/* Needs the EAL. */
int pace_plan_open(struct pace_plan *plan, struct pb_options *options, struct pb_error *error);
/* Its two halves, of which only the second needs the EAL. */
int pace_plan_read(struct pace_plan *plan, struct pb_options *options, struct pb_error *error);
void pace_plan_set_clock(struct pace_plan *plan);
void pace_plan_close(struct pace_plan *plan);

/* Ends the process with a message if the policy has not declared that it waits in this way. */
void pace_plan_check_wait(const struct pace_plan *plan, struct pace_wait wait);

/* Each thread calls this before it waits. */
void pace_plan_enter(const struct pace_plan *plan);
void pace_plan_report(const struct pace_plan *plan, json_t *report);

/* From the time-stamp counter, which costs a fraction of clock_gettime. */
static inline uint64_t pace_now_ns(const struct pace_plan *plan)
{
    return (uint64_t)((unsigned __int128)rte_rdtsc() * plan->ns_per_cycle_q32 >> 32);
}

/* Two CPUs' counters may differ by a little. */
static inline uint64_t pace_elapsed_ns(uint64_t from_ns, uint64_t to_ns)
{
    return to_ns > from_ns ? to_ns - from_ns : 0;
}

#endif
