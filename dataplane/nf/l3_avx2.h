/* l3's common case, IPv4 without options, eight packets at a time. */
#ifndef POLLBENCH_NF_L3_AVX2_H
#define POLLBENCH_NF_L3_AVX2_H

#include "nf/lpm.h"
#include "nf/packet.h"

/* Up to 28 routes cut the IPv4 addresses into so few ranges that registers can search them, for
 * eight packets at once. That spares a burst the cache misses of the table. */
#define NF_FEW_RANGES 64
#define NF_FIRST_RANGE (NF_MAX_NEXT_HOPS + 1) /* they count as further next hops */

struct nf_few_ranges {
    /* Range 8g + i ends at ends[i][g], less 2^31; the last of each group also at group_ends[g]. */
    _Alignas(32) int32_t ends[NF_EIGHT][NF_EIGHT];
    int32_t group_ends[NF_EIGHT];
};

#ifdef __AVX2__
#include <immintrin.h>

/* One 32-bit word from each of eight packets, as it is in memory. */
typedef uint32_t nf_words __attribute__((vector_size(32)));
/* Also what comparing them gives: -1 for true. */
typedef int32_t nf_ints __attribute__((vector_size(32)));

struct nf_eight_headers {
    nf_words ether_type; /* in the upper half */
    nf_words version_length;
    nf_words id_fragment;
    nf_words ttl_checksum;
    nf_words source;
    nf_words destination;
};

static inline __m256i nf_load_pair(uint8_t *const frames[], unsigned i, unsigned offset)
{
    return _mm256_loadu2_m128i((const __m128i *)(frames[i + 4] + offset),
                               (const __m128i *)(frames[i] + offset));
}

/* Four consecutive words of each frame, turned so that each vector holds one of them. */
static inline void nf_load_columns(uint8_t *const frames[], unsigned offset, nf_words columns[4])
{
    const __m256i a = nf_load_pair(frames, 0, offset), b = nf_load_pair(frames, 1, offset);
    const __m256i c = nf_load_pair(frames, 2, offset), d = nf_load_pair(frames, 3, offset);
    const __m256i ab_low = _mm256_unpacklo_epi32(a, b), ab_high = _mm256_unpackhi_epi32(a, b);
    const __m256i cd_low = _mm256_unpacklo_epi32(c, d), cd_high = _mm256_unpackhi_epi32(c, d);
    columns[0] = (nf_words)_mm256_unpacklo_epi64(ab_low, cd_low);
    columns[1] = (nf_words)_mm256_unpackhi_epi64(ab_low, cd_low);
    columns[2] = (nf_words)_mm256_unpacklo_epi64(ab_high, cd_high);
    columns[3] = (nf_words)_mm256_unpackhi_epi64(ab_high, cd_high);
}

static inline struct nf_eight_headers nf_load_headers(uint8_t *const frames[])
{
    nf_words front[4], back[4];
    nf_load_columns(frames, NF_IP - 4, front);
    nf_load_columns(frames, NF_IPV4_SOURCE, back);
    return (struct nf_eight_headers){front[0], front[1], front[2], front[3], back[0], back[1]};
}

static inline nf_words nf_swap_bytes(nf_words words)
{
    const __m128i order = _mm_set_epi8(12, 13, 14, 15, 8, 9, 10, 11, 4, 5, 6, 7, 0, 1, 2, 3);
    return (nf_words)_mm256_shuffle_epi8((__m256i)words, _mm256_broadcastsi128_si256(order));
}

static inline nf_words nf_add_halves(nf_words words)
{
    return (words & 0xffff) + (words >> 16);
}

/* The same less 0x10000, in fewer instructions. */
static inline nf_words nf_add_signed_halves(nf_words words)
{
    return (nf_words)_mm256_madd_epi16((__m256i)(words ^ 0x80008000), _mm256_set1_epi16(1));
}

/* Which of them nf_check_routable() would pass as IPv4 without options. */
static inline nf_ints nf_are_plain_ipv4(const struct nf_eight_headers *headers,
                                        nf_words frame_bytes)
{
    const nf_words ip_bytes = nf_swap_bytes(headers->version_length) & 0xffff;
    const nf_words sum =
        nf_add_signed_halves(headers->version_length) + nf_add_signed_halves(headers->id_fragment) +
        nf_add_signed_halves(headers->ttl_checksum) + nf_add_signed_halves(headers->source) +
        nf_add_signed_halves(headers->destination) + 5 * 0x10000;
    /* The bounds are compared as signed numbers, for which AVX2 has an instruction. */
    const nf_ints ip_end = (nf_ints)ip_bytes + NF_IP;
    return (headers->ether_type >> 16 == RTE_BE16(RTE_ETHER_TYPE_IPV4)) &
           ((headers->version_length & 0xff) == RTE_IPV4_VHL_DEF) & (ip_end >= NF_IPV4_END) &
           (ip_end <= (nf_ints)frame_bytes) & ((nf_ints)(headers->ttl_checksum & 0xff) > 1) &
           (nf_add_halves(sum) == 0xffff);
}

/* As nf_decrement_ipv4_ttl(). */
static inline nf_words nf_decrement_ttls(nf_words ttl_checksum)
{
    const nf_words checksum = (ttl_checksum >> 16) + RTE_BE16(0x0100);
    return (checksum - (nf_words)(checksum >= 0xffff)) << 16 | ((ttl_checksum & 0xffff) - 1);
}

static inline nf_ints nf_pick(const int32_t eight[NF_EIGHT], nf_ints indices)
{
    return (nf_ints)_mm256_permutevar8x32_epi32(_mm256_load_si256((const __m256i *)eight),
                                                (__m256i)indices);
}

static __rte_always_inline nf_words nf_find_ranges(const struct nf_few_ranges *few,
                                                   nf_words destinations)
{
    const nf_ints addresses = (nf_ints)(nf_swap_bytes(destinations) ^ 0x80000000);
    nf_ints group = {0}, range = {0};
#pragma GCC unroll 8
    for (unsigned i = 0; i + 1 < NF_EIGHT; i++)
        group -= addresses > few->group_ends[i];
#pragma GCC unroll 8
    for (unsigned i = 0; i + 1 < NF_EIGHT; i++)
        range -= addresses > nf_pick(few->ends[i], group);
    return (nf_words)(group * NF_EIGHT + range);
}

/* Gives each destination, in network order, the place of its range. */
static inline void nf_place_among_few(const struct nf_few_ranges *few, uint32_t eight[NF_EIGHT])
{
    nf_words words;
    memcpy(&words, eight, sizeof(words));
    words = (nf_find_ranges(few, words) + NF_FIRST_RANGE) * NF_LPM_PLACES_PER_NEXT_HOP;
    memcpy(eight, &words, sizeof(words));
}

/* If all eight are plain IPv4 that may be routed, lowers their TTLs, gives their destinations and
 * returns true. It may read beyond a short frame, but not beyond its buffer. */
static __rte_always_inline bool nf_admit_eight_ipv4(struct rte_mbuf *const packets[],
                                                    uint8_t *frames[], uint32_t destinations[])
{
    uint8_t *loaded[NF_EIGHT];
    nf_words frame_bytes = {0};
#pragma GCC unroll 8
    for (unsigned i = 0; i < NF_EIGHT; i++) {
        frames[i] = loaded[i] = nf_frame(packets[i]);
        frame_bytes[i] = packets[i]->data_len;
    }
    const struct nf_eight_headers headers = nf_load_headers(loaded);
    if (_mm256_movemask_epi8((__m256i)nf_are_plain_ipv4(&headers, frame_bytes)) != -1)
        return false;
    memcpy(destinations, &headers.destination, sizeof(headers.destination));
    const nf_words ttl_checksums = nf_decrement_ttls(headers.ttl_checksum);
#pragma GCC unroll 8
    for (unsigned i = 0; i < NF_EIGHT; i++)
        memcpy(loaded[i] + NF_IPV4_TTL, &(uint32_t){ttl_checksums[i]}, sizeof(uint32_t));
    return true;
}

#else
#define nf_admit_eight_ipv4(packets, frames, destinations) false
#define nf_place_among_few(few, eight) (void)0
#endif

#endif
