#include "nf/lpm.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

/* A node is its ranges' places, last one first, and then their last values. Those are stored less
 * 0x8000, since AVX2 compares only signed numbers. A node's own place has these fields: */
#define WORD_OFFSET 0xeU /* in the address, of the word that it searches */
#define VALUES_SHIFT 4   /* where its values start, in words */

#define FANOUT 16
#define MAX_HEIGHT 5 /* of a B-tree with a range for every value of a word */
#define WORD_BITS 16
#define WORD_VALUES (UINT32_C(1) << WORD_BITS)
#define FIRST_PLACES_BYTES (2 * sizeof(uint32_t) * WORD_VALUES)
#define MARGIN_BYTES 64 /* the first node starts before 0, and a step reads beyond the last */
#define CACHED_BYTES 32768
_Static_assert(NF_MAX_NEXT_HOPS *NF_LPM_PLACES_PER_NEXT_HOP < NF_LPM_FIRST_BRANCH,
               "a next hop would be taken for a branch");

/* Sorted routes of one IP version that agree in their first words. */
struct branch {
    const struct nf_route *first;
    const struct nf_route *end;
    unsigned words;
};

struct range {
    uint32_t end; /* one beyond its last value */
    uint32_t place;
};

/* Takes one word's ranges in rising order. It holds the unfinished node of each height. */
struct tree {
    struct nf_lpm *lpm;
    uint32_t word_offset;
    bool is_table; /* of first words, and no tree */
    bool is_ipv6;
    uint32_t covered;
    unsigned counts[MAX_HEIGHT];
    struct range ranges[MAX_HEIGHT][FANOUT];
};

/* With no memory in place it only counts. */
static void store(const struct nf_lpm *lpm, ptrdiff_t offset, const void *value, size_t bytes)
{
    if (lpm->nodes != NULL)
        memcpy(lpm->nodes + offset, value, bytes);
}

static uint32_t write_node(const struct nf_lpm *lpm, size_t values_at, const struct range ranges[],
                           unsigned count)
{
    const ptrdiff_t middle = (ptrdiff_t)values_at;
    for (ptrdiff_t i = 0; i < count; i++) {
        const uint16_t last = (i + 1 < count ? ranges[i].end - 1 : UINT16_MAX) ^ 0x8000;
        store(lpm, middle - 4 * (i + 1), &ranges[i].place, sizeof(uint32_t));
        store(lpm, middle + 2 * i, &last, sizeof(last));
    }
    return (uint32_t)(values_at / sizeof(uint16_t) << VALUES_SHIFT);
}

static uint32_t add_node(const struct tree *tree, const struct range ranges[], unsigned count)
{
    const size_t values_at = tree->lpm->node_bytes + count * sizeof(uint32_t);
    tree->lpm->node_bytes = values_at + count * sizeof(uint16_t);
    return write_node(tree->lpm, values_at, ranges, count) | tree->word_offset;
}

static inline size_t values_offset(uint32_t place)
{
    return (place >> VALUES_SHIFT) * sizeof(uint16_t);
}

static struct range close_node(struct tree *tree, unsigned height)
{
    const unsigned count = tree->counts[height];
    struct range all = tree->ranges[height][count - 1];
    if (count > 1)
        all.place = add_node(tree, tree->ranges[height], count);
    tree->counts[height] = 0;
    return all;
}

// NOLINTNEXTLINE(misc-no-recursion): at most MAX_HEIGHT deep
static void add_range(struct tree *tree, unsigned height, struct range range)
{
    unsigned *count = &tree->counts[height];
    if (*count > 0 && tree->ranges[height][*count - 1].place == range.place)
        --*count;
    else if (*count == FANOUT)
        add_range(tree, height + 1, close_node(tree, height));
    tree->ranges[height][(*count)++] = range;
}

/* Gives the place to the values below `end` that have none yet. */
static void cover(struct tree *tree, uint32_t end, uint32_t place)
{
    if (end <= tree->covered)
        return;
    if (!tree->is_table)
        add_range(tree, 0, (struct range){end, place});
    else if (tree->lpm->first_places != NULL)
        for (uint32_t word = tree->covered; word < end; word++)
            tree->lpm->first_places[tree->is_ipv6][htobe16((uint16_t)word)] = place;
    tree->covered = end;
}

static uint32_t word_of(const struct nf_route *route, unsigned index)
{
    return (uint32_t)(route->address << index * WORD_BITS >> (NF_ADDRESS_BITS - WORD_BITS));
}

static uint32_t add_branch(const struct tree *parent, struct branch routes, uint32_t next_hop);

/* Consumes the routes whose word is below `end`. In sorted order a route follows all that cover it,
 * and `next_hop` is that of the innermost so far. */
// NOLINTNEXTLINE(misc-no-recursion): once for each bit of an address
static void sweep(struct tree *tree, struct branch *rest, uint32_t end, uint32_t next_hop)
{
    const unsigned bits = (rest->words + 1) * WORD_BITS;
    while (rest->first < rest->end && word_of(rest->first, rest->words) < end) {
        const struct nf_route *route = rest->first++;
        const uint32_t word = word_of(route, rest->words);
        cover(tree, word, next_hop);
        if (route->length <= bits) {
            sweep(tree, rest, word + (UINT32_C(1) << (bits - route->length)),
                  route->next_hop * NF_LPM_PLACES_PER_NEXT_HOP);
            continue;
        }
        while (rest->first < rest->end && word_of(rest->first, rest->words) == word)
            rest->first++;
        const struct branch longer = {route, rest->first, rest->words + 1};
        cover(tree, word + 1, add_branch(tree, longer, next_hop));
    }
    cover(tree, end, next_hop);
}

// NOLINTNEXTLINE(misc-no-recursion): once for each word of an address
static uint32_t add_branch(const struct tree *parent, struct branch routes, uint32_t next_hop)
{
    struct tree tree = {.lpm = parent->lpm, .word_offset = parent->word_offset + WORD_BITS / 8};
    sweep(&tree, &routes, WORD_VALUES, next_hop);
    for (unsigned height = 0; height + 1 < MAX_HEIGHT; height++)
        add_range(&tree, height + 1, close_node(&tree, height));
    return close_node(&tree, MAX_HEIGHT - 1).place;
}

static void add_routes(struct nf_lpm *lpm, const struct nf_routes *routes)
{
    for (uint32_t place = 0; place < NF_LPM_FIRST_BRANCH; place += NF_LPM_PLACES_PER_NEXT_HOP)
        write_node(lpm, values_offset(place), &(struct range){WORD_VALUES, place}, 1);
    lpm->node_bytes = values_offset(NF_LPM_FIRST_BRANCH);
    const size_t bounds[] = {0, routes->ipv4_count, routes->count};
    for (unsigned is_ipv6 = 0; is_ipv6 < 2; is_ipv6++) {
        struct tree table = {.lpm = lpm, .is_table = true, .is_ipv6 = is_ipv6};
        struct branch all = {routes->list + bounds[is_ipv6], routes->list + bounds[is_ipv6 + 1], 0};
        sweep(&table, &all, WORD_VALUES, NF_NO_ROUTE);
    }
}

size_t nf_lpm_plan(struct nf_lpm *lpm, const struct nf_routes *routes)
{
    *lpm = (struct nf_lpm){0};
    add_routes(lpm, routes);
    return FIRST_PLACES_BYTES + MARGIN_BYTES + lpm->node_bytes + MARGIN_BYTES;
}

void nf_lpm_build(struct nf_lpm *lpm, const struct nf_routes *routes, void *memory)
{
    lpm->first_places = memory;
    lpm->nodes = (uint8_t *)(lpm->first_places + 2) + MARGIN_BYTES;
    add_routes(lpm, routes);
}

/* The bytes of the values before the first that is not below the word. */
static inline size_t bytes_below(const uint8_t *values, const uint8_t *word)
{
#ifdef __AVX2__
    int32_t bytes;
    memcpy(&bytes, word, sizeof(bytes));
    const __m256i swapped = _mm256_shuffle_epi8(_mm256_set1_epi32(bytes), _mm256_set1_epi16(1));
    const __m256i below =
        _mm256_cmpgt_epi16(_mm256_xor_si256(swapped, _mm256_set1_epi16(INT16_MIN)),
                           _mm256_loadu_si256((const __m256i *)values));
    return (size_t)__builtin_ctz(~(uint32_t)_mm256_movemask_epi8(below));
#else
    size_t at = 0;
    for (uint16_t last;; at += sizeof(last)) {
        memcpy(&last, values + at, sizeof(last));
        if ((last ^ 0x8000) >= (word[0] << 8 | word[1]))
            return at;
    }
#endif
}

static inline uint32_t step(const uint8_t *nodes, uint32_t place, const uint8_t *address)
{
    const uint8_t *values = nodes + values_offset(place);
    const size_t below = bytes_below(values, address + (place & WORD_OFFSET));
    memcpy(&place, values - 2 * below - sizeof(place), sizeof(place));
    return place;
}

void nf_lpm_finish(const struct nf_lpm *lpm, const uint8_t *const addresses[], uint32_t places[],
                   size_t count)
{
    const uint8_t *nodes = lpm->nodes;
    for (uint32_t any = NF_LPM_FIRST_BRANCH; any >= NF_LPM_FIRST_BRANCH;) {
        for (size_t i = 0; lpm->node_bytes > CACHED_BYTES && i < count; i++) {
            /* From a usual node's places to the last byte that a step reads. */
            __builtin_prefetch(nodes + values_offset(places[i]) - 4 * sizeof(uint32_t));
            __builtin_prefetch(nodes + values_offset(places[i]) + FANOUT * sizeof(uint16_t) - 1);
        }
        any = 0;
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++) {
            places[i] = step(nodes, places[i], addresses[i]);
            any |= places[i];
        }
    }
}
