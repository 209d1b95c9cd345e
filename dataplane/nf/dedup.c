/* dedup: replaces content that was sent recently by references to it. */
#include "nf/dedup_store.h"

static const char declaration[] = PB_DECLARATION({
    "function": "dedup",
    "help": "eliminates redundancy",
    "defaults": {"frame_check": "port", "redundancy": "50%"},
    "uses": ["dedup"],
    "readings": {
        "dedup_bytes_in": {"help": "payload that came in"},
        "dedup_bytes_out": {"help": "payload that went out"},
        "dedup_encoded_packets": {"help": "packets that were shortened"}
    }
});

/* Offsets in the content. */
struct match {
    unsigned start;
    unsigned end;
};

static void *create(const struct nf_setup *setup)
{
    static const char *const names[] = {"dedup_bytes_in", "dedup_bytes_out",
                                        "dedup_encoded_packets"};
    return nf_dedup_create(setup, names);
}

/* The stretch around the anchor, from `floor` on, that the store has too. It is empty if the slot
 * was last used for other content, or the store has been overwritten since. */
static struct match extend(const struct nf_dedup *dedup, const struct nf_dedup_packet *packet,
                           const struct nf_dedup_anchor *anchor, unsigned floor)
{
    const uint32_t place = dedup->places[anchor->slot];
    const uint8_t *stored = dedup->store + place;
    const uint8_t *content = packet->content + anchor->offset;
    if (memcmp(stored, content, NF_DEDUP_WINDOW_BYTES) != 0)
        return (struct match){0, 0};
    const ptrdiff_t max_before = RTE_MIN(anchor->offset - floor, place);
    const ptrdiff_t max_after = RTE_MIN(packet->bytes - anchor->offset, dedup->store_bytes - place);
    ptrdiff_t before = 0;
    ptrdiff_t after = NF_DEDUP_WINDOW_BYTES;
    while (before < max_before && stored[-before - 1] == content[-before - 1])
        before++;
    while (after + 8 <= max_after && memcmp(stored + after, content + after, 8) == 0)
        after += 8;
    while (after < max_after && stored[after] == content[after])
        after++;
    return (struct match){anchor->offset - (unsigned)before, anchor->offset + (unsigned)after};
}

static uint8_t *add_piece(uint8_t *out, struct nf_dedup_piece piece, const uint8_t *literal,
                          unsigned literal_bytes)
{
    piece.literal_bytes = htobe16(literal_bytes);
    memcpy(out, &piece, NF_DEDUP_PIECE_BYTES);
    return mempcpy(out + NF_DEDUP_PIECE_BYTES, literal, literal_bytes);
}

/* Writes the pieces after the header's place in the scratch space. Returns the length of it all,
 * or 0 if the packet is to go as it is. */
static unsigned encode(struct nf_dedup *dedup, const struct nf_dedup_packet *packet)
{
    uint8_t *out = dedup->scratch + sizeof(struct nf_dedup_header);
    unsigned done = 0;
    for (unsigned i = 0; i < dedup->anchor_count; i++)
        rte_prefetch0(dedup->store + dedup->places[dedup->anchors[i].slot]);
    for (unsigned i = 0; i < dedup->anchor_count; i++) {
        const struct nf_dedup_anchor *anchor = &dedup->anchors[i];
        if (anchor->offset < done)
            continue;
        const struct match match = extend(dedup, packet, anchor, done);
        if (match.end == 0)
            continue;
        const struct nf_dedup_piece piece = {.slot = htobe32(anchor->slot),
                                             .lead_bytes = htobe16(anchor->offset - match.start),
                                             .match_bytes = htobe16(match.end - match.start)};
        out = add_piece(out, piece, packet->content + done, match.start - done);
        done = match.end;
    }
    /* Content that happens to start like an encoding must be encoded, though it grows. */
    if (done == 0 && !nf_dedup_has_magic(packet))
        return 0;
    if (done < packet->bytes)
        out = add_piece(out, (struct nf_dedup_piece){0}, packet->content + done,
                        packet->bytes - done);
    const unsigned bytes = (unsigned)(out - dedup->scratch);
    return bytes < packet->bytes || nf_dedup_has_magic(packet) ? bytes : 0;
}

static void renew_transport_checksum(const struct nf_dedup_packet *packet)
{
    uint8_t *frame = nf_frame(packet->mbuf);
    uint8_t *field = nf_dedup_transport_checksum(packet);
    const struct nf_flow *flow = &packet->flow;
    if (flow->protocol == IPPROTO_UDP && nf_load16(field) == 0)
        return; /* the sender computed none */
    nf_store16(field, 0);
    const unsigned bytes = packet->layout.end - packet->layout.transport;
    const uint32_t sum = (uint32_t)rte_raw_cksum(flow->source, sizeof(flow->source)) +
                         rte_raw_cksum(flow->destination, sizeof(flow->destination)) +
                         htobe16(flow->protocol) + htobe16(bytes) +
                         rte_raw_cksum(frame + packet->layout.transport, bytes);
    const uint16_t checksum = (uint16_t)~rte_raw_cksum(&sum, sizeof(sum));
    nf_store16(field, checksum == 0 && flow->protocol == IPPROTO_UDP ? 0xffff : checksum);
}

static void send_encoded(struct nf_dedup *dedup, struct nf_dedup_packet *packet, unsigned bytes)
{
    const struct nf_dedup_header header = {
        .magic = NF_DEDUP_MAGIC,
        .crc = htobe32(nf_crc32(dedup->crc, packet->content, packet->bytes)),
        .transport_checksum = nf_load16(nf_dedup_transport_checksum(packet)),
    };
    memcpy(dedup->scratch, &header, sizeof(header));
    nf_dedup_replace(packet, dedup->scratch, bytes);
    renew_transport_checksum(packet);
    pb_counter_add(&dedup->coded_packets, 1);
}

static inline enum nf_verdict compress(void *state, struct rte_mbuf *mbuf)
{
    struct nf_dedup *dedup = state;
    struct nf_dedup_packet packet;
    const enum nf_verdict verdict = nf_dedup_parse(mbuf, &packet);
    if (verdict != NF_PASS)
        return verdict;
    nf_dedup_find_anchors(dedup, packet.content, packet.bytes);
    const unsigned bytes = encode(dedup, &packet);
    if (!nf_dedup_fits(&packet, bytes))
        return NF_DROP_NO_ROOM;
    nf_dedup_remember(dedup, packet.content, packet.bytes);
    pb_counter_add(&dedup->bytes_in, mbuf->pkt_len + RTE_ETHER_CRC_LEN);
    if (bytes > 0)
        send_encoded(dedup, &packet, bytes);
    pb_counter_add(&dedup->bytes_out, mbuf->pkt_len + RTE_ETHER_CRC_LEN);
    return NF_PASS;
}

static uint16_t process(void *state, struct rte_mbuf **packets, uint16_t count,
                        struct nf_drops *drops)
{
    return nf_for_each(state, packets, count, drops, compress);
}

const struct nf_ops nf_dedup = {
    .declaration = declaration,
    .drop_reasons = NF_PAYLOAD_REASONS | NF_REASON(NO_ROOM),
    .create = create,
    .process = process,
};
