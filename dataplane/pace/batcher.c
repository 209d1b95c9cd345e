#include "pace/batcher.h"

#include <string.h>

#include "pace/pace.h"

#define FIRST_ADAPTIVE_BURST 32
#define MIN_ADAPTIVE_BURST 8 /* vector drivers return nothing when asked for fewer */

/* The paper's. */
#define ALPHA 0.9
#define BETA 1.0
#define MAX_THRESHOLD 64

const char pace_batching_declaration[] = PB_DECLARATION({
    "group": "batching",
    "help": "Batching; the adaptive rule's defaults are the paper's",
    "options": {
        "rx_burst": {
            "unit": "count", "range": [1, 256], "choices": ["adaptive"], "default": 32,
            "help": "packets asked for in a poll"
        },
        "tx_batch": {
            "unit": "count", "range": [1, 256], "choices": ["direct", "adaptive"],
            "default": "direct",
            "help": "packets gathered before they are sent"
        },
        "tx_flush_polls": {
            "unit": "count", "range": [1, 1e9], "default": 1024, "unless": {"tx_batch": ["direct"]},
            "help": "polls between flushes of what is gathered"
        },
        "batch_window": {
            "unit": "ns", "range": [100e3, 60e9], "default": 100e6,
            "when": {"tx_batch": ["adaptive"]},
            "help": "time between the batcher's decisions"
        },
        "batch_utilisation": {
            "unit": "number", "range": [0.01, 0.99], "default": 0.6,
            "when": {"tx_batch": ["adaptive"]},
            "help": "the share of useful cycles above which it batches"
        }
    }
});

static bool is(struct pb_options *options, const char *name, const char *word)
{
    const char *text = pb_get_text(options, pace_batching_declaration, name);
    return text != NULL && strcmp(text, word) == 0;
}

struct pace_batching pace_batching_read(struct pb_options *options)
{
    const char *declaration = pace_batching_declaration;
    struct pace_batching batching = {
        .rx_burst = FIRST_ADAPTIVE_BURST,
        .adapts_rx = is(options, "rx_burst", "adaptive"),
        .adapts_tx = is(options, "tx_batch", "adaptive"),
    };
    if (!batching.adapts_rx)
        batching.rx_burst = (uint16_t)pb_get_uint(options, declaration, "rx_burst");
    if (batching.adapts_tx) {
        batching.window_ns = pb_get_uint(options, declaration, "batch_window");
        batching.utilisation = pb_get_double(options, declaration, "batch_utilisation");
    } else if (!is(options, "tx_batch", "direct")) {
        batching.tx_batch = (uint16_t)pb_get_uint(options, declaration, "tx_batch");
    }
    if (batching.adapts_tx || batching.tx_batch > 0)
        batching.flush_polls = pb_get_uint(options, declaration, "tx_flush_polls");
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
