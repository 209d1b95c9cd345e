/* Holds a chain to a rate by burning CPU, as the control element does in Dobrescu et al., "Toward
 * Predictable Performance in Software Packet-Processing Platforms". */
#ifndef FORWARDER_THROTTLE_H
#define FORWARDER_THROTTLE_H

#include <rte_branch_prediction.h>
#include <rte_pause.h>
#include <time.h>

#include "common/clock.h"
#include "common/counter.h"

/* A chain that fell behind may make up this much time, so that a short stall costs it no rate. */
#define THROTTLE_CREDIT_NS 5000000

#define THROTTLE_MIN_PPS 1000 /* slower, and one burst would hold its thread for too long */
/* In place of a rate. A paused chain sleeps, but takes a burst now and then so that it can stop. */
#define THROTTLE_PAUSED UINT64_MAX
#define THROTTLE_NAP_NS 1000000
#define THROTTLE_NAPS_PER_BURST 50

struct throttle {
    uint64_t pps;    /* 0 for no limit; the control thread may change it */
    uint64_t due_ns; /* when the packets so far are paid for */
    double fraction_ns;
};

/* Returns when a burst of this cost, about to be processed, should be handed on. */
static inline uint64_t throttle_charge(struct throttle *throttle, uint64_t now_ns, double cost_ns)
{
    if (throttle->due_ns + THROTTLE_CREDIT_NS < now_ns)
        throttle->due_ns = now_ns - THROTTLE_CREDIT_NS;
    cost_ns += throttle->fraction_ns;
    throttle->due_ns += (uint64_t)cost_ns;
    throttle->fraction_ns = cost_ns - (double)(uint64_t)cost_ns;
    return throttle->due_ns;
}

static inline void throttle_nap(const struct throttle *throttle)
{
    const struct timespec nap = {.tv_nsec = THROTTLE_NAP_NS};
    for (unsigned i = 0; i < THROTTLE_NAPS_PER_BURST; i++)
        if (pb_counter_read(&throttle->pps) == THROTTLE_PAUSED)
            nanosleep(&nap, NULL);
}

static inline void throttle_hold(struct throttle *throttle, uint16_t count)
{
    const uint64_t pps = pb_counter_read(&throttle->pps);
    if (likely(pps == 0))
        return;
    if (pps == THROTTLE_PAUSED) {
        throttle_nap(throttle);
        return;
    }
    const double cost_ns = (double)PB_NS_PER_S * count / (double)pps;
    uint64_t now_ns = pb_now_ns();
    for (uint64_t due_ns = throttle_charge(throttle, now_ns, cost_ns); now_ns < due_ns;) {
        rte_pause();
        now_ns = pb_now_ns();
    }
}

#endif
