/* crc: the CRC-32 that a cable head end computes over each frame. It replaces the last four bytes
 * of the payload, if there are four after the stamp, so that frames keep their size. */
#include "nf/crc32.h"
#include "nf/flow.h"

static const char declaration[] = PB_DECLARATION({
    "function": "crc",
    "help": "ends each payload with the CRC-32 of the frame before it",
    "defaults": {"frame_check": "port"}
});

static void *create(const struct nf_setup *setup)
{
    return (void *)nf_crc32_create(setup);
}

static inline enum nf_verdict seal(void *crc, struct rte_mbuf *packet)
{
    struct nf_flow flow;
    struct nf_layout layout;
    const enum nf_verdict verdict = nf_parse_payload(packet, &flow, &layout);
    if (verdict != NF_PASS)
        return verdict;
    const unsigned covered = layout.end - sizeof(rte_le32_t);
    const rte_le32_t sum = rte_cpu_to_le_32(nf_crc32(crc, nf_frame(packet), covered));
    if (covered >= layout.payload)
        memcpy(nf_frame(packet) + covered, &sum, sizeof(sum));
    return NF_PASS;
}

static uint16_t process(void *state, struct rte_mbuf **packets, uint16_t count,
                        struct nf_drops *drops)
{
    return nf_for_each(state, packets, count, drops, seal);
}

const struct nf_ops nf_crc = {
    .declaration = declaration,
    .drop_reasons = NF_PAYLOAD_REASONS,
    .create = create,
    .process = process,
};
