/* l2: rewrites both MAC addresses and sends to the paired port. */
#include "nf/packet.h"
#include "nf/routes.h"

static void *create(const struct nf_setup *setup)
{
    struct nf_egress *egress = nf_allocate(setup, sizeof(*egress));
    if (egress != NULL)
        *egress =
            nf_egress_to_peer(setup->ports, nf_paired_port(setup->rx_port, setup->ports->count));
    return egress;
}

static inline enum nf_verdict forward(void *egress, struct rte_mbuf *packet)
{
    if (unlikely(packet->data_len < NF_IP))
        return NF_DROP_TRUNCATED;
    nf_send_to(packet, nf_frame(packet), egress);
    return NF_PASS;
}

static uint16_t process(void *state, struct rte_mbuf **packets, uint16_t count,
                        struct nf_drops *drops)
{
    /* A copy, which can stay in registers since no store to a packet can change it. */
    struct nf_egress egress = *(const struct nf_egress *)state;
    uint16_t done = 0;
    while (done < count && forward(&egress, packets[done]) == NF_PASS)
        done++;
    if (likely(done == count))
        return count;
    return done + nf_for_each(state, packets + done, count - done, drops, forward);
}

const struct nf_ops nf_l2 = {
    .name = "l2",
    .help = "rewrite the MAC addresses and send to the paired port",
    .picks_port = true,
    .drop_reasons = NF_REASON(TRUNCATED),
    .create = create,
    .process = process,
};
