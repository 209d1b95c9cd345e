/* l3: an IPv4 and IPv6 router, by longest-prefix match. */
#include <stdlib.h>

#include "nf/l3_avx2.h"
#include "nf/lpm.h"
#include "nf/packet.h"

static const char declaration[] =
    PB_DECLARATION({
    "function": "l3",
    "help": "routes by longest prefix",
    "uses": ["routes"],
    "readings": {"route_table_bytes": {"help": "memory that the routes take"}}
});

#define PREFETCH_AHEAD 4
_Static_assert(NF_MAX_BURST <= NF_LPM_MAX_LOOKUPS, "a burst must fit one lookup");

struct routing_table {
    struct nf_lpm lpm;
    struct nf_routes routes;
};

struct router {
    struct nf_lpm lpm;
    struct nf_egress egress[NF_MAX_NEXT_HOPS + 1];
};

static void *build_table(const struct nf_setup *setup)
{
    struct routing_table *table = nf_allocate(setup, sizeof(*table));
    if (table == NULL ||
        nf_routes_load(&table->routes, setup->options, setup->ports->count, setup->error) < 0)
        return NULL;
    const size_t bytes = nf_lpm_plan(&table->lpm, &table->routes);
    void *memory = nf_allocate(setup, bytes);
    if (memory != NULL)
        nf_lpm_build(&table->lpm, &table->routes, memory);
    free(table->routes.list);
    pb_report_count(setup->facts, "route_table_bytes", bytes);
    return memory == NULL ? NULL : table;
}

static void *create(const struct nf_setup *setup)
{
    const struct routing_table *table = nf_per_node(setup, build_table);
    struct router *router = table == NULL ? NULL : nf_allocate(setup, sizeof(*router));
    if (router == NULL)
        return NULL;
    router->lpm = table->lpm;
    for (unsigned number = 1; number <= table->routes.last_next_hop; number++) {
        const struct nf_next_hop *next_hop = &table->routes.next_hops[number];
        router->egress[number] = nf_egress_to_peer(
            setup->ports, nf_next_hop_port(next_hop, setup->rx_port, setup->ports->count));
        if (next_hop->has_mac)
            memcpy(&router->egress[number].destination, next_hop->mac, sizeof(next_hop->mac));
    }
    return router;
}

/* Whether nf_check_routable() would pass this as IPv4 without options. It may read beyond a short
 * frame, but not beyond its buffer. */
static inline bool is_plain_ipv4(const struct rte_mbuf *packet, const uint8_t *frame)
{
    const unsigned ip_end = NF_IP + nf_load_be16(frame + NF_IPV4_LENGTH);
    return (nf_load32(frame + NF_ETHER_TYPE) & RTE_BE32(0xffffff00)) == RTE_BE32(0x08004500) &&
           ip_end >= NF_IPV4_END && ip_end <= packet->data_len && frame[NF_IPV4_TTL] > 1 &&
           nf_ipv4_checksum_holds(frame, NF_IPV4_END - NF_IP);
}

static inline uint32_t ipv4_destination(const uint8_t *frame)
{
    return rte_be_to_cpu_32(nf_load32(frame + NF_IPV4_DESTINATION));
}

/* Routes packets in a single pass while they are plain IPv4 and one load finds their next hop.
 * Returns how many it did. */
static inline unsigned route_simple(const struct router *router, struct rte_mbuf **packets,
                                    unsigned count)
{
    const struct nf_lpm lpm = router->lpm;
    for (size_t i = nf_route_by_eights(&lpm, router->egress, packets, count); i < count; i++) {
        if (i + PREFETCH_AHEAD < count)
            rte_prefetch0(nf_frame(packets[i + PREFETCH_AHEAD]));
        struct rte_mbuf *packet = packets[i];
        uint8_t *frame = nf_frame(packet);
        const int32_t next_hop = nf_lpm_try_ipv4(&lpm, ipv4_destination(frame));
        if (unlikely(!is_plain_ipv4(packet, frame) || next_hop <= 0))
            return (unsigned)i;
        nf_decrement_ipv4_ttl(frame);
        nf_send_to(packet, frame, &router->egress[next_hop]);
    }
    return count;
}

static __rte_noinline uint16_t route_any(const struct router *router, struct rte_mbuf **packets,
                                         unsigned count, struct nf_drops *drops)
{
    nf_address destinations[NF_MAX_BURST];
    bool is_ipv6[NF_MAX_BURST];
    uint16_t next_hops[NF_MAX_BURST];
    unsigned valid = 0;
    for (unsigned i = 0; i < count; i++) {
        if (i + PREFETCH_AHEAD < count)
            rte_prefetch0(nf_frame(packets[i + PREFETCH_AHEAD]));
        const uint8_t *frame = nf_frame(packets[i]);
        if (!nf_survives(drops, packets[i], nf_check_routable(packets[i])))
            continue;
        is_ipv6[valid] = nf_is_ipv6(frame);
        destinations[valid] = is_ipv6[valid] ? nf_address_load(frame + NF_IPV6_DESTINATION)
                                             : nf_address_from_ipv4(ipv4_destination(frame));
        packets[valid++] = packets[i];
    }
    if (valid == 0)
        return 0;
    nf_lpm_lookup(&router->lpm, destinations, is_ipv6, next_hops, valid);
    uint16_t kept = 0;
    for (unsigned i = 0; i < valid; i++) {
        struct rte_mbuf *packet = packets[i];
        if (!nf_survives(drops, packet, next_hops[i] == NF_NO_ROUTE ? NF_DROP_NO_ROUTE : NF_PASS))
            continue;
        uint8_t *frame = nf_frame(packet);
        nf_decrement_ttl(frame);
        nf_send_to(packet, frame, &router->egress[next_hops[i]]);
        packets[kept++] = packet;
    }
    return kept;
}

static uint16_t process(void *state, struct rte_mbuf **packets, uint16_t count,
                        struct nf_drops *drops)
{
    const unsigned done = route_simple(state, packets, count);
    if (likely(done == count))
        return count;
    return (uint16_t)(done + route_any(state, packets + done, count - done, drops));
}

const struct nf_ops nf_l3 = {
    .declaration = declaration,
    .picks_port = true,
    .drop_reasons = NF_ROUTER_REASONS | NF_REASON(NO_ROUTE),
    .create = create,
    .process = process,
};
