/* What pace_create builds and the threads run on. */
#ifndef PACE_INSTANCE_H
#define PACE_INSTANCE_H

#include <rte_common.h>
#include <rte_spinlock.h>

#include "pace/lane.h"
#include "pace/waiter.h"

/* The lanes that a thread serves between two waits: one, unless there are fewer threads than lanes.
 * The lock guards all of it. */
struct pace_station {
    rte_spinlock_t lock;
    struct pace_waiter *waiter;
    struct pace_inlet *inlets;
    struct pace_queue *queues; /* one for each inlet */
    unsigned inlet_count;
    double threads; /* its share of the team: M/N */
    uint64_t polls_since_flush;

    uint64_t window_start_ns;
    uint64_t window_useful_ns;
    bool batched;
    struct pb_series *batch_series;
} __rte_cache_aligned;

struct pace_thread {
    uint64_t counts[PACE_COUNTERS];
    struct pace_station *stations; /* its team's */
    unsigned station_count;
    unsigned first_station;
} __rte_cache_aligned;

struct pace {
    struct pace_plan plan;
    struct pace_batching batching;
    atomic_bool stopping;
    int stop_fd;

    struct pace_outlet **outlets; /* one for each lane */
    unsigned outlet_count;
    unsigned station_count;
    unsigned thread_count;
    struct pace_station stations[PACE_MAX_THREADS];
    struct pace_thread threads[PACE_MAX_THREADS];

    uint64_t mark_ns;
    uint64_t counts_at_mark[PACE_COUNTERS];
};

#endif
