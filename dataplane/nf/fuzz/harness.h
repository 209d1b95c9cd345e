/* What the fuzz targets share. */
#ifndef POLLBENCH_NF_FUZZ_HARNESS_H
#define POLLBENCH_NF_FUZZ_HARNESS_H

#include <rte_eal.h>
#include <stdlib.h>

#include "nf/function.h"

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition);              \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

static const struct nf_ports PORTS = {.count = 2};

static inline void start_dpdk(void)
{
    char *words[] = {"fuzz",           "--no-huge", "--no-pci", "--no-shconf",
                     "--no-telemetry", "-m",        "256",      "--log-level=error"};
    REQUIRE(rte_eal_init(RTE_DIM(words), words) >= 0);
}

#endif
