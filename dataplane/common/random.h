/* Random numbers as a function of their position, so that any one can be drawn again. */
#ifndef POLLBENCH_COMMON_RANDOM_H
#define POLLBENCH_COMMON_RANDOM_H

#include <stdint.h>

/* SplitMix64 (Steele, Lea and Flood, "Fast Splittable Pseudorandom Number Generators"). */
static inline uint64_t pb_random_at(uint64_t seed, uint64_t position)
{
    uint64_t bits = seed + (position + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* From 0 up to but not including 1. */
static inline double pb_random_share(uint64_t bits)
{
    return (double)(bits >> 11) * 0x1p-53;
}

#endif
