#include "apps/generator/envelope.h"

#include <rte_ip.h>
#include <stdlib.h>

#include "common/test_flows.h"

#define VXLAN_PORT 4789
#define VXLAN_HAS_VNI 0x08
#define MAX_VNI 0xffffff
#define MAX_VLAN 4094
#define FIRST_DYNAMIC_PORT 49152

static int read_macs(struct envelope *envelope, struct pb_options *options, struct pb_error *error)
{
    static const char *const keys[2][2] = {{"src-mac", "src-macs"}, {"dst-mac", "dst-macs"}};
    for (unsigned side = 0; side < 2; side++) {
        const char *text = pb_option_string(options, keys[side][0], NULL);
        struct rte_ether_addr mac;
        if (text == NULL)
            continue;
        if (rte_ether_unformat_addr(text, &mac) < 0)
            return pb_fail_input(error, "give an address such as 02:00:00:00:00:01",
                                 "--%s cannot be '%s'", keys[side][0], text);
        for (unsigned i = 0; i < RTE_ETHER_ADDR_LEN; i++)
            envelope->macs[side] = envelope->macs[side] << 8 | mac.addr_bytes[i];
        envelope->mac_counts[side] =
            (uint32_t)pb_option_uint(options, keys[side][1], 1, 1, PB_TEST_MAX_FLOWS);
    }
    return 0;
}

int envelope_read(struct envelope *envelope, struct pb_options *options, struct pb_error *error)
{
    const char *list = pb_option_string(options, "vlan", "");
    for (const char *rest = list; *rest != '\0';) {
        char *end;
        unsigned long tag = strtoul(rest, &end, 10);
        if (end == rest || tag > MAX_VLAN || envelope->tag_count == MAX_TAGS)
            return pb_fail_input(error, "give one or two numbers up to 4094, the outer one first",
                                 "--vlan cannot be '%s'", list);
        envelope->tags[envelope->tag_count++] = (uint16_t)tag;
        rest = end + (*end == ',');
    }
    uint64_t vni = pb_option_uint(options, "vxlan", UINT64_MAX, 0, MAX_VNI);
    envelope->tunnel = vni != UINT64_MAX;
    envelope->vni = (uint32_t)vni;
    envelope->bytes = envelope->tag_count * VLAN_BYTES + (envelope->tunnel ? VXLAN_BYTES : 0);
    return read_macs(envelope, options, error);
}

void envelope_station(const struct envelope *envelope, unsigned side, uint32_t flow, uint8_t *mac)
{
    if (envelope->mac_counts[side] == 0)
        return;
    uint64_t number = envelope->macs[side] + flow % envelope->mac_counts[side];
    put_be16(mac, (unsigned)(number >> 32));
    put_be32(mac + 2, (uint32_t)number);
}

uint8_t *envelope_tag(const struct envelope *envelope, uint8_t *frame)
{
    uint8_t *next = frame + MACS_BYTES;
    for (unsigned i = 0; i < envelope->tag_count; i++, next += VLAN_BYTES) {
        put_be16(next, i + 1 < envelope->tag_count ? RTE_ETHER_TYPE_QINQ : RTE_ETHER_TYPE_VLAN);
        put_be16(next + 2, envelope->tags[i]);
    }
    return next;
}

static void write_tunnel(const struct envelope *envelope, unsigned direction, uint32_t flow,
                         uint8_t *ip, unsigned ip_bytes)
{
    uint8_t *udp = ip + IPV4_BYTES;
    memset(ip, 0, VXLAN_BYTES - ETHERNET_BYTES);
    put_be16(ip - 2, RTE_ETHER_TYPE_IPV4);
    ip[0] = RTE_IPV4_VHL_DEF;
    put_be16(ip + offsetof(struct rte_ipv4_hdr, total_length), ip_bytes);
    ip[offsetof(struct rte_ipv4_hdr, time_to_live)] = HOP_LIMIT;
    ip[offsetof(struct rte_ipv4_hdr, next_proto_id)] = IPPROTO_UDP;
    memcpy(ip + offsetof(struct rte_ipv4_hdr, src_addr), envelope->tunnel_ends[direction], 8);
    uint16_t checksum = (uint16_t)~rte_raw_cksum(ip, IPV4_BYTES);
    memcpy(ip + offsetof(struct rte_ipv4_hdr, hdr_checksum), &checksum, sizeof(checksum));
    /* The source port stands for the inner flow, as RFC 7348 recommends. */
    put_be16(udp, FIRST_DYNAMIC_PORT + flow % (UINT16_MAX + 1 - FIRST_DYNAMIC_PORT));
    put_be16(udp + 2, VXLAN_PORT);
    put_be16(udp + 4, ip_bytes - IPV4_BYTES);
    udp[UDP_BYTES] = VXLAN_HAS_VNI;
    put_be32(udp + UDP_BYTES + 4, envelope->vni << 8);
}

void envelope_wrap(const struct envelope *envelope, unsigned direction, uint32_t flow,
                   uint8_t *data, unsigned length)
{
    uint8_t macs[MACS_BYTES];
    memcpy(macs, data + envelope->bytes, sizeof(macs));
    memcpy(data, macs, sizeof(macs));
    /* One address alone is taken for that of a port, and says nothing of the way back. */
    if (direction == 0 || (envelope->mac_counts[0] > 0 && envelope->mac_counts[1] > 0)) {
        uint8_t *own = envelope->tunnel ? data + envelope->bytes : data;
        envelope_station(envelope, !direction, flow, own);
        envelope_station(envelope, direction, flow, own + RTE_ETHER_ADDR_LEN);
    }
    uint8_t *ip = envelope_tag(envelope, data) + 2;
    if (envelope->tunnel)
        write_tunnel(envelope, direction, flow, ip, length - (unsigned)(ip - data));
}
