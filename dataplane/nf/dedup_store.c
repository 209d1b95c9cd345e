#include "nf/dedup_store.h"

#include "common/random.h"

const char nf_dedup_declaration[] = PB_DECLARATION({
    "group": "dedup",
    "help": "For both ends of redundancy elimination",
    "options": {
        "dedup_store_bytes": {
            "unit": "count", "range": [65536, 2147483648], "default": 67108864,
            "help": "content remembered, which must exceed the largest payload"
        },
        "dedup_fingerprints": {
            "unit": "count", "range": [1, 268435456], "default": 4194304,
            "help": "slots of the fingerprint table"
        }
    }
});

/* One fingerprint in 2^ANCHOR_BITS is picked: those that start with this many zeros. */
#define ANCHOR_BITS 5
#define UDP_LENGTH 4

struct nf_dedup *nf_dedup_create(const struct nf_setup *setup, const char *const names[3])
{
    struct nf_dedup *dedup = nf_allocate(setup, sizeof(*dedup));
    if (dedup == NULL)
        return NULL;
    dedup->store_bytes = pb_get_uint(setup->options, nf_dedup_declaration, "dedup_store_bytes");
    dedup->slots = pb_get_uint(setup->options, nf_dedup_declaration, "dedup_fingerprints");
    dedup->store = nf_allocate(setup, dedup->store_bytes);
    dedup->places = nf_allocate(setup, dedup->slots * sizeof(*dedup->places));
    dedup->crc = nf_crc32_create(setup);
    /* Zero maps to zero, so that a run of zeros has an anchor. */
    for (unsigned byte = 1; byte < RTE_DIM(dedup->gear); byte++)
        dedup->gear[byte] = pb_random_at(0, byte);
    if (dedup->store == NULL || dedup->places == NULL || dedup->crc == NULL ||
        nf_report_growth(setup, names[0], &dedup->bytes_in) < 0 ||
        nf_report_growth(setup, names[1], &dedup->bytes_out) < 0 ||
        nf_report_growth(setup, names[2], &dedup->coded_packets) < 0)
        return NULL;
    return dedup;
}

enum nf_verdict nf_dedup_parse(struct rte_mbuf *mbuf, struct nf_dedup_packet *packet)
{
    const enum nf_verdict verdict = nf_parse_payload(mbuf, &packet->flow, &packet->layout);
    if (verdict == NF_PASS) {
        packet->mbuf = mbuf;
        packet->content = nf_frame(mbuf) + packet->layout.payload;
        packet->bytes = packet->layout.end - packet->layout.payload;
    }
    return verdict;
}

/* The rolling fingerprint is a gear hash: a byte is shifted out of it after one window. */
void nf_dedup_find_anchors(struct nf_dedup *dedup, const uint8_t *content, unsigned bytes)
{
    uint64_t fingerprint = 0;
    uint64_t previous = UINT64_MAX;
    unsigned count = 0;
    for (unsigned end = 1; end <= bytes; end++) {
        fingerprint = (fingerprint << 64 / NF_DEDUP_WINDOW_BYTES) + dedup->gear[content[end - 1]];
        if (likely(fingerprint >> (64 - ANCHOR_BITS) != 0) || end < NF_DEDUP_WINDOW_BYTES ||
            fingerprint == previous)
            continue;
        previous = fingerprint;
        const uint32_t slot = (uint32_t)((pb_random_at(0, fingerprint) >> 32) * dedup->slots >> 32);
        rte_prefetch0(&dedup->places[slot]);
        dedup->anchors[count++] = (struct nf_dedup_anchor){slot, end - NF_DEDUP_WINDOW_BYTES};
    }
    dedup->anchor_count = count;
}

void nf_dedup_remember(struct nf_dedup *dedup, const uint8_t *content, unsigned bytes)
{
    if (dedup->anchor_count == 0)
        return;
    if (bytes > dedup->store_bytes - dedup->store_next)
        dedup->store_next = 0;
    memcpy(dedup->store + dedup->store_next, content, bytes);
    for (unsigned i = 0; i < dedup->anchor_count; i++)
        dedup->places[dedup->anchors[i].slot] = dedup->store_next + dedup->anchors[i].offset;
    dedup->store_next += bytes;
}

bool nf_dedup_fits(const struct nf_dedup_packet *packet, unsigned bytes)
{
    return bytes <= packet->bytes + rte_pktmbuf_tailroom(packet->mbuf);
}

static void add_to_length(uint8_t *field, unsigned change)
{
    nf_store_be16(field, nf_load_be16(field) + change);
}

/* Adjusted, not computed afresh, so that a header that came in damaged goes out damaged. */
static void adjust_ipv4_checksum(uint8_t *frame, unsigned old_length)
{
    const unsigned sum = nf_load_be16(frame + NF_IPV4_CHECKSUM) + old_length + 0xffff -
                         nf_load_be16(frame + NF_IPV4_LENGTH);
    nf_store_be16(frame + NF_IPV4_CHECKSUM, sum % 0xffff);
}

void nf_dedup_replace(struct nf_dedup_packet *packet, const uint8_t *content, unsigned bytes)
{
    struct rte_mbuf *mbuf = packet->mbuf;
    uint8_t *frame = nf_frame(mbuf);
    const unsigned change = bytes - packet->bytes; /* it wraps if the content shrinks */
    memmove(packet->content + bytes, frame + packet->layout.end,
            mbuf->data_len - packet->layout.end);
    memcpy(packet->content, content, bytes);
    add_to_length(frame + (packet->flow.is_ipv6 ? NF_IPV6_LENGTH : NF_IPV4_LENGTH), change);
    if (!packet->flow.is_ipv6)
        adjust_ipv4_checksum(frame, packet->layout.end - NF_IP);
    if (packet->flow.protocol == IPPROTO_UDP)
        add_to_length(frame + packet->layout.transport + UDP_LENGTH, change);
    mbuf->pkt_len = mbuf->data_len = (uint16_t)(mbuf->data_len + change);
    packet->layout.end += change;
    packet->bytes = bytes;
}
