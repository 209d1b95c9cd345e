/* IPv4 and IPv6 addresses as one kind of number, so that tables need no code per family. */
#ifndef POLLBENCH_NF_ADDRESS_H
#define POLLBENCH_NF_ADDRESS_H

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define NF_ADDRESS_BITS 128

/* The first bit on the wire is the top one: an IPv4 address fills the top 32 bits. */
typedef unsigned __int128 nf_address;

struct nf_prefix {
    nf_address address;
    uint8_t length;
    bool is_ipv6;
};

static inline nf_address nf_address_from_ipv4(uint32_t host_order)
{
    return (nf_address)host_order << 96;
}

/* From 16 bytes in network order, of which IPv4 uses the first four. */
static inline nf_address nf_address_load(const void *bytes)
{
    uint64_t halves[2];
    memcpy(halves, bytes, sizeof(halves));
    return (nf_address)be64toh(halves[0]) << 64 | be64toh(halves[1]);
}

static inline void nf_address_store(nf_address address, void *bytes)
{
    const uint64_t halves[2] = {htobe64((uint64_t)(address >> 64)), htobe64((uint64_t)address)};
    memcpy(bytes, halves, sizeof(halves));
}

static inline nf_address nf_prefix_mask(unsigned length)
{
    return length == 0 ? 0 : ~(nf_address)0 << (NF_ADDRESS_BITS - length);
}

#endif
