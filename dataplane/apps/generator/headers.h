/* Finds the parts of a received or captured frame. */
#ifndef POLLBENCH_GENERATOR_HEADERS_H
#define POLLBENCH_GENERATOR_HEADERS_H

#include <netinet/in.h>
#include <rte_ether.h>

#include "apps/generator/stamp.h"

#define ETHERNET_BYTES 14
#define VLAN_BYTES 4
#define IPV4_BYTES 20
#define IPV6_BYTES 40
#define UDP_BYTES 8
#define TCP_BYTES 20
#define FCS_BYTES 4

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

static inline unsigned headers_bytes(bool ipv6, bool tcp)
{
    return ETHERNET_BYTES + (ipv6 ? IPV6_BYTES : IPV4_BYTES) + (tcp ? TCP_BYTES : UDP_BYTES);
}

/* Fails for what is not IP, is cut short, or is a fragment other than the first. */
static inline bool headers_find(const uint8_t *frame, unsigned bytes, struct headers *found)
{
    if (bytes < ETHERNET_BYTES + IPV4_BYTES + UDP_BYTES)
        return false;
    unsigned ip = ETHERNET_BYTES;
    if (read_be16(frame + ip - 2) == RTE_ETHER_TYPE_VLAN)
        ip += VLAN_BYTES;
    uint16_t type = read_be16(frame + ip - 2);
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
