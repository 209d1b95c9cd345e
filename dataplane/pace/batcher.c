#include "pace/batcher.h"

#include <string.h>

#include "common/clock.h"
#include "pace/pace.h"

#define DEFAULT_RX_BURST 32
#define MIN_ADAPTIVE_BURST 8 /* vector drivers return nothing when asked for fewer */
#define DEFAULT_FLUSH_POLLS 1024
#define MAX_FLUSH_POLLS 1000000000

/* The paper's. */
#define DEFAULT_WINDOW_NS 100000000
#define DEFAULT_UTILISATION 0.6
#define ALPHA 0.9
#define BETA 1.0
#define MAX_THRESHOLD 64

const char pace_batching_help[] =
    "  --rx-burst=N|adaptive     packets asked for in a poll (32)\n"
    "  --tx-batch=N|direct|adaptive  packets collected before sending (direct)\n"
    "    --tx-flush-polls=N      unless direct: send whatever is held every N polls (1024)\n"
    "    --batch-window-ns=N     adaptive: time between decisions (100 ms)\n"
    "    --batch-utilisation=H   adaptive: batch above this share of useful cycles (0.6)\n";

static bool is(struct pb_options *options, const char *key, const char *word)
{
    return strcmp(pb_option_string(options, key, ""), word) == 0;
}

struct pace_batching pace_batching_read(struct pb_options *options)
{
    struct pace_batching batching = {
        .rx_burst = DEFAULT_RX_BURST,
        .adapts_rx = is(options, "rx-burst", "adaptive"),
        .adapts_tx = is(options, "tx-batch", "adaptive"),
    };
    if (!batching.adapts_rx)
        batching.rx_burst =
            (uint16_t)pb_option_uint(options, "rx-burst", DEFAULT_RX_BURST, 1, PACE_MAX_BURST);
    if (batching.adapts_tx) {
        batching.window_ns = pb_option_uint(options, "batch-window-ns", DEFAULT_WINDOW_NS,
                                            PB_NS_PER_S / 10000, 60 * PB_NS_PER_S);
        batching.utilisation =
            pb_option_double(options, "batch-utilisation", DEFAULT_UTILISATION, 0.01, 0.99);
    } else if (!is(options, "tx-batch", "direct")) {
        batching.tx_batch = (uint16_t)pb_option_uint(options, "tx-batch", 0, 1, PACE_MAX_TX_BATCH);
    }
    if (batching.adapts_tx || batching.tx_batch > 0)
        batching.flush_polls =
            pb_option_uint(options, "tx-flush-polls", DEFAULT_FLUSH_POLLS, 1, MAX_FLUSH_POLLS);
    return batching;
}

bool pace_batcher_batches(const struct pace_batching *batching, bool batched, double utilisation)
{
    if (batched)
        return utilisation >= ALPHA * batching->utilisation;
    return utilisation > BETA * batching->utilisation;
}

void pace_batcher_end_window(struct pace_pair *pair, uint64_t rounds)
{
    uint64_t even = rounds == 0 ? 0 : pair->queued / rounds / 2 * 2;
    if (even < PACE_MIN_THRESHOLD)
        even = PACE_MIN_THRESHOLD;
    pair->threshold = even > MAX_THRESHOLD ? MAX_THRESHOLD : (uint16_t)even;
    pair->queued = 0;
}

uint16_t pace_batcher_next_burst(uint16_t burst, uint16_t received)
{
    if (received == burst && burst < PACE_MAX_BURST)
        return burst * 2;
    if (received <= burst / 4 && burst > MIN_ADAPTIVE_BURST)
        return burst / 2;
    return burst;
}
