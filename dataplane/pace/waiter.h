/* Applies a policy to one set of queues, for whoever polls them. One thread at a time uses it.
 *
 *     wait = pace_waiter_tell(waiter, round);
 *     if (pace_leaves_cpu(wait)) {
 *         send what is buffered;
 *         pace_waiter_leave(waiter, wait);
 *         sleep, or pace_waiter_block(waiter, timeout);
 *         pace_waiter_return(waiter);
 *     }
 */
#ifndef PACE_WAITER_H
#define PACE_WAITER_H

#include "common/histogram.h"
#include "common/series.h"
#include "pace/plan.h"
#include "pace/queue.h"

/* A policy hears of a run of full rounds at least this often. */
#define PACE_UNTOLD_ROUNDS 32

struct pace_periods {
    struct pb_histogram vacation;
    struct pb_histogram busy;
};

struct pace_waiter {
    const struct pace_plan *plan;
    void *state; /* the policy's */
    const struct pace_queue *queues;
    unsigned queue_count;
    int epoll_fd; /* -1 without interrupts */
    int timer_fd; /* in that set, to time a wake-up */
    uint64_t timer_every_ns;
    uint64_t timer_due_ns;
    bool policy_closed;
    bool closed;
    bool armed;
    bool may_miss;  /* an interrupt, so that no wait for one is endless */
    bool timed_out; /* and found nothing since: to the policy, it is still the same wait */
    uint64_t missed_interrupts;
    uint64_t missed_at_mark;

    struct pace_cycle cycle;
    bool in_busy_period;
    uint64_t left_ns;
    uint64_t returned_ns;

    struct pb_series *series; /* NULL if the policy has none */
    uint64_t next_sample_ns;
    struct pace_periods periods;
    struct pace_periods periods_at_mark;
};

struct pace_waiter_config {
    const struct pace_plan *plan;
    const struct pace_queue *queues; /* must outlive the waiter */
    unsigned queue_count;
    double threads_per_queue;
    int stop_fd;             /* ends pace_waiter_block while it is readable; or -1 */
    int thread;              /* as in pace_site */
    bool without_interrupts; /* since the thread has work that raises none */
};

struct pace_waiter *pace_waiter_create(const struct pace_waiter_config *config,
                                       struct pb_options *options, struct pb_error *error);
/* Gives back what the policy took of the host, though the thread may go on polling. */
void pace_waiter_close_policy(struct pace_waiter *waiter);
/* Lets go of the queues too. It can still report. */
void pace_waiter_close(struct pace_waiter *waiter);
void pace_waiter_free(struct pace_waiter *waiter);

/* Returns what the caller is to do. Pauses and the arming of interrupts are already done. */
struct pace_wait pace_waiter_tell(struct pace_waiter *waiter, const struct pace_round *round);
void pace_waiter_leave(struct pace_waiter *waiter, struct pace_wait wait);
/* Until an interrupt, a signal or the timeout, which may be -1 for the longest that is safe. */
void pace_waiter_block(struct pace_waiter *waiter, int timeout_ms);
/* Returns the time. */
uint64_t pace_waiter_return(struct pace_waiter *waiter);

/* For the control thread. The waiters, at most PACE_MAX_THREADS, have one plan. */
void pace_waiter_mark(struct pace_waiter *waiter);
void pace_waiters_report(struct pace_waiter *const waiters[], unsigned count, json_t *report);

static inline bool pace_leaves_cpu(struct pace_wait wait)
{
    return wait.kind == PACE_SLEEP || wait.kind == PACE_AWAIT_INTERRUPT;
}

/* Zeroed, aligned to a cache line and faulted in. NULL, with the error set, if there is none. */
void *pace_allocate(size_t count, size_t bytes_each, struct pb_error *error);

#endif
