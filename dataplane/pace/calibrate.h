/* Measures what waiting costs on this host. */
#ifndef PACE_CALIBRATE_H
#define PACE_CALIBRATE_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "pace/sleep.h"

/* Medians of one wait. */
struct pace_wait_cost {
    uint64_t cpu_ns;
    uint64_t late_ns; /* from when the thread should have run until it did */
};

struct pace_costs {
    struct pace_wait_cost sleep;
    struct pace_wait_cost wake; /* by an interrupt, out of epoll_wait */
};

/* Each takes some 4 ms, on the calling thread. */
struct pace_wait_cost pace_measure_sleep(const struct pace_sleeper *sleeper);
int pace_measure_wake(struct pace_wait_cost *cost, struct pb_error *error);

#define PACE_MAX_ROUNDS 1000
/* Takes the two measurements in turn, `rounds` times over, and gives the medians. */
int pace_measure_costs(const struct pace_sleeper *sleeper, unsigned rounds,
                       struct pace_costs *costs, struct pb_error *error);

/* Not an option nor a PACE_ variable, since a build that does not know it would refuse those. */
#define PACE_COSTS_VARIABLE "POLLBENCH_WAIT_COSTS_NS"
/* Reads that variable: the members of pace_costs in their order, with commas between them.
 * Returns 1, 0 if it is unset, or -1 with the error set. */
int pace_given_costs(struct pace_costs *costs, struct pb_error *error);

void pace_report_costs(json_t *report, const struct pace_costs *costs, bool with_wake);

uint64_t pace_cpu_time_ns(void);

#endif
