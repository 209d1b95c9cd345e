/* Packet buffer pools. */
#ifndef POLLBENCH_COMMON_POOL_H
#define POLLBENCH_COMMON_POOL_H

#include <rte_mempool.h>

#include "common/error.h"

enum pb_pool_kind {
    PB_POOL_RING,  /* first in, first out, behind a cache per lcore */
    PB_POOL_STACK, /* last in, first out, with no cache */
};

#define PB_POOL_CACHE_MBUFS 256

struct pb_pool_config {
    enum pb_pool_kind kind;
    unsigned mbufs;           /* a ring pool's caches hold up to 1.5 * PB_POOL_CACHE_MBUFS each */
    unsigned max_frame_bytes; /* with the FCS; 0 for the usual 2 KB buffer, which is the least */
    int socket;               /* see pb_port_socket */
};

/* A pool with all its memory touched, or NULL. */
struct rte_mempool *pb_pool_create(const struct pb_pool_config *config, struct pb_error *error);

#endif
