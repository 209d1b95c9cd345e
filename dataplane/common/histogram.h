/* A log-linear histogram: exact below 256, then buckets at most 1/128 of their value wide.
 *
 * All zeroes is an empty one. One thread at a time records; any thread may read it meanwhile
 * through pb_histogram_merge. For a window, merge into an empty one at each end and subtract.
 */
#ifndef POLLBENCH_COMMON_HISTOGRAM_H
#define POLLBENCH_COMMON_HISTOGRAM_H

#include <jansson.h>
#include <stdint.h>

#include "common/counter.h"

#define PB_HISTOGRAM_SUB_BITS 7
#define PB_HISTOGRAM_VALUE_BITS 48
/* Larger values count as this one: 78 hours in nanoseconds. */
#define PB_HISTOGRAM_LIMIT ((UINT64_C(1) << PB_HISTOGRAM_VALUE_BITS) - 1)
#define PB_HISTOGRAM_BUCKETS                                                                       \
    ((PB_HISTOGRAM_VALUE_BITS - PB_HISTOGRAM_SUB_BITS + 1) << PB_HISTOGRAM_SUB_BITS)

struct pb_histogram {
    uint64_t count;
    uint64_t sum;
    uint64_t min; /* min and max mean nothing while count is 0 */
    uint64_t max;
    uint64_t buckets[PB_HISTOGRAM_BUCKETS];
};

static inline unsigned pb_histogram_bucket(uint64_t value)
{
    unsigned top_bit = 63 - (unsigned)__builtin_clzll(value | 1U << PB_HISTOGRAM_SUB_BITS);
    unsigned shift = top_bit - PB_HISTOGRAM_SUB_BITS;
    return (shift << PB_HISTOGRAM_SUB_BITS) + (unsigned)(value >> shift);
}

static inline void pb_histogram_record(struct pb_histogram *histogram, uint64_t value)
{
    if (value > PB_HISTOGRAM_LIMIT)
        value = PB_HISTOGRAM_LIMIT;
    if (value < histogram->min || histogram->count == 0)
        pb_counter_set(&histogram->min, value);
    if (value > histogram->max)
        pb_counter_set(&histogram->max, value);
    pb_counter_add(&histogram->count, 1);
    pb_counter_add(&histogram->sum, value);
    pb_counter_add(&histogram->buckets[pb_histogram_bucket(value)], 1);
}

void pb_histogram_merge(struct pb_histogram *total, const struct pb_histogram *part);
/* Leaves what was recorded since the earlier copy. An extreme that dates from before then is
 * replaced by the edge of the outermost bucket. */
void pb_histogram_subtract(struct pb_histogram *histogram, const struct pb_histogram *earlier);
/* Removes the buckets below that of the value. Their samples leave the sum at a bucket's low end.
 */
void pb_histogram_drop_below(struct pb_histogram *histogram, uint64_t value);
/* The value that this share (0 to 1) of the samples does not exceed. It must not be empty. */
uint64_t pb_histogram_quantile(const struct pb_histogram *histogram, double share);
/* {"unit", "count", "sum", "min", "max", "buckets": [[low, width, count], ...]} */
json_t *pb_histogram_to_json(const struct pb_histogram *histogram, const char *unit);

#endif
