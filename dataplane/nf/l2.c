/* l2: rewrites both MAC addresses and sends to the paired port. */
#include "nf/packet.h"
#include "nf/routes.h"

static const char declaration[] = PB_DECLARATION({
    "function": "l2",
    "help": "rewrites the MAC addresses and sends to the paired port",
    "traits": ["bridges"]
});

struct bridge {
    struct nf_egress egress;
    bool only_port; /* so every packet names it already */
};

static void *create(const struct nf_setup *setup)
{
    struct bridge *bridge = nf_allocate(setup, sizeof(*bridge));
    const uint16_t port = nf_paired_port(setup->rx_port, setup->ports->count);
    if (bridge != NULL)
        *bridge = (struct bridge){nf_egress_to_peer(setup->ports, port), setup->ports->count == 1};
    return bridge;
}

static inline enum nf_verdict forward(void *egress, struct rte_mbuf *packet)
{
    if (unlikely(packet->data_len < NF_IP))
        return NF_DROP_TRUNCATED;
    nf_send_to(packet, nf_frame(packet), egress);
    return NF_PASS;
}

/* Out of line, which leaves the registers to the groups. */
static __rte_noinline uint16_t forward_each(struct bridge *bridge, struct rte_mbuf **packets,
                                            uint16_t count, struct nf_drops *drops)
{
    return nf_for_each(&bridge->egress, packets, count, drops, forward);
}

/* Rewrites all of them, or none. */
static inline bool rewrite_eight(const struct nf_egress *egress, struct rte_mbuf *const packets[])
{
    uint8_t *frames[NF_EIGHT];
#pragma GCC unroll 8
    for (unsigned i = 0; i < NF_EIGHT; i++) {
        if (unlikely(packets[i]->data_len < NF_IP))
            return false;
        frames[i] = nf_frame(packets[i]);
    }
#pragma GCC unroll 8
    for (unsigned i = 0; i < NF_EIGHT; i++)
        nf_set_macs(frames[i], egress);
    return true;
}

static uint16_t process(void *state, struct rte_mbuf **packets, uint16_t count,
                        struct nf_drops *drops)
{
    /* A copy, which can stay in registers since no store to a packet can change it. */
    const struct bridge bridge = *(const struct bridge *)state;
    size_t done = 0;
    for (; done + NF_EIGHT <= count && rewrite_eight(&bridge.egress, packets + done);
         done += NF_EIGHT) {
        if (!bridge.only_port)
            nf_set_eight_ports(packets + done, bridge.egress.port);
    }
    if (likely(done == count))
        return count;
    return done + forward_each(state, packets + done, count - done, drops);
}

const struct nf_ops nf_l2 = {
    .declaration = declaration,
    .picks_port = true,
    .drop_reasons = NF_REASON(TRUNCATED),
    .create = create,
    .process = process,
};
