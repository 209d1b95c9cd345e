#include "common/histogram.h"

#include <math.h>
#include <stdbool.h>

static unsigned bucket_shift(unsigned bucket)
{
    unsigned group = bucket >> PB_HISTOGRAM_SUB_BITS;
    return group == 0 ? 0 : group - 1;
}

static uint64_t bucket_low(unsigned bucket)
{
    unsigned shift = bucket_shift(bucket);
    return (uint64_t)(bucket - (shift << PB_HISTOGRAM_SUB_BITS)) << shift;
}

static uint64_t bucket_width(unsigned bucket)
{
    return UINT64_C(1) << bucket_shift(bucket);
}

static uint64_t clamp(uint64_t value, uint64_t low, uint64_t high)
{
    if (value < low)
        return low;
    return value > high ? high : value;
}

static uint64_t clamp_to_bucket(uint64_t value, unsigned bucket)
{
    return clamp(value, bucket_low(bucket), bucket_low(bucket) + bucket_width(bucket) - 1);
}

/* Makes the count and the extremes agree with the buckets, which are the record. They can differ
 * after a subtraction, or by the sample that was being written while a copy was taken. */
static void reconcile(struct pb_histogram *histogram)
{
    unsigned last = 0;
    histogram->count = 0;
    for (unsigned i = 0; i < PB_HISTOGRAM_BUCKETS; i++) {
        if (histogram->buckets[i] == 0)
            continue;
        if (histogram->count == 0)
            histogram->min = clamp_to_bucket(histogram->min, i);
        histogram->count += histogram->buckets[i];
        last = i;
    }
    histogram->max = clamp_to_bucket(histogram->max, last);
    if (histogram->count == 0)
        histogram->sum = histogram->min = 0;
}

void pb_histogram_merge(struct pb_histogram *total, const struct pb_histogram *part)
{
    if (pb_counter_read(&part->count) == 0)
        return;
    /* Samples that arrive during the scan may reach their bucket but not the sum. It takes
     * microseconds, so over a window the mean is not affected. */
    total->sum += pb_counter_read(&part->sum);
    for (unsigned i = 0; i < PB_HISTOGRAM_BUCKETS; i++)
        total->buckets[i] += pb_counter_read(&part->buckets[i]);
    uint64_t min = pb_counter_read(&part->min);
    uint64_t max = pb_counter_read(&part->max);
    if (total->count == 0 || min < total->min)
        total->min = min;
    if (max > total->max)
        total->max = max;
    reconcile(total);
}

void pb_histogram_subtract(struct pb_histogram *histogram, const struct pb_histogram *earlier)
{
    histogram->sum -= earlier->sum;
    for (unsigned i = 0; i < PB_HISTOGRAM_BUCKETS; i++)
        histogram->buckets[i] -= earlier->buckets[i];
    reconcile(histogram);
}

void pb_histogram_drop_below(struct pb_histogram *histogram, uint64_t value)
{
    for (unsigned i = 0; i < pb_histogram_bucket(value); i++) {
        histogram->sum -= histogram->buckets[i] * bucket_low(i);
        histogram->buckets[i] = 0;
    }
    reconcile(histogram);
}

uint64_t pb_histogram_quantile(const struct pb_histogram *histogram, double share)
{
    uint64_t rank = (uint64_t)ceil(share * (double)histogram->count);
    if (rank >= histogram->count)
        return histogram->max;
    uint64_t seen = 0;
    for (unsigned i = 0; i < PB_HISTOGRAM_BUCKETS; i++) {
        seen += histogram->buckets[i];
        if (seen >= rank)
            return clamp(bucket_low(i) + bucket_width(i) / 2, histogram->min, histogram->max);
    }
    return histogram->max;
}

json_t *pb_histogram_to_json(const struct pb_histogram *histogram, const char *unit)
{
    json_t *buckets = json_array();
    for (unsigned i = 0; i < PB_HISTOGRAM_BUCKETS; i++) {
        if (histogram->buckets[i] != 0)
            json_array_append_new(buckets, json_pack("[III]", (json_int_t)bucket_low(i),
                                                     (json_int_t)bucket_width(i),
                                                     (json_int_t)histogram->buckets[i]));
    }
    bool empty = histogram->count == 0;
    return json_pack("{ss sI sI so so so}", "unit", unit, "count", (json_int_t)histogram->count,
                     "sum", (json_int_t)histogram->sum, "min",
                     empty ? json_null() : json_integer((json_int_t)histogram->min), "max",
                     empty ? json_null() : json_integer((json_int_t)histogram->max), "buckets",
                     buckets);
}
