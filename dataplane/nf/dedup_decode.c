/* dedup-decode: restores every byte of what dedup encoded, or drops the packet. */
#include "nf/dedup_store.h"

static const char declaration[] =
    PB_DECLARATION({
    "function": "dedup-decode",
    "help": "undoes dedup",
    "uses": ["dedup"],
    "readings": {
        "dedup_decode_bytes_in": {"help": "payload that came in"},
        "dedup_decode_bytes_out": {"help": "payload that went out"},
        "dedup_decoded_packets": {"help": "packets that were restored"}
    }
});

static void *create(const struct nf_setup *setup)
{
    static const char *const names[] = {"dedup_decode_bytes_in", "dedup_decode_bytes_out",
                                        "dedup_decoded_packets"};
    return nf_dedup_create(setup, names);
}

/* The stored bytes that the piece refers to, or NULL if they would lie outside the store. */
static const uint8_t *find_match(const struct nf_dedup *dedup, const struct nf_dedup_piece *piece)
{
    const uint32_t slot = be32toh(piece->slot);
    const uint32_t lead = be16toh(piece->lead_bytes);
    if (slot >= dedup->slots || lead > dedup->places[slot])
        return NULL;
    const uint32_t start = dedup->places[slot] - lead;
    return be16toh(piece->match_bytes) <= dedup->store_bytes - start ? dedup->store + start : NULL;
}

/* Rebuilds the content in the scratch space. Returns its length, or -1. */
static int decode(struct nf_dedup *dedup, const uint8_t *in, const uint8_t *end)
{
    unsigned bytes = 0;
    while (in < end) {
        struct nf_dedup_piece piece;
        if (end - in < NF_DEDUP_PIECE_BYTES)
            return -1;
        memcpy(&piece, in, NF_DEDUP_PIECE_BYTES);
        in += NF_DEDUP_PIECE_BYTES;
        const unsigned literal_bytes = be16toh(piece.literal_bytes);
        const unsigned match_bytes = be16toh(piece.match_bytes);
        const uint8_t *match = find_match(dedup, &piece);
        if (match == NULL || literal_bytes > end - in ||
            bytes + literal_bytes + match_bytes > NF_DEDUP_MAX_BYTES)
            return -1;
        memcpy(mempcpy(dedup->scratch + bytes, in, literal_bytes), match, match_bytes);
        in += literal_bytes;
        bytes += literal_bytes + match_bytes;
    }
    return (int)bytes;
}

/* The CRC catches a store that differs from the encoder's, as it does after a packet is lost. */
static enum nf_verdict restore(struct nf_dedup *dedup, struct nf_dedup_packet *packet)
{
    struct nf_dedup_header header;
    if (packet->bytes < sizeof(header))
        return NF_DROP_UNDECODABLE;
    memcpy(&header, packet->content, sizeof(header));
    const int bytes =
        decode(dedup, packet->content + sizeof(header), packet->content + packet->bytes);
    if (bytes <= 0 || nf_crc32(dedup->crc, dedup->scratch, (uint32_t)bytes) != be32toh(header.crc))
        return NF_DROP_UNDECODABLE;
    if (!nf_dedup_fits(packet, (unsigned)bytes))
        return NF_DROP_NO_ROOM;
    nf_dedup_replace(packet, dedup->scratch, (unsigned)bytes);
    nf_store16(nf_dedup_transport_checksum(packet), header.transport_checksum);
    pb_counter_add(&dedup->coded_packets, 1);
    return NF_PASS;
}

static inline enum nf_verdict expand(void *state, struct rte_mbuf *mbuf)
{
    struct nf_dedup *dedup = state;
    struct nf_dedup_packet packet;
    const unsigned bytes_in = mbuf->pkt_len + RTE_ETHER_CRC_LEN;
    enum nf_verdict verdict = nf_dedup_parse(mbuf, &packet);
    if (verdict == NF_PASS && nf_dedup_has_magic(&packet))
        verdict = restore(dedup, &packet);
    if (verdict != NF_PASS)
        return verdict;
    nf_dedup_find_anchors(dedup, packet.content, packet.bytes);
    nf_dedup_remember(dedup, packet.content, packet.bytes);
    pb_counter_add(&dedup->bytes_in, bytes_in);
    pb_counter_add(&dedup->bytes_out, mbuf->pkt_len + RTE_ETHER_CRC_LEN);
    return NF_PASS;
}

static uint16_t process(void *state, struct rte_mbuf **packets, uint16_t count,
                        struct nf_drops *drops)
{
    return nf_for_each(state, packets, count, drops, expand);
}

const struct nf_ops nf_dedup_decode = {
    .declaration = declaration,
    .drop_reasons = NF_PAYLOAD_REASONS | NF_REASON(NO_ROOM) | NF_REASON(UNDECODABLE),
    .create = create,
    .process = process,
};
