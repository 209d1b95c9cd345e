/* Measures what waiting costs on this host. */
#ifndef PACE_CALIBRATE_H
#define PACE_CALIBRATE_H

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

uint64_t pace_cpu_time_ns(void);

#endif
