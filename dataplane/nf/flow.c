#include "nf/flow.h"

#include <rte_errno.h>
#include <rte_hash_crc.h>

#define UDP_HEADER_BYTES 8
#define TCP_HEADER_BYTES 20
#define SCTP_HEADER_BYTES 12
#define EXTENSION_UNIT_BYTES 8

enum fragment {
    WHOLE,
    FIRST_FRAGMENT,
    LATER_FRAGMENT
};

static enum fragment classify_fragment(unsigned offset, unsigned more_follow)
{
    if (offset != 0)
        return LATER_FRAGMENT;
    return more_follow ? FIRST_FRAGMENT : WHOLE;
}

static bool is_extension(unsigned protocol)
{
    return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
           protocol == IPPROTO_DSTOPTS || protocol == IPPROTO_FRAGMENT;
}

static bool skip_extensions(const uint8_t *frame, unsigned readable, struct nf_flow *flow,
                            struct nf_layout *layout, enum fragment *fragment)
{
    while (unlikely(is_extension(flow->protocol)) && *fragment != LATER_FRAGMENT) {
        const uint8_t *header = frame + layout->transport;
        layout->transport += EXTENSION_UNIT_BYTES;
        if (layout->transport > readable)
            return false;
        if (flow->protocol == IPPROTO_FRAGMENT)
            *fragment = classify_fragment(nf_load_be16(header + 2) >> 3, header[3] & 1U);
        else
            layout->transport += header[1] * EXTENSION_UNIT_BYTES;
        flow->protocol = header[0];
    }
    return layout->transport <= readable;
}

static enum nf_verdict parse_transport(const uint8_t *frame, unsigned readable, bool is_whole,
                                       struct nf_flow *flow, struct nf_layout *layout)
{
    const uint8_t *header = frame + layout->transport;
    unsigned bytes = 0;
    if (flow->protocol == IPPROTO_UDP)
        bytes = UDP_HEADER_BYTES;
    else if (flow->protocol == IPPROTO_TCP)
        bytes = TCP_HEADER_BYTES;
    else if (flow->protocol == IPPROTO_SCTP)
        bytes = SCTP_HEADER_BYTES;
    else
        return NF_PASS;
    if (unlikely(layout->transport + bytes > readable))
        return NF_DROP_TRUNCATED;
    flow->source_port = nf_load16(header);
    flow->destination_port = nf_load16(header + 2);
    if (!is_whole || flow->protocol == IPPROTO_SCTP)
        return NF_PASS;
    if (flow->protocol == IPPROTO_TCP) {
        bytes = (header[12] >> 4) * 4U;
        if (unlikely(bytes < TCP_HEADER_BYTES || layout->transport + bytes > layout->end))
            return NF_DROP_BAD_HEADER;
    }
    layout->payload = layout->transport + bytes;
    return NF_PASS;
}

enum nf_verdict nf_parse(const struct rte_mbuf *packet, struct nf_flow *flow,
                         struct nf_layout *layout)
{
    const enum nf_verdict verdict = nf_check_ip(packet);
    if (unlikely(verdict != NF_PASS))
        return verdict;
    const uint8_t *frame = nf_frame(packet);
    layout->payload = layout->end = nf_ip_end(frame);
    const unsigned readable = RTE_MIN(layout->end, (unsigned)packet->data_len);
    enum fragment fragment = WHOLE;
    if (nf_is_ipv6(frame)) {
        *flow = (struct nf_flow){.protocol = frame[NF_IPV6_NEXT_HEADER], .is_ipv6 = 1};
        memcpy(flow->source, frame + NF_IPV6_SOURCE, 16);
        memcpy(flow->destination, frame + NF_IPV6_DESTINATION, 16);
        layout->transport = NF_IPV6_END;
        if (!skip_extensions(frame, readable, flow, layout, &fragment))
            return NF_DROP_TRUNCATED;
    } else {
        *flow = (struct nf_flow){.protocol = frame[NF_IPV4_PROTOCOL]};
        memcpy(flow->source, frame + NF_IPV4_SOURCE, 4);
        memcpy(flow->destination, frame + NF_IPV4_DESTINATION, 4);
        layout->transport = NF_IP + nf_ipv4_header_bytes(frame);
        const unsigned field = nf_load_be16(frame + NF_IPV4_FRAGMENT);
        fragment =
            classify_fragment(field & RTE_IPV4_HDR_OFFSET_MASK, field & RTE_IPV4_HDR_MF_FLAG);
    }
    if (unlikely(fragment == LATER_FRAGMENT))
        return NF_PASS;
    return parse_transport(frame, readable, fragment == WHOLE, flow, layout);
}

uint16_t nf_parse_burst(struct rte_mbuf **packets, uint16_t count, struct nf_drops *drops,
                        struct nf_flow flows[])
{
    uint16_t kept = 0;
    for (unsigned i = 0; i < count; i++)
        rte_prefetch0(nf_frame(packets[i]));
    for (unsigned i = 0; i < count; i++) {
        struct nf_layout layout;
        if (nf_survives(drops, packets[i], nf_parse(packets[i], &flows[kept], &layout)))
            packets[kept++] = packets[i];
    }
    return kept;
}

enum nf_verdict nf_parse_payload(const struct rte_mbuf *packet, struct nf_flow *flow,
                                 struct nf_layout *layout)
{
    if (unlikely(!rte_pktmbuf_is_contiguous(packet)))
        return NF_DROP_SEGMENTED;
    const enum nf_verdict verdict = nf_parse(packet, flow, layout);
    if (likely(verdict == NF_PASS))
        layout->payload = RTE_MIN(layout->payload + NF_STAMP_BYTES, layout->end);
    return verdict;
}

/* A CRC is linear, and test flows differ in a few repeated bits, which it leaves clustered. */
static uint32_t hash_flow(const void *flow, uint32_t bytes __rte_unused, uint32_t seed)
{
    const uint64_t crc = rte_hash_crc(flow, sizeof(struct nf_flow), seed);
    return (uint32_t)(crc * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static void free_table(void *table)
{
    rte_hash_free(table);
}

struct rte_hash *nf_flow_table_create(const struct nf_setup *setup, uint32_t capacity)
{
    const uint32_t entries = RTE_MAX(capacity, 8U); /* the least that rte_hash takes */
    /* Per entry a key and a pointer; per power of two, buckets, spare buckets and free lists. */
    const size_t bytes = (entries + 1) * RTE_ALIGN_CEIL(sizeof(struct nf_flow) + 8, (size_t)16) +
                         (size_t)rte_align32pow2(entries + 1) * 21 + (64 << 10);
    const int socket = nf_library_socket(setup, bytes);
    const void *unique = socket < 0 ? NULL : nf_allocate(setup, 1);
    if (unique == NULL)
        return NULL;
    struct rte_hash *table = rte_hash_create(&(struct rte_hash_parameters){
        .name = PB_NAME("%p", unique),
        .entries = entries,
        .key_len = sizeof(struct nf_flow),
        .hash_func = hash_flow,
        .socket_id = socket,
        .extra_flag = RTE_HASH_EXTRA_FLAGS_EXT_TABLE,
    });
    if (table == NULL) {
        pb_error_set(setup->error, PB_ERROR_LAB, "reserve more hugepages, or use fewer flows",
                     "cannot make a table of %u flows: %s", capacity, rte_strerror(rte_errno));
        return NULL;
    }
    return nf_defer(setup, free_table, table) < 0 ? NULL : table;
}

uint16_t nf_flow_table_lookup(const struct rte_hash *table, struct rte_mbuf **packets,
                              uint16_t count, struct nf_drops *drops, struct nf_flow_burst *burst)
{
    const void *keys[NF_MAX_BURST];
    const uint16_t kept = nf_parse_burst(packets, count, drops, burst->flows);
    for (unsigned i = 0; i < kept; i++)
        keys[i] = &burst->flows[i];
    for (unsigned first = 0; first < kept; first += RTE_HASH_LOOKUP_BULK_MAX)
        rte_hash_lookup_bulk(table, keys + first,
                             RTE_MIN(kept - first, (unsigned)RTE_HASH_LOOKUP_BULK_MAX),
                             burst->positions + first);
    return kept;
}
