/* The receiving half of a run: counts and times what comes back, and decides when that is all. */
#ifndef POLLBENCH_GENERATOR_RECEIVER_H
#define POLLBENCH_GENERATOR_RECEIVER_H

#include "apps/generator/latency.h"
#include "apps/generator/sender.h"
#include "apps/generator/tracker.h"

struct receiver {
    struct run_setup setup;
    const struct sender *sender;
    struct receiver_port {
        uint64_t last_poll_ticks;
        uint64_t stall_ticks; /* how long the frames now in its ring may have waited for us */
        unsigned backlog;     /* the most frames that can still be left from that stall */
    } ports[MAX_PORTS];
    unsigned turns_past_drain;

    /* Of the window. */
    uint64_t arrivals[ARRIVAL_KINDS];
    uint64_t wrong_length;
    uint64_t wrong_port;
    uint64_t corrupted;
    uint64_t last_arrival_ticks;
    uint64_t longest_gap_ticks;
    uint64_t longest_stall_ticks;
    struct latency latency;
    /* Of all phases. */
    uint64_t foreign;
    uint64_t outside_window;
    uint64_t total_bytes;

    struct tracker trackers[MAX_DIRECTIONS];
};

void receiver_start(struct receiver *receiver, const struct run_setup *setup,
                    const struct sender *sender);
/* Takes a few bursts from each port. Returns whether the run is over. */
bool receiver_turn(struct receiver *receiver);

static inline uint64_t receiver_unique(const struct receiver *receiver)
{
    return receiver->arrivals[ARRIVAL_IN_ORDER] + receiver->arrivals[ARRIVAL_REORDERED];
}

#endif
