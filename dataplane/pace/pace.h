/* pace: a DPDK receive loop that waits for packets by a policy of your choice. */
#ifndef PACE_H
#define PACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PACE_API __attribute__((visibility("default")))

#define PACE_MAX_BURST 256  /* packets handed to a pace_burst_fn at once */
#define PACE_MAX_THREADS 64 /* over all teams */

struct pace;
struct rte_mbuf;
struct rte_ring;

/*
 * Works on one burst. Frees the packets that it drops, moves the others to the front in order,
 * and returns their number. Each leaves by its mbuf's `port`, which on entry is the port it came
 * from. Never runs on two threads at once for one lane.
 */
typedef uint16_t (*pace_burst_fn)(void *context, struct rte_mbuf **packets, uint16_t count);

/* An Rx queue of a started port or, if `ring` is set, the `next_ring` of another lane. */
struct pace_source {
    uint16_t port;
    uint16_t queue;
    struct rte_ring *ring;
    uint32_t depth; /* descriptors given to the queue, for drivers that do not tell; or 0 */
};

/*
 * What one thread at a time serves: Metronome's "queue". Usually one source; several when they
 * must share a Tx queue or a context.
 */
struct pace_lane {
    const struct pace_source *sources;
    unsigned source_count;
    pace_burst_fn burst;
    void *context;
    uint16_t tx_queue;          /* on every egress port; no other lane may send on it there */
    struct rte_ring *next_ring; /* if set, packets go here in place of a port */
    bool one_egress; /* a promise that spares a check: each burst leaves by a single port */
};

/*
 * Threads that serve a set of lanes. Under Metronome they share all of them; under the other
 * policies thread i has lanes i, i + thread_count, and so on. Most programs have one team; a
 * pipeline has one for each stage.
 */
struct pace_team {
    const struct pace_lane *lanes;
    unsigned lane_count;
    unsigned thread_count;
};

/*
 * Copies the teams and measures what a sleep costs here, unless the variable
 * POLLBENCH_WAIT_COSTS_NS says it. Call it once the ports are started.
 * `settings` is a NULL-terminated list such as {"--policy=auto", "--latency-budget-ns=300000",
 * NULL}. Policies `interrupt` and `auto` use Rx interrupts on ports configured with
 * intr_conf.rxq. On failure returns NULL, with cause and fix in `message`.
 */
PACE_API struct pace *pace_create(const struct pace_team *teams, unsigned team_count,
                                  const char *const *settings, char *message, size_t message_size);

/* Runs one thread's loop until pace_stop(). Threads are numbered from 0 through all the teams. */
PACE_API void pace_run(struct pace *pace, unsigned thread);

/* Makes every pace_run() send what it holds and return. Safe in a signal handler. */
PACE_API void pace_stop(struct pace *pace);

/* Starts a new window for the counters. */
PACE_API void pace_mark(struct pace *pace);

/* The window's counters, histograms and series as JSON, to be freed with free(). */
PACE_API char *pace_counters_json(struct pace *pace);

/* Call it after every pace_run() has returned. */
PACE_API void pace_destroy(struct pace *pace);

#ifdef __cplusplus
}
#endif

#endif
