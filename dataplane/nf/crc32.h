/* Ethernet's CRC-32 from rte_net_crc, whose interface changed in DPDK 25.03. */
#ifndef POLLBENCH_NF_CRC32_H
#define POLLBENCH_NF_CRC32_H

#include "nf/function.h"

struct nf_crc32;

const struct nf_crc32 *nf_crc32_create(const struct nf_setup *setup);
uint32_t nf_crc32(const struct nf_crc32 *crc, const void *data, uint32_t bytes);

#endif
