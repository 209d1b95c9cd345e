#include "common/pool.h"

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_mbuf.h>
#include <stdio.h>

#include "common/eal.h"

static void touch_chunk(struct rte_mempool *pool, void *unused, struct rte_mempool_memhdr *chunk,
                        unsigned index)
{
    (void)pool, (void)unused, (void)index;
    pb_touch(chunk->addr, chunk->len);
}

/* DPDK keeps a buffer from straddling pages. With 4 KB pages that leaves one buffer per page: twice
 * the memory, and every header in the same few cache sets. Where devices use virtual addresses,
 * straddling is harmless. */
static bool can_pack(void)
{
    return !rte_eal_has_hugepages() && rte_eal_iova_mode() == RTE_IOVA_VA;
}

static int populate_packed(struct rte_mempool *pool)
{
    size_t object_bytes = (size_t)pool->header_size + pool->elt_size + pool->trailer_size;
    size_t bytes = object_bytes * pool->size + RTE_MEMPOOL_ALIGN;
    const struct rte_memzone *zone =
        rte_memzone_reserve_aligned(pool->name, bytes, pool->socket_id, 0, RTE_PGSIZE_4K);
    if (zone == NULL)
        return -rte_errno;
    pb_touch(zone->addr, bytes);
    return rte_mempool_populate_iova(pool, zone->addr, (uintptr_t)zone->addr, bytes, NULL, NULL);
}

static struct rte_mempool *refuse_memory(const struct pb_pool_config *config, int code,
                                         struct pb_error *error)
{
    pb_fail_lab(error, "give DPDK more memory (-m, or hugepages on that node), or use fewer mbufs",
                "cannot make a pool of %u mbufs on NUMA node %d: %s", config->mbufs, config->socket,
                rte_strerror(code));
    return NULL;
}

struct rte_mempool *pb_pool_create(const struct pb_pool_config *config, struct pb_error *error)
{
    static unsigned pools_made;
    char name[RTE_MEMPOOL_NAMESIZE];
    snprintf(name, sizeof(name), "packets%u", pools_made++);

    bool stack = config->kind == PB_POOL_STACK;
    unsigned cache_mbufs = stack ? 0 : RTE_MIN((unsigned)PB_POOL_CACHE_MBUFS, config->mbufs / 2);
    /* Some NICs round their receive buffers down to whole kilobytes; virtio adds a header. */
    unsigned frame_bytes = RTE_ALIGN_CEIL(config->max_frame_bytes + 32U, 1024U);
    struct rte_pktmbuf_pool_private layout = {
        .mbuf_data_room_size =
            RTE_PKTMBUF_HEADROOM + RTE_MAX(frame_bytes, (unsigned)RTE_MBUF_DEFAULT_DATAROOM),
    };
    struct rte_mempool *pool = rte_mempool_create_empty(
        name, config->mbufs, sizeof(struct rte_mbuf) + layout.mbuf_data_room_size, cache_mbufs,
        sizeof(layout), config->socket, can_pack() ? RTE_MEMPOOL_F_NO_IOVA_CONTIG : 0);
    if (pool == NULL)
        return refuse_memory(config, rte_errno, error);

    if (rte_mempool_set_ops_byname(pool, stack ? "stack" : "ring_mp_mc", NULL) < 0) {
        pb_fail_lab(error, "install DPDK's mempool drivers (Debian: librte-meta-mempool)",
                    "DPDK has no %s mempool driver", stack ? "stack" : "ring");
        rte_mempool_free(pool);
        return NULL;
    }
    rte_pktmbuf_pool_init(pool, &layout);
    int added = can_pack() ? populate_packed(pool) : rte_mempool_populate_default(pool);
    if (added != (int)config->mbufs) {
        rte_mempool_free(pool);
        return refuse_memory(config, added < 0 ? -added : ENOMEM, error);
    }
    rte_mempool_obj_iter(pool, rte_pktmbuf_init, NULL);
    rte_mempool_mem_iter(pool, touch_chunk, NULL);
    return pool;
}
