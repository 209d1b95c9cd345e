/* The length of a tick of the CPU's timestamp counter.
 *
 * Where the CPU does not state it, DPDK's own figure is rounded to 10 MHz, and up to 0.2 % off.
 */
#ifndef POLLBENCH_GENERATOR_TICKS_H
#define POLLBENCH_GENERATOR_TICKS_H

#include <rte_cycles.h>
#include <unistd.h>

#include "common/clock.h"

/* Readings are good to about 100 ns, so this gives a few parts per million. */
#define TICKS_MIN_BASE_NS 20000000

struct ticks_reading {
    uint64_t ticks;
    uint64_t ns;
};

/* Both clocks at one instant: the best of several tries, as any one may be interrupted. */
static inline struct ticks_reading ticks_read(void)
{
    struct ticks_reading best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int i = 0; i < 16; i++) {
        uint64_t before = rte_rdtsc_precise();
        uint64_t ns = pb_now_ns();
        uint64_t width = rte_rdtsc_precise() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (struct ticks_reading){before + width / 2, ns};
        }
    }
    return best;
}

static inline double ticks_length_ns(struct ticks_reading since)
{
    while (pb_now_ns() - since.ns < TICKS_MIN_BASE_NS)
        usleep(1000);
    struct ticks_reading now = ticks_read();
    return (double)(now.ns - since.ns) / (double)(now.ticks - since.ticks);
}

#endif
