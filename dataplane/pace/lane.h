/* The packets' way through a lane: receive, the callback, the Tx buffers, send. */
#ifndef PACE_LANE_H
#define PACE_LANE_H

#include <rte_config.h>

#include "pace/batcher.h"
#include "pace/queue.h"

enum pace_counter {
    PACE_RX_PACKETS,
    PACE_TX_PACKETS,
    PACE_TX_BURSTS,
    PACE_DROPS_TX_FULL,
    PACE_DROPS_RING_FULL,
    PACE_DROPS_NO_PORT,
    PACE_POLLS,
    PACE_EMPTY_POLLS,
    PACE_WAKEUPS,
    PACE_FAILED_LOCKS,
    PACE_USEFUL_NS,
    PACE_COUNTERS,
};

struct pace_buffer {
    uint16_t count;
    struct rte_mbuf *packets[PACE_MAX_TX_BATCH];
};

/* A lane's sending side, which its sources share. */
struct pace_outlet {
    pace_burst_fn burst;
    void *context;
    uint16_t tx_queue;
    struct rte_ring *next_ring;
    struct pace_doorbell *doorbell; /* of next_ring, if its reader may block */
    uint16_t port_limit;            /* above every port that can be sent on */
    bool one_egress;
    bool holds_packets;
    struct pace_buffer *buffers[RTE_MAX_ETHPORTS]; /* NULL where there is no such Tx queue */
};

/* Vector drivers round what they are asked for down to a multiple of this, or of half of it. */
#define PACE_RX_STEP 8

struct pace_inlet {
    struct pace_source source;
    struct pace_outlet *outlet;
    uint16_t rx_burst;
    bool adapts_rx;
    bool batched;
    bool fetches_ahead; /* rx_burst is no such multiple, so it asks for more, and keeps the rest */
    uint16_t kept_count;
    struct rte_mbuf *kept[PACE_RX_STEP];
    uint64_t rounds; /* that gave packets, in this window */
    struct pace_pair pairs[RTE_MAX_ETHPORTS];
};

struct pace_poll {
    uint16_t packets;
    uint16_t asked;
};

int pace_outlet_open(struct pace_outlet *outlet, const struct pace_lane *lane,
                     struct pb_error *error);
void pace_outlet_close(struct pace_outlet *outlet);
void pace_inlet_open(struct pace_inlet *inlet, const struct pace_source *source,
                     struct pace_outlet *outlet, const struct pace_batching *batching);

/* Takes one burst all the way. `counts` are the calling thread's. */
struct pace_poll pace_inlet_poll(struct pace_inlet *inlet, uint64_t counts[PACE_COUNTERS]);
void pace_outlet_flush(struct pace_outlet *outlet, uint64_t counts[PACE_COUNTERS]);

#endif
