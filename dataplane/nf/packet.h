/* Header checks and rewrites that several functions share. */
#ifndef POLLBENCH_NF_PACKET_H
#define POLLBENCH_NF_PACKET_H

#include <rte_ip.h>

#include "nf/function.h"

/* Offsets from the start of the frame. */
enum {
    NF_ETHER_TYPE = 12,
    NF_IP = 14,
    NF_IPV4_LENGTH = NF_IP + 2,
    NF_IPV4_FRAGMENT = NF_IP + 6,
    NF_IPV4_TTL = NF_IP + 8,
    NF_IPV4_PROTOCOL = NF_IP + 9,
    NF_IPV4_CHECKSUM = NF_IP + 10,
    NF_IPV4_SOURCE = NF_IP + 12,
    NF_IPV4_DESTINATION = NF_IP + 16,
    NF_IPV4_END = NF_IP + 20,
    NF_IPV6_LENGTH = NF_IP + 4,
    NF_IPV6_NEXT_HEADER = NF_IP + 6,
    NF_IPV6_HOP_LIMIT = NF_IP + 7,
    NF_IPV6_SOURCE = NF_IP + 8,
    NF_IPV6_DESTINATION = NF_IP + 24,
    NF_IPV6_END = NF_IP + 40,
};

/* Where a packet leaves, and the first 12 bytes that it leaves with. */
struct nf_egress {
    _Alignas(16) struct rte_ether_addr destination;
    struct rte_ether_addr source;
    uint16_t port;
};

static inline uint8_t *nf_frame(const struct rte_mbuf *packet)
{
    return rte_pktmbuf_mtod(packet, uint8_t *);
}

/* In the byte order that they have in memory. */
static inline uint32_t nf_load32(const uint8_t *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof(value));
    return value;
}

static inline uint16_t nf_load16(const uint8_t *at)
{
    uint16_t value;
    memcpy(&value, at, sizeof(value));
    return value;
}

static inline void nf_store16(uint8_t *at, uint16_t value)
{
    memcpy(at, &value, sizeof(value));
}

static inline uint16_t nf_load_be16(const uint8_t *at)
{
    return rte_be_to_cpu_16(nf_load16(at));
}

static inline void nf_store_be16(uint8_t *at, unsigned value)
{
    nf_store16(at, rte_cpu_to_be_16((uint16_t)value));
}

static inline bool nf_is_ipv6(const uint8_t *frame)
{
    return nf_load16(frame + NF_ETHER_TYPE) == RTE_BE16(RTE_ETHER_TYPE_IPV6);
}

static inline unsigned nf_ipv4_header_bytes(const uint8_t *frame)
{
    return (frame[NF_IP] & 0x0fU) * 4;
}

/* The offset at which the IP packet ends, and Ethernet's padding starts. */
static inline unsigned nf_ip_end(const uint8_t *frame)
{
    if (nf_is_ipv6(frame))
        return NF_IPV6_END + nf_load_be16(frame + NF_IPV6_LENGTH);
    return NF_IP + nf_load_be16(frame + NF_IPV4_LENGTH);
}

/* Whether the frame holds a whole IP packet, with the IP header in the first segment. */
static inline enum nf_verdict nf_check_ip(const struct rte_mbuf *packet)
{
    const uint8_t *frame = nf_frame(packet);
    if (unlikely(packet->data_len < NF_IP))
        return NF_DROP_TRUNCATED;
    if (nf_is_ipv6(frame)) {
        if (unlikely(packet->data_len < NF_IPV6_END))
            return NF_DROP_TRUNCATED;
        if (unlikely(frame[NF_IP] >> 4 != 6))
            return NF_DROP_BAD_HEADER;
    } else {
        if (unlikely(nf_load16(frame + NF_ETHER_TYPE) != RTE_BE16(RTE_ETHER_TYPE_IPV4)))
            return NF_DROP_NOT_IP;
        if (unlikely(packet->data_len < NF_IPV4_END))
            return NF_DROP_TRUNCATED;
        const unsigned header_end = NF_IP + nf_ipv4_header_bytes(frame);
        if (unlikely(frame[NF_IP] >> 4 != 4 || header_end < NF_IPV4_END ||
                     header_end > nf_ip_end(frame)))
            return NF_DROP_BAD_HEADER;
        if (unlikely(header_end > packet->data_len))
            return NF_DROP_TRUNCATED;
    }
    return unlikely(nf_ip_end(frame) > packet->pkt_len) ? NF_DROP_TRUNCATED : NF_PASS;
}

/* A header is intact if its words add up to a multiple of 0xffff (RFC 1071), in any byte order. */
static inline bool nf_ipv4_checksum_holds(const uint8_t *frame, unsigned header_bytes)
{
    uint64_t sum = 0;
    for (unsigned offset = 0; offset < 20; offset += 4)
        sum += nf_load32(frame + NF_IP + offset);
    for (unsigned offset = 20; unlikely(offset < header_bytes); offset += 4)
        sum += nf_load32(frame + NF_IP + offset);
    return sum % 0xffff == 0;
}

/* What a router checks before it looks for a route (RFC 1812, section 5.2.2). */
static inline enum nf_verdict nf_check_routable(const struct rte_mbuf *packet)
{
    const uint8_t *frame = nf_frame(packet);
    const enum nf_verdict verdict = nf_check_ip(packet);
    if (unlikely(verdict != NF_PASS))
        return verdict;
    if (nf_is_ipv6(frame))
        return unlikely(frame[NF_IPV6_HOP_LIMIT] <= 1) ? NF_DROP_TTL_EXPIRED : NF_PASS;
    if (unlikely(!nf_ipv4_checksum_holds(frame, nf_ipv4_header_bytes(frame))))
        return NF_DROP_BAD_CHECKSUM;
    return unlikely(frame[NF_IPV4_TTL] <= 1) ? NF_DROP_TTL_EXPIRED : NF_PASS;
}

/* The checksum ends up as computing it afresh would leave it (RFC 1624): never 0xffff. */
static inline void nf_decrement_ipv4_ttl(uint8_t *frame)
{
    const uint32_t checksum = (uint32_t)nf_load16(frame + NF_IPV4_CHECKSUM) + RTE_BE16(0x0100);
    nf_store16(frame + NF_IPV4_CHECKSUM, (uint16_t)(checksum + (checksum >= 0xffff)));
    frame[NF_IPV4_TTL]--;
}

static inline void nf_decrement_ttl(uint8_t *frame)
{
    if (nf_is_ipv6(frame))
        frame[NF_IPV6_HOP_LIMIT]--;
    else
        nf_decrement_ipv4_ttl(frame);
}

static inline void nf_renew_ipv4_checksum(uint8_t *frame)
{
    nf_store16(frame + NF_IPV4_CHECKSUM, 0);
    nf_store16(frame + NF_IPV4_CHECKSUM,
               (uint16_t)~rte_raw_cksum(frame + NF_IP, nf_ipv4_header_bytes(frame)));
}

static inline struct nf_egress nf_egress_to_peer(const struct nf_ports *ports, uint16_t port)
{
    return (struct nf_egress){ports->peer_mac[port], ports->mac[port], port};
}

static inline void nf_set_macs(uint8_t *frame, const struct nf_egress *egress)
{
    /* Loaded as plain numbers before any store, so that a caller's loop can keep them in registers.
     */
    uint64_t front;
    memcpy(&front, egress, sizeof(front));
    const uint32_t back = nf_load32((const uint8_t *)egress + sizeof(front));
    memcpy(frame, &front, sizeof(front));
    memcpy(frame + sizeof(front), &back, sizeof(back));
}

static inline void nf_send_to(struct rte_mbuf *packet, uint8_t *frame,
                              const struct nf_egress *egress)
{
    const uint16_t port = egress->port;
    nf_set_macs(frame, egress);
    packet->port = port;
}

/* The fast paths take this many packets together, and do all their loads first. Where the host
 * forbids a load to pass a store whose address is not known yet, as many hypervisors do, packets
 * would otherwise go one by one. */
#define NF_EIGHT 8

static inline void nf_set_eight_ports(struct rte_mbuf *const packets[], uint16_t port)
{
    struct rte_mbuf *loaded[NF_EIGHT];
#pragma GCC unroll 8
    for (unsigned i = 0; i < NF_EIGHT; i++)
        loaded[i] = packets[i];
    rte_compiler_barrier();
#pragma GCC unroll 8
    for (unsigned i = 0; i < NF_EIGHT; i++)
        loaded[i]->port = port;
}

#endif
