#include "apps/generator/neighbour.h"

#include <netinet/icmp6.h>
#include <netinet/ip6.h>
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
    if (frames->fixed_addresses && frames->ipv6 == ipv6 &&
        memcmp(address, frames->addresses[0], ipv6 ? 16 : 4) == 0)
        return true;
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
    return RTE_ETHER_MIN_LEN - FCS_BYTES;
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
    answer.ip.ip6_flow = RTE_BE32(UINT32_C(6) << 28);
    answer.ip.ip6_plen = RTE_BE16(sizeof(answer) - sizeof(answer.ip));
    answer.ip.ip6_nxt = IPPROTO_ICMPV6;
    answer.ip.ip6_hlim = ND_HOP_LIMIT;
    answer.icmp.nd_na_type = ND_NEIGHBOR_ADVERT;
    answer.icmp.nd_na_flags_reserved = ND_NA_FLAG_SOLICITED | ND_NA_FLAG_OVERRIDE;
    memcpy(reply, &answer, sizeof(answer));
    uint16_t checksum =
        rte_ipv6_udptcp_cksum((const struct rte_ipv6_hdr *)reply, reply + IPV6_BYTES);
    memcpy(reply + offsetof(struct advertisement, icmp.nd_na_cksum), &checksum, sizeof(checksum));
    return ETHERNET_BYTES + sizeof(answer);
}

unsigned neighbour_answer(const struct frames *frames, const struct rte_ether_addr *mac,
                          const uint8_t *frame, unsigned bytes,
                          uint8_t reply[NEIGHBOUR_REPLY_BYTES])
{
    if (bytes < ETHERNET_BYTES)
        return 0;
    uint16_t type = read_be16(frame + ETHERNET_BYTES - 2);
    if (type != RTE_ETHER_TYPE_ARP && type != RTE_ETHER_TYPE_IPV6)
        return 0;
    memset(reply, 0, NEIGHBOUR_REPLY_BYTES);
    memcpy(reply, frame + RTE_ETHER_ADDR_LEN, RTE_ETHER_ADDR_LEN);
    memcpy(reply + RTE_ETHER_ADDR_LEN, mac, RTE_ETHER_ADDR_LEN);
    memcpy(reply + ETHERNET_BYTES - 2, frame + ETHERNET_BYTES - 2, 2);
    return (type == RTE_ETHER_TYPE_ARP ? answer_arp : answer_solicitation)(
        frames, mac, frame + ETHERNET_BYTES, bytes - ETHERNET_BYTES, reply + ETHERNET_BYTES);
}
