/* l3-em: a router that finds the next hop by five-tuple, like the exact-match mode of l3fwd. */
#include "nf/exact_match.h"
#include "nf/packet.h"

static const char declaration[] = PB_DECLARATION({
    "function": "l3-em",
    "help": "routes by exact five-tuple",
    "uses": ["flows"]
});

static inline enum nf_verdict age(void *state __rte_unused, struct rte_mbuf *packet)
{
    const enum nf_verdict verdict = nf_check_routable(packet);
    if (verdict == NF_PASS)
        nf_decrement_ttl(nf_frame(packet));
    return verdict;
}

static uint16_t process(void *state, struct rte_mbuf **packets, uint16_t count,
                        struct nf_drops *drops)
{
    count = nf_for_each(NULL, packets, count, drops, age);
    return nf_exact_match_forward(state, packets, count, drops);
}

const struct nf_ops nf_l3_em = {
    .declaration = declaration,
    .picks_port = true,
    .drop_reasons = NF_ROUTER_REASONS | NF_REASON(NO_FLOW),
    .create = nf_exact_match_create,
    .process = process,
};
