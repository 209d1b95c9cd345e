/* Longest-prefix match for both IP versions.
 *
 * An address is taken 16 bits at a time. The first word indexes a table. Among the routes that
 * agree so far, the next word falls into ranges, which a B-tree searches, as in Zec et al.'s DXR.
 * So a lookup's length follows the number of routes near the address, and hardly their lengths.
 *
 * A lookup costs what its cache and TLB misses cost, so nodes are packed: 128,000 IPv4 routes take
 * under 2 MB. DPDK's rte_fib and rte_lpm start at 32 MB per IP version, and need a 256-entry group
 * per IPv6 byte, which a million routes do not fit. It is built once and never changed.
 */
#ifndef POLLBENCH_NF_LPM_H
#define POLLBENCH_NF_LPM_H

#include "nf/routes.h"

/* A place in a search is a node. The first nodes are the next hops, and lead to themselves. */
#define NF_LPM_PLACES_PER_NEXT_HOP 64U
/* Above every next hop. A power of two, so that an OR of places tells whether any search goes on.
 */
#define NF_LPM_FIRST_BRANCH (2048 * NF_LPM_PLACES_PER_NEXT_HOP)

struct nf_lpm {
    /* By IP version and the first word as it lies in memory. */
    uint32_t (*first_places)[UINT16_MAX + 1];
    uint8_t *nodes;
    size_t node_bytes;
};

/* Sizes the table, and returns the bytes that nf_lpm_build() then needs for it. */
size_t nf_lpm_plan(struct nf_lpm *lpm, const struct nf_routes *routes);
void nf_lpm_build(struct nf_lpm *lpm, const struct nf_routes *routes, void *memory);

/* Addresses are in network order. */
static inline uint32_t nf_lpm_start(const struct nf_lpm *lpm, const uint8_t *address, bool is_ipv6)
{
    uint16_t word;
    memcpy(&word, address, sizeof(word));
    return lpm->first_places[is_ipv6][word];
}

/* Takes each address's place on to its next hop. All go in step, with no branch that depends on an
 * address, so that their misses overlap. It may read two bytes beyond an address. */
void nf_lpm_finish(const struct nf_lpm *lpm, const uint8_t *const addresses[], uint32_t places[],
                   size_t count);

#endif
