/* The XDP router. It checks, drops and rewrites exactly as the function l3 does. */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/ip.h>
#include <linux/ipv6.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "nf/drops.h"
#include "xdp/maps.h"

#define MAX_IPV4_HEADER_WORDS 15

/* The loader sets the sizes of the tries. */
#define ROUTE_TRIE(key_bytes)                                                                      \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_LPM_TRIE);                                                       \
        __uint(map_flags, BPF_F_NO_PREALLOC);                                                      \
        __uint(key_size, key_bytes);                                                               \
        __uint(value_size, sizeof(struct route_value));                                            \
    }

ROUTE_TRIE(ROUTE_KEY_IPV4_BYTES) ipv4_routes SEC(".maps");
ROUTE_TRIE(sizeof(struct route_key)) ipv6_routes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, NF_VERDICTS);
    __type(key, __u32);
    __type(value, __u64);
} verdicts SEC(".maps");

static __always_inline int checksum_holds(const struct iphdr *ip, const void *end)
{
    const __u32 *words = (const __u32 *)ip;
    __u64 sum = 0;
    for (unsigned i = 0; i < MAX_IPV4_HEADER_WORDS && i < ip->ihl; i++) {
        if ((const void *)(words + i + 1) > end)
            return 0;
        sum += words[i];
    }
    return sum % 0xffff == 0;
}

static __always_inline enum nf_verdict route_ipv4(struct iphdr *ip, const void *end,
                                                  const struct route_value **route)
{
    if ((void *)(ip + 1) > end)
        return NF_DROP_TRUNCATED;
    const unsigned bytes = bpf_ntohs(ip->tot_len);
    if (ip->version != 4 || ip->ihl < 5 || ip->ihl * 4U > bytes)
        return NF_DROP_BAD_HEADER;
    if (bytes > (const char *)end - (char *)ip)
        return NF_DROP_TRUNCATED;
    if (!checksum_holds(ip, end))
        return NF_DROP_BAD_CHECKSUM;
    if (ip->ttl <= 1)
        return NF_DROP_TTL_EXPIRED;
    struct route_key key = {.length = 32};
    __builtin_memcpy(key.address, &ip->daddr, sizeof(ip->daddr));
    *route = bpf_map_lookup_elem(&ipv4_routes, &key);
    const __u32 checksum = (__u32)ip->check + bpf_htons(0x0100);
    ip->check = (__u16)(checksum + (checksum >= 0xffff));
    ip->ttl--;
    return NF_PASS;
}

static __always_inline enum nf_verdict route_ipv6(struct ipv6hdr *ip, const void *end,
                                                  const struct route_value **route)
{
    if ((void *)(ip + 1) > end)
        return NF_DROP_TRUNCATED;
    if (ip->version != 6)
        return NF_DROP_BAD_HEADER;
    if (bpf_ntohs(ip->payload_len) > (const char *)end - (char *)(ip + 1))
        return NF_DROP_TRUNCATED;
    if (ip->hop_limit <= 1)
        return NF_DROP_TTL_EXPIRED;
    struct route_key key = {.length = 128};
    __builtin_memcpy(key.address, &ip->daddr, sizeof(ip->daddr));
    *route = bpf_map_lookup_elem(&ipv6_routes, &key);
    ip->hop_limit--;
    return NF_PASS;
}

static __always_inline enum nf_verdict route_frame(struct ethhdr *frame, const void *end,
                                                   unsigned rx_port, __u32 *ifindex)
{
    if ((void *)(frame + 1) > end)
        return NF_DROP_TRUNCATED;
    const struct route_value *route = 0;
    enum nf_verdict verdict = NF_DROP_NOT_IP;
    if (frame->h_proto == bpf_htons(ETH_P_IP))
        verdict = route_ipv4((struct iphdr *)(frame + 1), end, &route);
    else if (frame->h_proto == bpf_htons(ETH_P_IPV6))
        verdict = route_ipv6((struct ipv6hdr *)(frame + 1), end, &route);
    if (verdict != NF_PASS)
        return verdict;
    if (!route || route->by_rx_port[rx_port].ifindex == 0)
        return NF_DROP_NO_ROUTE;
    const struct egress *egress = &route->by_rx_port[rx_port];
    __builtin_memcpy(frame, egress->macs, sizeof(egress->macs));
    *ifindex = egress->ifindex;
    return NF_PASS;
}

static __always_inline int forward(const struct xdp_md *context, unsigned rx_port)
{
    __u32 ifindex = 0;
    const __u32 verdict = route_frame((struct ethhdr *)(long)context->data,
                                      (void *)(long)context->data_end, rx_port, &ifindex);
    const __u32 key = verdict;
    __u64 *count = bpf_map_lookup_elem(&verdicts, &key);
    if (count)
        (*count)++;
    if (verdict != NF_PASS)
        return XDP_DROP;
    return ifindex == context->ingress_ifindex ? XDP_TX : (int)bpf_redirect(ifindex, 0);
}

SEC("xdp")
int route_port0(struct xdp_md *context)
{
    return forward(context, 0);
}

SEC("xdp")
int route_port1(struct xdp_md *context)
{
    return forward(context, 1);
}
