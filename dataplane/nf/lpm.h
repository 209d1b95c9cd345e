/* Longest-prefix match for both IP versions: a Poptrie (Asai and Ohara, SIGCOMM 2015).
 *
 * DPDK's rte_fib and rte_lpm start at 32 MB per IP version, all of which would have to be touched
 * at every start, and need a 256-entry group per IPv6 byte, which a million routes do not fit.
 * This one starts at 2 MB. It is built once and never changed.
 */
#ifndef POLLBENCH_NF_LPM_H
#define POLLBENCH_NF_LPM_H

#include "nf/routes.h"

#define NF_LPM_DIRECT_BITS 18
#define NF_LPM_MAX_LOOKUPS 256

struct nf_lpm {
    /* By IP version and the address's first bits: a next hop or, if negative, ~(a node's index). */
    int32_t (*direct)[1 << NF_LPM_DIRECT_BITS];
    struct nf_lpm_node *nodes;
    uint16_t *leaves;
    size_t node_count;
    size_t leaf_count;
};

/* Sizes the table, and returns the bytes that nf_lpm_build() then needs for it. */
size_t nf_lpm_plan(struct nf_lpm *lpm, const struct nf_routes *routes);
void nf_lpm_build(struct nf_lpm *lpm, const struct nf_routes *routes, void *memory);

/* Overwrites the addresses. */
void nf_lpm_lookup(const struct nf_lpm *lpm, nf_address *addresses, const bool *is_ipv6,
                   uint16_t *next_hops, unsigned count);

/* The next hop if one load finds it, else 0 or less. */
static inline int32_t nf_lpm_try_ipv4(const struct nf_lpm *lpm, uint32_t host_order)
{
    return lpm->direct[0][host_order >> (32 - NF_LPM_DIRECT_BITS)];
}

#endif
