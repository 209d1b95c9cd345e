/* What both ends of redundancy elimination keep (Spring and Wetherall, SIGCOMM 2000): a store of
 * recent content, and a table from its fingerprints to where it lies. They stay alike because both
 * feed in the same content, so packets that are not encoded need no mark. */
#ifndef POLLBENCH_NF_DEDUP_STORE_H
#define POLLBENCH_NF_DEDUP_STORE_H

#include "nf/crc32.h"
#include "nf/flow.h"

extern const char nf_dedup_declaration[];

#define NF_DEDUP_WINDOW_BYTES 32
#define NF_DEDUP_MAX_BYTES UINT16_MAX
#define NF_DEDUP_MAGIC RTE_BE32(0xd3d0c0de)

/* Encoded content starts with this, and goes on with pieces to its end. */
struct nf_dedup_header {
    rte_be32_t magic;
    rte_be32_t crc; /* of the original content */
    rte_be16_t transport_checksum;
    rte_be16_t zero;
};

/* Followed by its literal bytes. Those come first in the content, and then the match: match_bytes
 * of the store, from lead_bytes before the place that the table holds in that slot. */
struct nf_dedup_piece {
    rte_be32_t slot;
    rte_be16_t lead_bytes;
    rte_be16_t match_bytes;
    rte_be16_t literal_bytes;
};
#define NF_DEDUP_PIECE_BYTES 10U

/* A window of the content whose fingerprint was picked. */
struct nf_dedup_anchor {
    uint32_t slot;
    uint32_t offset;
};

struct nf_dedup {
    uint8_t *store;
    uint32_t *places;
    uint32_t store_bytes;
    uint32_t slots;
    uint32_t store_next;
    const struct nf_crc32 *crc;
    uint64_t gear[256];
    uint64_t bytes_in;
    uint64_t bytes_out;
    uint64_t coded_packets;
    /* Room for the packet at hand. */
    unsigned anchor_count;
    struct nf_dedup_anchor anchors[NF_DEDUP_MAX_BYTES];
    uint8_t scratch[NF_DEDUP_MAX_BYTES + sizeof(struct nf_dedup_header) + NF_DEDUP_PIECE_BYTES];
};

/* A packet's content is its payload after the stamp. */
struct nf_dedup_packet {
    struct rte_mbuf *mbuf;
    struct nf_flow flow;
    struct nf_layout layout;
    uint8_t *content;
    unsigned bytes;
};

/* names are those of the three counters. */
struct nf_dedup *nf_dedup_create(const struct nf_setup *setup, const char *const names[3]);
enum nf_verdict nf_dedup_parse(struct rte_mbuf *mbuf, struct nf_dedup_packet *packet);
void nf_dedup_find_anchors(struct nf_dedup *dedup, const uint8_t *content, unsigned bytes);
/* Adds the content whose anchors were found last. */
void nf_dedup_remember(struct nf_dedup *dedup, const uint8_t *content, unsigned bytes);

/* Whether the buffer can hold content of this length. */
bool nf_dedup_fits(const struct nf_dedup_packet *packet, unsigned bytes);
/* Puts in other content and corrects the headers, except for the transport checksum. */
void nf_dedup_replace(struct nf_dedup_packet *packet, const uint8_t *content, unsigned bytes);

static inline bool nf_dedup_has_magic(const struct nf_dedup_packet *packet)
{
    return packet->bytes >= sizeof(rte_be32_t) && nf_load32(packet->content) == NF_DEDUP_MAGIC;
}

static inline uint8_t *nf_dedup_transport_checksum(const struct nf_dedup_packet *packet)
{
    return nf_frame(packet->mbuf) + packet->layout.transport +
           (packet->flow.protocol == IPPROTO_TCP ? 16 : 6);
}

#endif
