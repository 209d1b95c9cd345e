/* Repeatable pseudo-random numbers, for generated tables that are the same on every host. */
#ifndef POLLBENCH_NF_MIX_H
#define POLLBENCH_NF_MIX_H

#include <stdint.h>

/* The index-th output of SplitMix64 (Steele, Lea and Flood, 2014) from seed 0. */
static inline uint64_t nf_mix(uint64_t index)
{
    uint64_t bits = (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

#endif
