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

#define NO_PORT UINT16_MAX /* has every bit, so that an OR of ports shows it */

struct routing_table {
    struct nf_lpm lpm;
    struct nf_routes routes;
    bool is_small;
    uint32_t range_ends[NF_FEW_RANGES]; /* of IPv4 addresses, if it is small */
};

struct router {
    struct nf_few_ranges few;
    bool has_few;
    bool only_port; /* so every packet names it already */
    struct nf_lpm lpm;
    struct nf_egress egress[NF_FIRST_RANGE + NF_FEW_RANGES];
};

static inline const struct nf_egress *egress_at(const struct router *router, uint32_t place)
{
    /* The same as an index, in one shift. */
    return RTE_PTR_ADD(router->egress,
                       place / (NF_LPM_PLACES_PER_NEXT_HOP / sizeof(struct nf_egress)));
}

static int compare_ends(const void *left, const void *right)
{
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* The next hop can change only before a route's first address and after its last. */
static void cut_ranges(struct routing_table *table)
{
    if (2 * table->routes.ipv4_count >= NF_FEW_RANGES)
        return;
    uint32_t *end = table->range_ends;
    for (size_t i = 0; i < table->routes.ipv4_count; i++) {
        const struct nf_route *route = &table->routes.list[i];
        *end++ = (uint32_t)(route->address >> 96) - 1;
        *end++ = (uint32_t)((route->address | ~nf_prefix_mask(route->length)) >> 96);
    }
    while (end < table->range_ends + NF_FEW_RANGES)
        *end++ = UINT32_MAX;
    qsort(table->range_ends, NF_FEW_RANGES, sizeof(*end), compare_ends);
    table->is_small = true;
}

static void set_ranges(struct router *router, const uint32_t ends[])
{
    struct nf_few_ranges *few = &router->few;
    for (unsigned index = 0; index < NF_FEW_RANGES; index++) {
        const unsigned group = index / NF_EIGHT, range = index % NF_EIGHT;
        const rte_be32_t words[2] = {rte_cpu_to_be_32(ends[index])};
        const uint8_t *address = (const uint8_t *)words;
        uint32_t place = nf_lpm_start(&router->lpm, address, false);
        nf_lpm_finish(&router->lpm, &address, &place, 1);
        few->group_ends[group] = few->ends[range][group] = (int32_t)(ends[index] ^ 0x80000000);
        router->egress[NF_FIRST_RANGE + index] = *egress_at(router, place);
    }
    router->has_few = true;
}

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
    cut_ranges(table);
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
    router->egress[NF_NO_ROUTE].port = NO_PORT;
    for (unsigned number = 1; number <= table->routes.last_next_hop; number++) {
        const struct nf_next_hop *next_hop = &table->routes.next_hops[number];
        router->egress[number] = nf_egress_to_peer(
            setup->ports, nf_next_hop_port(next_hop, setup->rx_port, setup->ports->count));
        if (next_hop->has_mac)
            memcpy(&router->egress[number].destination, next_hop->mac, sizeof(next_hop->mac));
    }
    router->only_port = setup->ports->count == 1;
    if (table->is_small)
        set_ranges(router, table->range_ends);
    return router;
}

/* The packets of a burst that may be routed, whose TTLs are already lowered. It goes through short
 * passes, since a processor overlaps those far better than one long chain for each packet. */
struct burst {
    uint8_t *frames[NF_MAX_BURST];
    const uint8_t *destinations[NF_MAX_BURST];
    uint32_t places[NF_MAX_BURST];
};

/* As nf_admit_eight_ipv4(). */
static inline bool admit_eight_ipv6(struct rte_mbuf *const packets[], uint8_t *frames[])
{
    uint8_t *loaded[NF_EIGHT];
#pragma GCC unroll 8
    for (unsigned i = 0; i < NF_EIGHT; i++) {
        const uint8_t *frame = frames[i] = loaded[i] = nf_frame(packets[i]);
        if ((nf_load32(frame + NF_ETHER_TYPE) & RTE_BE32(0xfffff000)) != RTE_BE32(0x86dd6000) ||
            NF_IPV6_END + nf_load_be16(frame + NF_IPV6_LENGTH) > packets[i]->data_len ||
            frame[NF_IPV6_HOP_LIMIT] <= 1)
            return false;
    }
#pragma GCC unroll 8
    for (unsigned i = 0; i < NF_EIGHT; i++)
        loaded[i][NF_IPV6_HOP_LIMIT]--;
    return true;
}

/* Returns an OR of the places. */
static __rte_always_inline uint32_t start(struct nf_lpm lpm, struct burst *burst, size_t first,
                                          size_t count, bool is_ipv6)
{
    uint32_t any = 0;
#pragma GCC unroll 8
    for (size_t i = first; i < first + count; i++) {
        burst->destinations[i] =
            burst->frames[i] + (is_ipv6 ? NF_IPV6_DESTINATION : NF_IPV4_DESTINATION);
        burst->places[i] = nf_lpm_start(&lpm, burst->destinations[i], is_ipv6);
        any |= burst->places[i];
    }
    return any;
}

/* Any mix of packets, after the `done` at the front. Returns how many are left. */
static __rte_noinline size_t look_up_rest(const struct router *router, struct rte_mbuf **packets,
                                          size_t done, size_t count, struct burst *burst,
                                          struct nf_drops *drops)
{
    size_t next = done;
    uint32_t any = 0;
    for (; next + NF_EIGHT <= count && admit_eight_ipv6(packets + next, burst->frames + next);
         next += NF_EIGHT)
        any |= start(router->lpm, burst, next, NF_EIGHT, true);
    size_t kept = next;
    for (size_t i = next; i < count; i++)
        rte_prefetch0(nf_frame(packets[i]));
    for (; next < count; next++) {
        if (!nf_survives(drops, packets[next], nf_check_routable(packets[next])))
            continue;
        uint8_t *frame = burst->frames[kept] = nf_frame(packets[next]);
        any |= start(router->lpm, burst, kept, 1, nf_is_ipv6(frame));
        nf_decrement_ttl(frame);
        packets[kept++] = packets[next];
    }
    if (any >= NF_LPM_FIRST_BRANCH)
        nf_lpm_finish(&router->lpm, burst->destinations + done, burst->places + done, kept - done);
    return kept;
}

/* Goes on while eight are plain IPv4. Returns how many it did. */
static inline size_t look_up_ipv4(const struct router *router,
                                  struct rte_mbuf *const packets[] __rte_unused, size_t count,
                                  struct burst *burst)
{
    size_t done = 0;
    while (done + NF_EIGHT <= count &&
           nf_admit_eight_ipv4(packets + done, burst->frames + done, burst->places + done))
        done += NF_EIGHT;
    uint32_t any = 0;
    for (size_t first = 0; first < done; first += NF_EIGHT) {
        if (router->has_few)
            nf_place_among_few(&router->few, burst->places + first);
        else
            any |= start(router->lpm, burst, first, NF_EIGHT, false);
    }
    if (any >= NF_LPM_FIRST_BRANCH)
        nf_lpm_finish(&router->lpm, burst->destinations, burst->places, done);
    return done;
}

/* Addresses all eight, or returns false since one has no route. */
static inline bool send_eight(const struct router *router, struct rte_mbuf *const packets[],
                              uint8_t *const frames[], const uint32_t places[])
{
    uint8_t *loaded[NF_EIGHT];
    uint32_t ports = 0;
#pragma GCC unroll 8
    for (unsigned i = 0; i < NF_EIGHT; i++)
        loaded[i] = frames[i];
    rte_compiler_barrier();
#pragma GCC unroll 8
    for (unsigned i = 0; i < NF_EIGHT; i++) {
        const struct nf_egress *egress = egress_at(router, places[i]);
        ports |= nf_load32((const uint8_t *)egress + offsetof(struct nf_egress, port));
        nf_set_macs(loaded[i], egress);
    }
    if (unlikely((uint16_t)ports == NO_PORT))
        return false;
    if (router->only_port)
        return true;
    struct rte_mbuf *each[NF_EIGHT];
#pragma GCC unroll 8
    for (unsigned i = 0; i < NF_EIGHT; i++)
        each[i] = packets[i];
    rte_compiler_barrier();
#pragma GCC unroll 8
    for (unsigned i = 0; i < NF_EIGHT; i++)
        each[i]->port = egress_at(router, places[i])->port;
    return true;
}

static __rte_noinline uint16_t send_rest(const struct router *router, struct rte_mbuf **packets,
                                         size_t done, size_t count, const struct burst *burst,
                                         struct nf_drops *drops)
{
    size_t kept = done;
    for (size_t i = done; i < count; i++) {
        const struct nf_egress *egress = egress_at(router, burst->places[i]);
        if (!nf_survives(drops, packets[i], egress->port == NO_PORT ? NF_DROP_NO_ROUTE : NF_PASS))
            continue;
        nf_send_to(packets[i], burst->frames[i], egress);
        packets[kept++] = packets[i];
    }
    return (uint16_t)kept;
}

static uint16_t process(void *state, struct rte_mbuf **packets, uint16_t count,
                        struct nf_drops *drops)
{
    const struct router *router = state;
    struct burst burst;
    size_t routed = look_up_ipv4(router, packets, count, &burst);
    if (routed < count)
        routed = look_up_rest(router, packets, routed, count, &burst, drops);
    size_t sent = 0;
    while (sent + NF_EIGHT <= routed &&
           send_eight(router, packets + sent, burst.frames + sent, burst.places + sent))
        sent += NF_EIGHT;
    return sent == routed ? (uint16_t)sent
                          : send_rest(router, packets, sent, routed, &burst, drops);
}

const struct nf_ops nf_l3 = {
    .declaration = declaration,
    .picks_port = true,
    .drop_reasons = NF_ROUTER_REASONS | NF_REASON(NO_ROUTE),
    .create = create,
    .process = process,
};
