/* Holds a chain to a rate by burning CPU, as the control element does in Dobrescu et al., "Toward
 * Predictable Performance in Software Packet-Processing Platforms". */
#ifndef FORWARDER_THROTTLE_H
#define FORWARDER_THROTTLE_H

#include <rte_pause.h>

#include "common/clock.h"

/* A chain that fell behind may make up this much time, so that a short stall costs it no rate. */
#define THROTTLE_CREDIT_NS 5000000

struct throttle {
    double ns_per_packet; /* 0 for no limit */
    uint64_t due_ns;      /* when the packets so far are paid for */
    double fraction_ns;
};

/* Returns when a burst of this size, about to be processed, should be handed on. */
static inline uint64_t throttle_charge(struct throttle *throttle, uint64_t now_ns, uint16_t count)
{
    if (throttle->due_ns + THROTTLE_CREDIT_NS < now_ns)
        throttle->due_ns = now_ns - THROTTLE_CREDIT_NS;
    double cost_ns = throttle->fraction_ns + throttle->ns_per_packet * count;
    throttle->due_ns += (uint64_t)cost_ns;
    throttle->fraction_ns = cost_ns - (double)(uint64_t)cost_ns;
    return throttle->due_ns;
}

static inline void throttle_hold(struct throttle *throttle, uint16_t count)
{
    uint64_t now_ns = pb_now_ns();
    for (uint64_t due_ns = throttle_charge(throttle, now_ns, count); now_ns < due_ns;) {
        rte_pause();
        now_ns = pb_now_ns();
    }
}

#endif
