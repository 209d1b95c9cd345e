/* l2: rewrites both MAC addresses and sends to the paired port. */
#include "nf/packet.h"
#include "nf/routes.h"

#define GROUP 4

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

/* Forwards all of them, or none. The loads come first: where the host forbids a load to pass a
 * store whose address is not known yet, as many hypervisors do, packets would go one by one. */
static inline bool forward_group(struct nf_egress egress, struct rte_mbuf *const packets[GROUP])
{
    struct rte_mbuf *group[GROUP];
    uint8_t *frames[GROUP];
    for (unsigned i = 0; i < GROUP; i++) {
        group[i] = packets[i];
        frames[i] = nf_frame(group[i]);
        if (unlikely(group[i]->data_len < NF_IP))
            return false;
    }
    for (unsigned i = 0; i < GROUP; i++)
        nf_send_to(group[i], frames[i], &egress);
    return true;
}

static uint16_t process(void *state, struct rte_mbuf **packets, uint16_t count,
                        struct nf_drops *drops)
{
    /* A copy, which can stay in registers since no store to a packet can change it. */
    const struct nf_egress egress = *(const struct nf_egress *)state;
    size_t done = 0;
    while (done + GROUP <= count && forward_group(egress, packets + done))
        done += GROUP;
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
