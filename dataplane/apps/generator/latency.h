/* A window's latencies, some of which a stall of the generator has blurred.
 *
 * A frame that came back during such a stall is known only to lie between two bounds. At its upper
 * bound it would bill our stall to the DUT. Left out, it could hide a stall of the DUT. So it
 * counts at its lower bound, unless that is below the median: leaving out only such samples can
 * raise the median and the percentiles above it, and never lower them. The upper bounds are
 * reported too.
 */
#ifndef POLLBENCH_GENERATOR_LATENCY_H
#define POLLBENCH_GENERATOR_LATENCY_H

#include "common/histogram.h"

struct latency {
    struct pb_histogram exact;
    struct pb_histogram at_least;
    struct pb_histogram at_most;
};

static inline void latency_add_stalled(struct latency *latency, uint64_t at_least_ns,
                                       uint64_t at_most_ns)
{
    pb_histogram_record(&latency->at_least, at_least_ns);
    pb_histogram_record(&latency->at_most, at_most_ns);
}

/* Adds the exact samples to both bounds. Call it once. */
static inline void latency_finish(struct latency *latency)
{
    if (latency->exact.count > 0)
        pb_histogram_drop_below(&latency->at_least, pb_histogram_quantile(&latency->exact, 0.5));
    pb_histogram_merge(&latency->at_least, &latency->exact);
    pb_histogram_merge(&latency->at_most, &latency->exact);
}

#endif
