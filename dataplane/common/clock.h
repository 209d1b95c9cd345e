/* Clocks in nanoseconds. */
#ifndef POLLBENCH_COMMON_CLOCK_H
#define POLLBENCH_COMMON_CLOCK_H

#include <stdint.h>
#include <time.h>

#define PB_NS_PER_S UINT64_C(1000000000)

/* Returns 0 if there is no such clock, as with the CPU clock of a thread that has ended. */
static inline uint64_t pb_clock_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * PB_NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline uint64_t pb_now_ns(void)
{
    return pb_clock_ns(CLOCK_MONOTONIC);
}

#endif
