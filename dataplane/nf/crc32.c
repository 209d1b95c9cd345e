#include "nf/crc32.h"

#include <rte_net_crc.h>
#include <rte_version.h>

/* DPDK falls back from this to the best that the CPU has. */
#ifdef RTE_ARCH_ARM64
#define FASTEST RTE_NET_CRC_NEON
#else
#define FASTEST RTE_NET_CRC_AVX512
#endif

struct nf_crc32 {
    struct rte_net_crc *context;
};

#if RTE_VERSION >= RTE_VERSION_NUM(25, 3, 0, 0)

static void free_context(void *context)
{
    rte_net_crc_free(context);
}

const struct nf_crc32 *nf_crc32_create(const struct nf_setup *setup)
{
    struct nf_crc32 *crc = nf_allocate(setup, sizeof(*crc));
    if (crc == NULL)
        return NULL;
    crc->context = rte_net_crc_set_alg(FASTEST, RTE_NET_CRC32_ETH);
    if (crc->context == NULL) {
        pb_error_set(setup->error, PB_ERROR_LAB, "raise -m", "DPDK has no memory for a CRC");
        return NULL;
    }
    return nf_defer(setup, free_context, crc->context) < 0 ? NULL : crc;
}

uint32_t nf_crc32(const struct nf_crc32 *crc, const void *data, uint32_t bytes)
{
    return rte_net_crc_calc(crc->context, data, bytes);
}

#else

const struct nf_crc32 *nf_crc32_create(const struct nf_setup *setup)
{
    rte_net_crc_set_alg(FASTEST);
    return nf_allocate(setup, sizeof(struct nf_crc32));
}

uint32_t nf_crc32(const struct nf_crc32 *crc __rte_unused, const void *data, uint32_t bytes)
{
    return rte_net_crc_calc(data, bytes, RTE_NET_CRC32_ETH);
}

#endif
