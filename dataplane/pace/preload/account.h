/* Tells the program's user what pace did: at its end, and on request over DPDK's telemetry. */
#ifndef PACE_PRELOAD_ACCOUNT_H
#define PACE_PRELOAD_ACCOUNT_H

#include "pace/waiter.h"

/* A thread's time with one set of queues. */
struct pace_seat {
    struct pace_waiter *waiter;
    const void *thread;
    uint64_t first_ns;
    _Atomic uint64_t last_ns;
};

/* The report goes to `path`, unless that is NULL. A first, empty one shows that pace is loaded. */
int pace_account_open(const char *path, struct pb_error *error);
/* Whether this process is the one to report. After a fork, that is the one that comes to poll. */
void pace_account_own(bool owns);
/* Says its last, once, and gives back what the policies took of the host. */
void pace_account_finish(void);

/* It takes the waiter over. A thread has one seat at a time. */
struct pace_seat *pace_account_seat(struct pace_waiter *waiter, const void *thread);
/* What the waiter did stays in the report. */
void pace_account_retire(struct pace_seat *seat);
void pace_account_unseen_work(void);

/* UINT64_MAX stands for a wait, which counts as polling for as long as it lasts. */
static inline void pace_seat_polled(struct pace_seat *seat, uint64_t now_ns)
{
    atomic_store_explicit(&seat->last_ns, now_ns, memory_order_relaxed);
}

#endif
