#include "apps/generator/neighbour.h"

#include <netinet/icmp6.h>
#include <netinet/ip6.h>
#include <netinet/ip_icmp.h>
#include <rte_arp.h>
#include <rte_ip.h>

#include "common/test_flows.h"

#define ND_HOP_LIMIT 255

struct advertisement {
    struct ip6_hdr ip;
    struct nd_neighbor_advert icmp;
    struct nd_opt_hdr option;
    struct rte_ether_addr mac;
};

static bool is_ours(const struct frames *frames, bool ipv6, const void *address)
{
    for (unsigned side = 0; side < 2 && frames->ipv6 == ipv6; side++) {
        uint8_t last[16];
        size_t bytes = ipv6 ? 16 : 4;
        frames_address(frames, side, frames->address_counts[side] - 1, last);
        if (frames->has_gateway[side] && memcmp(address, frames->gateways[side], bytes) == 0)
            return false;
        if (memcmp(address, frames->addresses[side], bytes) >= 0 &&
            memcmp(address, last, bytes) <= 0)
            return true;
    }
    if (!ipv6)
        return (read_be16(address) & ~1U) == pb_test_ipv4(0, 0) >> 16;
    uint8_t prefix[16];
    pb_test_ipv6(0, 0, prefix);
    return memcmp(address, prefix, 48 / 8) == 0;
}

static unsigned answer_arp(const struct frames *frames, const struct rte_ether_addr *mac,
                           const uint8_t *request, unsigned bytes, uint8_t *reply)
{
    struct rte_arp_hdr arp;
    if (bytes < sizeof(arp))
        return 0;
    memcpy(&arp, request, sizeof(arp));
    struct rte_arp_ipv4 asked = arp.arp_data;
    uint32_t target = asked.arp_tip;
    /* Answering a probe or an announcement would make the DUT give up its own address. */
    if (arp.arp_opcode != RTE_BE16(RTE_ARP_OP_REQUEST) ||
        arp.arp_protocol != RTE_BE16(RTE_ETHER_TYPE_IPV4) || asked.arp_sip == 0 ||
        asked.arp_sip == target || !is_ours(frames, false, &target))
        return 0;
    arp.arp_opcode = RTE_BE16(RTE_ARP_OP_REPLY);
    arp.arp_data = (struct rte_arp_ipv4){*mac, target, asked.arp_sha, asked.arp_sip};
    memcpy(reply, &arp, sizeof(arp));
    return RTE_ETHER_MIN_LEN - FCS_BYTES - ETHERNET_BYTES;
}

/* An advertisement and a solicitation differ only in their types and flags. */
static unsigned write_discovery(struct advertisement message, uint8_t *packet)
{
    message.ip.ip6_flow = RTE_BE32(UINT32_C(6) << 28);
    message.ip.ip6_plen = RTE_BE16(sizeof(message) - sizeof(message.ip));
    message.ip.ip6_nxt = IPPROTO_ICMPV6;
    message.ip.ip6_hlim = ND_HOP_LIMIT;
    memcpy(packet, &message, sizeof(message));
    uint16_t checksum =
        rte_ipv6_udptcp_cksum((const struct rte_ipv6_hdr *)packet, packet + IPV6_BYTES);
    memcpy(packet + offsetof(struct advertisement, icmp.nd_na_cksum), &checksum, sizeof(checksum));
    return sizeof(message);
}

static unsigned answer_solicitation(const struct frames *frames, const struct rte_ether_addr *mac,
                                    const uint8_t *request, unsigned bytes, uint8_t *reply)
{
    struct {
        struct ip6_hdr ip;
        struct nd_neighbor_solicit icmp;
    } asked;
    if (bytes < sizeof(asked))
        return 0;
    memcpy(&asked, request, sizeof(asked));
    /* One from no address is duplicate address detection (RFC 4862, section 5.4.2). */
    if (asked.ip.ip6_nxt != IPPROTO_ICMPV6 || asked.icmp.nd_ns_type != ND_NEIGHBOR_SOLICIT ||
        IN6_IS_ADDR_UNSPECIFIED(&asked.ip.ip6_src) ||
        !is_ours(frames, true, &asked.icmp.nd_ns_target))
        return 0;

    struct advertisement answer = {
        .ip = {.ip6_src = asked.icmp.nd_ns_target, .ip6_dst = asked.ip.ip6_src},
        .icmp.nd_na_target = asked.icmp.nd_ns_target,
        .option = {.nd_opt_type = ND_OPT_TARGET_LINKADDR, .nd_opt_len = 1},
        .mac = *mac,
    };
    answer.icmp.nd_na_type = ND_NEIGHBOR_ADVERT;
    answer.icmp.nd_na_flags_reserved = ND_NA_FLAG_SOLICITED | ND_NA_FLAG_OVERRIDE;
    return write_discovery(answer, reply);
}

/* Sets *start to where its packet begins. Returns 0 for a frame that is too short to matter. */
static uint16_t type_of(const uint8_t *frame, unsigned bytes, unsigned *start)
{
    if (bytes < ETHERNET_BYTES + MAX_TAGS * VLAN_BYTES)
        return 0;
    *start = headers_past_tags(frame);
    return read_be16(frame + *start - 2);
}

unsigned neighbour_answer(const struct frames *frames, const struct rte_ether_addr *mac,
                          const uint8_t *frame, unsigned bytes,
                          uint8_t reply[NEIGHBOUR_REPLY_BYTES])
{
    unsigned start = 0;
    uint16_t type = type_of(frame, bytes, &start);
    if (type != RTE_ETHER_TYPE_ARP && type != RTE_ETHER_TYPE_IPV6)
        return 0;
    memset(reply, 0, NEIGHBOUR_REPLY_BYTES);
    memcpy(reply, frame + RTE_ETHER_ADDR_LEN, RTE_ETHER_ADDR_LEN);
    memcpy(reply + RTE_ETHER_ADDR_LEN, mac, RTE_ETHER_ADDR_LEN);
    memcpy(reply + MACS_BYTES, frame + MACS_BYTES, start - MACS_BYTES);
    unsigned length = (type == RTE_ETHER_TYPE_ARP ? answer_arp : answer_solicitation)(
        frames, mac, frame + start, bytes - start, reply + start);
    return length > 0 ? start + length : 0;
}

unsigned neighbour_ask(const struct frames *frames, const struct rte_ether_addr *mac, unsigned side,
                       uint32_t station, uint8_t frame[NEIGHBOUR_REPLY_BYTES])
{
    const uint8_t *gateway = frames->has_gateway[side] ? frames->gateways[side] : NULL;
    struct rte_ether_addr from = *mac;
    uint8_t address[16];
    /* Where there is a router, the destination that the user gave is its port, and no station. */
    if (side == 0 || gateway == NULL)
        envelope_station(&frames->envelope, side, station, from.addr_bytes);
    frames_address(frames, side, station, address);
    memset(frame, 0, NEIGHBOUR_REPLY_BYTES);
    memset(frame, 0xff, RTE_ETHER_ADDR_LEN);
    memcpy(frame + RTE_ETHER_ADDR_LEN, &from, RTE_ETHER_ADDR_LEN);
    uint8_t *packet = envelope_tag(&frames->envelope, frame) + 2;
    unsigned start = (unsigned)(packet - frame);
    if (!frames->ipv6) {
        struct rte_arp_hdr arp = {RTE_BE16(RTE_ARP_HRD_ETHER),  RTE_BE16(RTE_ETHER_TYPE_IPV4),
                                  RTE_ETHER_ADDR_LEN,           4,
                                  RTE_BE16(RTE_ARP_OP_REQUEST), {.arp_sha = from}};
        put_be16(packet - 2, RTE_ETHER_TYPE_ARP);
        memcpy(packet, &arp, sizeof(arp));
        memcpy(packet + offsetof(struct rte_arp_hdr, arp_data.arp_sip), address, 4);
        memcpy(packet + offsetof(struct rte_arp_hdr, arp_data.arp_tip), gateway ? gateway : address,
               4);
        return start + RTE_ETHER_MIN_LEN - FCS_BYTES - ETHERNET_BYTES;
    }
    struct advertisement ask = {
        .ip.ip6_dst.s6_addr = {0xff, 0x02, [11] = 1, 0xff}, /* the solicited node's group */
        .icmp.nd_na_type = gateway ? ND_NEIGHBOR_SOLICIT : ND_NEIGHBOR_ADVERT,
        .option = {gateway ? ND_OPT_SOURCE_LINKADDR : ND_OPT_TARGET_LINKADDR, 1},
        .mac = from,
    };
    memcpy(&ask.ip.ip6_src, address, 16);
    memcpy(&ask.icmp.nd_na_target, gateway ? gateway : address, 16);
    memcpy(ask.ip.ip6_dst.s6_addr + 13, ask.icmp.nd_na_target.s6_addr + 13, 3);
    frame[0] = frame[1] = 0x33;
    memcpy(frame + 2, ask.ip.ip6_dst.s6_addr + 12, 4);
    put_be16(packet - 2, RTE_ETHER_TYPE_IPV6);
    return start + write_discovery(ask, packet);
}

bool neighbour_is_gateway(const struct frames *frames, unsigned side, const uint8_t *frame,
                          unsigned bytes, struct rte_ether_addr *mac)
{
    unsigned start = 0;
    uint16_t type = frames->has_gateway[side] ? type_of(frame, bytes, &start) : 0;
    const uint8_t *packet = frame + start;
    const uint8_t *gateway = frames->gateways[side];
    const uint8_t *found = NULL;
    if (type == RTE_ETHER_TYPE_ARP && !frames->ipv6 &&
        bytes >= start + sizeof(struct rte_arp_hdr) &&
        memcmp(packet + offsetof(struct rte_arp_hdr, arp_data.arp_sip), gateway, 4) == 0)
        found = packet + offsetof(struct rte_arp_hdr, arp_data.arp_sha);
    if (type == RTE_ETHER_TYPE_IPV6 && bytes >= start + offsetof(struct advertisement, option) &&
        packet[offsetof(struct ip6_hdr, ip6_nxt)] == IPPROTO_ICMPV6 &&
        packet[IPV6_BYTES] == ND_NEIGHBOR_ADVERT &&
        memcmp(packet + offsetof(struct advertisement, icmp.nd_na_target), gateway, 16) == 0)
        found = bytes >= start + sizeof(struct advertisement)
                    ? packet + offsetof(struct advertisement, mac)
                    : frame + RTE_ETHER_ADDR_LEN;
    if (found != NULL)
        memcpy(mac, found, sizeof(*mac));
    return found != NULL;
}

enum complaint neighbour_complaint(const uint8_t *frame, unsigned bytes)
{
    static const struct {
        uint8_t protocol, type, code;
        enum complaint complaint;
    } errors[] = {
        {IPPROTO_ICMP, ICMP_DEST_UNREACH, ICMP_NET_UNREACH, COMPLAINT_NO_ROUTE},
        {IPPROTO_ICMP, ICMP_DEST_UNREACH, ICMP_HOST_UNREACH, COMPLAINT_NO_NEIGHBOUR},
        {IPPROTO_ICMP, ICMP_DEST_UNREACH, ICMP_FRAG_NEEDED, COMPLAINT_OVER_MTU},
        {IPPROTO_ICMPV6, ICMP6_DST_UNREACH, ICMP6_DST_UNREACH_NOROUTE, COMPLAINT_NO_ROUTE},
        {IPPROTO_ICMPV6, ICMP6_DST_UNREACH, ICMP6_DST_UNREACH_ADDR, COMPLAINT_NO_NEIGHBOUR},
        {IPPROTO_ICMPV6, ICMP6_PACKET_TOO_BIG, 0, COMPLAINT_OVER_MTU},
    };
    unsigned start = 0;
    struct headers found;
    if (type_of(frame, bytes, &start) == RTE_ETHER_TYPE_IPV4 && bytes >= start + IPV4_BYTES &&
        (read_be16(frame + start + 6) & RTE_IPV4_HDR_OFFSET_MASK) != 0)
        return COMPLAINT_OVER_MTU;
    for (size_t i = 0; i < RTE_DIM(errors) && headers_find(frame, bytes, &found); i++) {
        if (found.protocol == errors[i].protocol && frame[found.transport] == errors[i].type &&
            frame[found.transport + 1] == errors[i].code)
            return errors[i].complaint;
    }
    return COMPLAINT_NONE;
}
