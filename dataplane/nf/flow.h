/* A packet's five-tuple and payload, and hash tables keyed by five-tuple. */
#ifndef POLLBENCH_NF_FLOW_H
#define POLLBENCH_NF_FLOW_H

#include <rte_hash.h>

#include "nf/packet.h"

/* The generator's stamp opens a payload. Functions that change payloads leave it readable. */
#define NF_STAMP_BYTES 12

/* In network byte order, with unused bytes zero. Ports are zero where the packet has none. */
struct nf_flow {
    uint8_t source[16];
    uint8_t destination[16];
    rte_be16_t source_port;
    rte_be16_t destination_port;
    uint16_t protocol;
    uint16_t is_ipv6;
};

/* Offsets in the frame. The payload is empty unless the packet is TCP or UDP and no fragment. */
struct nf_layout {
    unsigned transport;
    unsigned payload;
    unsigned end;
};

static inline bool nf_protocol_has_ports(unsigned protocol)
{
    return protocol == IPPROTO_UDP || protocol == IPPROTO_TCP || protocol == IPPROTO_SCTP;
}

/* Steps over IPv4 options and IPv6 extension headers. */
enum nf_verdict nf_parse(const struct rte_mbuf *packet, struct nf_flow *flow,
                         struct nf_layout *layout);
/* The same, for a function that works on payloads: the packet must be in one segment, and
 * layout->payload is moved past the stamp. */
enum nf_verdict nf_parse_payload(const struct rte_mbuf *packet, struct nf_flow *flow,
                                 struct nf_layout *layout);

/* Drops malformed packets, gives the others' flows and returns their number. */
uint16_t nf_parse_burst(struct rte_mbuf **packets, uint16_t count, struct nf_drops *drops,
                        struct nf_flow flows[]);

/* A burst's flows, and their positions in a table: negative for those that are not in it. */
struct nf_flow_burst {
    struct nf_flow flows[NF_MAX_BURST];
    int32_t positions[NF_MAX_BURST];
};

/* A table that can hold any `capacity` flows, at positions below that number. */
struct rte_hash *nf_flow_table_create(const struct nf_setup *setup, uint32_t capacity);
/* Drops malformed packets, looks up the others and returns their number. */
uint16_t nf_flow_table_lookup(const struct rte_hash *table, struct rte_mbuf **packets,
                              uint16_t count, struct nf_drops *drops, struct nf_flow_burst *burst);

#endif
