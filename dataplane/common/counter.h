/* Counters that one thread at a time writes and any thread reads, at the cost of plain ones. */
#ifndef POLLBENCH_COMMON_COUNTER_H
#define POLLBENCH_COMMON_COUNTER_H

#include <stdint.h>

static inline uint64_t pb_counter_read(const uint64_t *counter)
{
    return __atomic_load_n(counter, __ATOMIC_RELAXED);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the check does not see the atomic store
static inline void pb_counter_set(uint64_t *counter, uint64_t value)
{
    __atomic_store_n(counter, value, __ATOMIC_RELAXED);
}

static inline void pb_counter_add(uint64_t *counter, uint64_t amount)
{
    pb_counter_set(counter, *counter + amount);
}

#endif
