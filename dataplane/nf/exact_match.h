/* Forwarding by five-tuple, which l3-em and l4 share. */
#ifndef POLLBENCH_NF_EXACT_MATCH_H
#define POLLBENCH_NF_EXACT_MATCH_H

#include "nf/function.h"

extern const char nf_flows_declaration[];

void *nf_exact_match_create(const struct nf_setup *setup);
/* Picks each packet's port and rewrites its MAC addresses; drops those of unknown flows. */
uint16_t nf_exact_match_forward(void *state, struct rte_mbuf **packets, uint16_t count,
                                struct nf_drops *drops);

#endif
