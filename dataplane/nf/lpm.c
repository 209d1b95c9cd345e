#include "nf/lpm.h"

#define STRIDE_BITS 6
#define SLOTS (1 << STRIDE_BITS)
#define UNKNOWN_NEXT_HOP (NF_MAX_NEXT_HOPS + 1)
#define DIRECT_BYTES (2 * sizeof(int32_t) << NF_LPM_DIRECT_BITS)

/* A slot's child or leaf is found by counting the set bits up to that slot. */
struct nf_lpm_node {
    uint64_t children;    /* slots that lead to another node */
    uint64_t leaf_starts; /* other slots, where the next hop differs from the one before */
    uint32_t first_child;
    uint32_t first_leaf;
};

/* Sorted routes below one slot, and the next hop of the addresses that none of them covers. */
struct branch {
    const struct nf_route *first;
    const struct nf_route *end;
    int32_t next_hop;
    unsigned slot;
};

static unsigned slot_of(const struct nf_route *route, unsigned depth, unsigned bits)
{
    return (unsigned)(route->address << depth >> (NF_ADDRESS_BITS - bits));
}

/* Consumes routes, writing those that end on this level into the slots, until it finds some that
 * go deeper. In sorted order a route follows all that cover it, so it may overwrite them. */
static bool next_branch(struct branch *rest, unsigned depth, unsigned bits, int32_t *slots,
                        struct branch *found)
{
    for (; rest->first < rest->end; rest->first++) {
        const struct nf_route *route = rest->first;
        unsigned slot = slot_of(route, depth, bits);
        if (route->length > depth + bits) {
            while (rest->first < rest->end && slot_of(rest->first, depth, bits) == slot)
                rest->first++;
            *found = (struct branch){route, rest->first,
                                     slots == NULL ? UNKNOWN_NEXT_HOP : slots[slot], slot};
            return true;
        }
        for (unsigned i = 0; slots != NULL && i < 1U << (depth + bits - route->length); i++)
            slots[slot + i] = route->next_hop;
    }
    return false;
}

static void add_leaf(struct nf_lpm *lpm, int32_t next_hop)
{
    if (lpm->leaves != NULL)
        lpm->leaves[lpm->leaf_count] = (uint16_t)next_hop;
    lpm->leaf_count++;
}

// NOLINTNEXTLINE(misc-no-recursion): at most 19 levels
static void add_node(struct nf_lpm *lpm, size_t index, struct branch routes, unsigned depth)
{
    struct nf_lpm_node node = {0, 0, (uint32_t)lpm->node_count, (uint32_t)lpm->leaf_count};
    int32_t slots[SLOTS];
    struct branch branches[SLOTS];
    unsigned count = 0;
    for (unsigned slot = 0; slot < SLOTS; slot++)
        slots[slot] = routes.next_hop;
    while (next_branch(&routes, depth, STRIDE_BITS, slots, &branches[count]))
        node.children |= UINT64_C(1) << branches[count++].slot;
    int32_t previous = -1;
    for (unsigned slot = 0; slot < SLOTS; slot++) {
        if (slots[slot] != previous && !(node.children >> slot & 1)) {
            node.leaf_starts |= UINT64_C(1) << slot;
            previous = slots[slot];
            add_leaf(lpm, previous);
        }
    }
    if (lpm->nodes != NULL)
        lpm->nodes[index] = node;
    lpm->node_count += count;
    for (unsigned i = 0; i < count; i++)
        add_node(lpm, node.first_child + i, branches[i], depth + STRIDE_BITS);
}

/* With no memory in place it only counts. It then takes every next hop that a node inherits from
 * the direct table to be unlike those in the node, so the count of leaves is an upper bound. */
static void add_routes(struct nf_lpm *lpm, const struct nf_routes *routes)
{
    lpm->node_count = 0;
    lpm->leaf_count = 0;
    /* Leaf n is next hop n, so that an entry of the direct table is a leaf's index as well. */
    for (int32_t next_hop = 0; next_hop <= NF_MAX_NEXT_HOPS; next_hop++)
        add_leaf(lpm, next_hop);
    const size_t bounds[] = {0, routes->ipv4_count, routes->count};
    for (unsigned version = 0; version < 2; version++) {
        int32_t *direct = lpm->direct == NULL ? NULL : lpm->direct[version];
        struct branch rest = {.first = routes->list + bounds[version],
                              .end = routes->list + bounds[version + 1]};
        struct branch branch;
        while (next_branch(&rest, 0, NF_LPM_DIRECT_BITS, direct, &branch)) {
            size_t index = lpm->node_count++;
            if (direct != NULL)
                direct[branch.slot] = ~(int32_t)index;
            add_node(lpm, index, branch, NF_LPM_DIRECT_BITS);
        }
    }
}

size_t nf_lpm_plan(struct nf_lpm *lpm, const struct nf_routes *routes)
{
    *lpm = (struct nf_lpm){0};
    add_routes(lpm, routes);
    return DIRECT_BYTES + lpm->node_count * sizeof(*lpm->nodes) +
           lpm->leaf_count * sizeof(*lpm->leaves);
}

void nf_lpm_build(struct nf_lpm *lpm, const struct nf_routes *routes, void *memory)
{
    lpm->direct = memset(memory, NF_NO_ROUTE, DIRECT_BYTES);
    lpm->nodes = (struct nf_lpm_node *)(lpm->direct + 2);
    lpm->leaves = (uint16_t *)(lpm->nodes + lpm->node_count);
    add_routes(lpm, routes);
}

/* The burst goes down level by level, with no branch that depends on an address, so that the
 * cache misses of different packets overlap. */
void nf_lpm_lookup(const struct nf_lpm *lpm, nf_address *addresses, const bool *is_ipv6,
                   uint16_t *next_hops, unsigned count)
{
    int32_t at[NF_LPM_MAX_LOOKUPS];
    uint16_t pending[NF_LPM_MAX_LOOKUPS];
    unsigned pending_count = 0;
    for (unsigned i = 0; i < count; i++) {
        at[i] = lpm->direct[is_ipv6[i]][addresses[i] >> (NF_ADDRESS_BITS - NF_LPM_DIRECT_BITS)];
        addresses[i] <<= NF_LPM_DIRECT_BITS;
    }
    for (unsigned i = 0; i < count; i++) {
        pending[pending_count] = (uint16_t)i;
        pending_count += at[i] < 0;
    }
    while (pending_count > 0) {
        const unsigned level_count = pending_count;
        pending_count = 0;
        for (unsigned j = 0; j < level_count; j++)
            // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.*): each one counted was written
            __builtin_prefetch(&lpm->nodes[~at[pending[j]]]);
        for (unsigned j = 0; j < level_count; j++) {
            const unsigned i = pending[j];
            const struct nf_lpm_node *node = &lpm->nodes[~at[i]];
            const unsigned later = SLOTS - 1 - (unsigned)(addresses[i] >> (128 - STRIDE_BITS));
            const uint64_t children = node->children << later;
            const uint32_t descends = (uint32_t)(children >> (SLOTS - 1));
            const uint32_t child = node->first_child + __builtin_popcountll(children) - 1;
            const uint32_t leaf =
                node->first_leaf + __builtin_popcountll(node->leaf_starts << later) - 1;
            at[i] = (int32_t)((~child & -descends) | (leaf & (descends - 1)));
            addresses[i] <<= STRIDE_BITS;
            pending[pending_count] = (uint16_t)i;
            pending_count += descends;
        }
    }
    for (unsigned i = 0; i < count; i++)
        next_hops[i] = lpm->leaves[at[i]];
}
