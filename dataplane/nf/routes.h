/* Routes from a file or generated. It needs no DPDK, since the XDP router uses it too. */
#ifndef POLLBENCH_NF_ROUTES_H
#define POLLBENCH_NF_ROUTES_H

#include <stddef.h>

#include "common/declaration.h"
#include "nf/address.h"

#define NF_MAX_NEXT_HOPS 1024
/* No next hop has this number. */
#define NF_NO_ROUTE 0
/* In place of a port: the one paired with the port on which the packet came in. */
#define NF_PAIRED_PORT UINT16_MAX

extern const char nf_routes_declaration[];

struct nf_route {
    nf_address address;
    uint32_t line;
    uint16_t next_hop;
    uint8_t length;
    bool is_ipv6;
    bool is_alternative; /* it counts only if no earlier line has its prefix */
};

struct nf_next_hop {
    uint16_t port;
    bool has_mac; /* if not, the port's peer is meant */
    uint8_t mac[6];
    nf_address gateway; /* only tells next hops apart */
};

struct nf_routes {
    /* Sorted by IP version, address and length; of two for one prefix the later counts.
     * free() it. */
    struct nf_route *list;
    size_t count;
    size_t ipv4_count;
    unsigned last_next_hop;
    struct nf_next_hop next_hops[NF_MAX_NEXT_HOPS + 1];
};

/* Ports pair up as 0-1, 2-3 and so on. One without a partner sends back out of itself. */
static inline uint16_t nf_paired_port(uint16_t port, unsigned port_count)
{
    return (port ^ 1U) < port_count ? port ^ 1U : port;
}

static inline uint16_t nf_next_hop_port(const struct nf_next_hop *next_hop, uint16_t rx_port,
                                        unsigned port_count)
{
    return next_hop->port == NF_PAIRED_PORT ? nf_paired_port(rx_port, port_count) : next_hop->port;
}

/* Reads --routes or --routes-file. */
int nf_routes_load(struct nf_routes *routes, struct pb_options *options, unsigned port_count,
                   struct pb_error *error);

#endif
