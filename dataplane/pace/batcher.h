/* Decides how many packets a lane receives at once, and how many it collects before it sends.
 *
 * The adaptive rule is that of Tang, Zeng and Song, "A Forwarding Latency Optimization Method for
 * Software Data Plane Based on Spin-Polling". */
#ifndef PACE_BATCHER_H
#define PACE_BATCHER_H

#include <stdbool.h>
#include <stdint.h>

#include "common/declaration.h"

#define PACE_MAX_TX_BATCH 256
#define PACE_MIN_THRESHOLD 2

struct pace_batching {
    uint16_t rx_burst; /* the first, if it adapts */
    bool adapts_rx;
    uint16_t tx_batch; /* 0 is direct: a round's packets leave at its end */
    bool adapts_tx;
    uint64_t flush_polls; /* 0 if nothing is ever held back */
    uint64_t window_ns;
    double utilisation; /* H */
};

/* An Rx queue and a Tx queue. */
struct pace_pair {
    uint64_t queued; /* in this window */
    uint16_t threshold;
};

/* Bad values are left for pb_options_check. */
struct pace_batching pace_batching_read(struct pb_options *options);
extern const char pace_batching_declaration[];

/* The two-state machine: whether to batch in the next window. */
bool pace_batcher_batches(const struct pace_batching *batching, bool batched, double utilisation);
/* Ends a window in which the pair's Rx queue gave packets in that many rounds. */
void pace_batcher_end_window(struct pace_pair *pair, uint64_t rounds);
/* The adaptive Rx burst that follows a poll which received that many. */
uint16_t pace_batcher_next_burst(uint16_t burst, uint16_t received);

#endif
