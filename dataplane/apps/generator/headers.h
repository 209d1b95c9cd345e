/* Finds the parts of a received or captured frame. */
#ifndef POLLBENCH_GENERATOR_HEADERS_H
#define POLLBENCH_GENERATOR_HEADERS_H

#include <netinet/in.h>
#include <rte_ether.h>

#include "apps/generator/stamp.h"

#define ETHERNET_BYTES 14
#define MACS_BYTES 12
#define VLAN_BYTES 4
#define MAX_TAGS 2
#define IPV4_BYTES 20
#define IPV6_BYTES 40
#define UDP_BYTES 8
#define TCP_BYTES 20
#define FCS_BYTES 4
#define HOP_LIMIT 64
/* The most that a tunnel's headers may take, if a frame is to be found inside. */
#define MAX_TUNNEL_BYTES 256

struct headers {
    bool ipv6;
    uint8_t protocol;
    unsigned addresses; /* offsets in the frame */
    unsigned transport;
    unsigned payload; /* the frame's length, unless it is UDP or TCP */
};

static inline uint16_t read_be16(const uint8_t *bytes)
{
    return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

static inline void put_be16(uint8_t *bytes, unsigned value)
{
    rte_be16_t word = rte_cpu_to_be_16((uint16_t)value);
    memcpy(bytes, &word, sizeof(word));
}

static inline void put_be32(uint8_t *bytes, uint32_t value)
{
    rte_be32_t word = rte_cpu_to_be_32(value);
    memcpy(bytes, &word, sizeof(word));
}

/* The offset of what follows the EtherType. The frame must be longer than two tags make that. */
static inline unsigned headers_past_tags(const uint8_t *frame)
{
    unsigned offset = ETHERNET_BYTES;
    for (unsigned tags = 0; tags < MAX_TAGS; tags++, offset += VLAN_BYTES) {
        uint16_t type = read_be16(frame + offset - 2);
        if (likely(type != RTE_ETHER_TYPE_VLAN && type != RTE_ETHER_TYPE_QINQ))
            break;
    }
    return offset;
}

static inline unsigned headers_bytes(bool ipv6, bool tcp)
{
    return ETHERNET_BYTES + (ipv6 ? IPV6_BYTES : IPV4_BYTES) + (tcp ? TCP_BYTES : UDP_BYTES);
}

/* Fails for what is not IP, is cut short, or is a fragment other than the first. */
static inline bool headers_at(const uint8_t *frame, unsigned bytes, unsigned ip, uint16_t type,
                              struct headers *found)
{
    if (bytes < ip + IPV4_BYTES + UDP_BYTES)
        return false;
    if (type == RTE_ETHER_TYPE_IPV4 && (read_be16(frame + ip + 6) & 0x1fff) == 0)
        *found = (struct headers){false, frame[ip + 9], ip + 12, ip + (frame[ip] & 15U) * 4, bytes};
    else if (type == RTE_ETHER_TYPE_IPV6)
        *found = (struct headers){true, frame[ip + 6], ip + 8, ip + IPV6_BYTES, bytes};
    else
        return false;

    if (found->protocol == IPPROTO_UDP)
        found->payload = found->transport + UDP_BYTES;
    else if (found->protocol == IPPROTO_TCP && found->transport + TCP_BYTES <= bytes)
        found->payload = found->transport + (frame[found->transport + 12] >> 4) * 4U;
    return found->transport + UDP_BYTES <= bytes && found->payload <= bytes;
}

static inline bool headers_find(const uint8_t *frame, unsigned bytes, struct headers *found)
{
    if (bytes < ETHERNET_BYTES + IPV4_BYTES + UDP_BYTES)
        return false;
    unsigned ip = headers_past_tags(frame);
    return headers_at(frame, bytes, ip, read_be16(frame + ip - 2), found);
}

/* For a packet that no EtherType announces. */
static inline uint16_t headers_type_by_version(const uint8_t *ip)
{
    return ip[0] >> 4 == 4 ? RTE_ETHER_TYPE_IPV4 : ip[0] >> 4 == 6 ? RTE_ETHER_TYPE_IPV6 : 0;
}

/* This run's stamp inside any tunnel that does not encrypt: it tries each place at which an IP
 * header could begin. An ICMP error also holds our packet, but is no tunnel. */
static inline const struct stamp *headers_find_inner_stamp(const uint8_t *frame, unsigned bytes,
                                                           uint32_t tag, struct headers *found)
{
    if (headers_find(frame, bytes, found) &&
        (found->protocol == IPPROTO_ICMP || found->protocol == IPPROTO_ICMPV6))
        return NULL;
    for (unsigned ip = ETHERNET_BYTES; ip < bytes && ip < MAX_TUNNEL_BYTES; ip += 2) {
        if (!headers_at(frame, bytes, ip, headers_type_by_version(frame + ip), found) ||
            found->payload + STAMP_BYTES > bytes || found->transport < ip + IPV4_BYTES)
            continue;
        const struct stamp *stamp = (const struct stamp *)(frame + found->payload);
        if (stamp_is_of_run(stamp, tag))
            return stamp;
    }
    return NULL;
}

/* Where a stamp would be, or NULL. The ipsec function copies it behind the encrypted packet. */
static inline const struct stamp *headers_find_stamp(const uint8_t *frame, unsigned bytes,
                                                     struct headers *found)
{
    if (!headers_find(frame, bytes, found))
        return NULL;
    unsigned offset = found->protocol == IPPROTO_ESP ? bytes - STAMP_BYTES : found->payload;
    return offset + STAMP_BYTES <= bytes ? (const struct stamp *)(frame + offset) : NULL;
}

#endif
