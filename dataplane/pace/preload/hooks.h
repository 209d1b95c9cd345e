/* What libpace-preload.so calls in libpace.so, once it knows that the program's DPDK is the one
 * that libpace.so was built for. Each hook makes the program's own call through `next`. */
#ifndef PACE_PRELOAD_HOOKS_H
#define PACE_PRELOAD_HOOKS_H

#include <stdint.h>

struct rte_eth_conf;

typedef int pace_configure_fn(uint16_t port, uint16_t rx_queues, uint16_t tx_queues,
                              const struct rte_eth_conf *conf);
typedef int pace_port_fn(uint16_t port);

struct pace_hooks {
    void (*eal_started)(void);
    int (*configure)(pace_configure_fn *next, uint16_t port, uint16_t rx_queues, uint16_t tx_queues,
                     const struct rte_eth_conf *conf);
    void (*rx_queue_set_up)(uint16_t port, uint16_t queue, uint16_t descriptors);
    int (*start)(pace_port_fn *next, uint16_t port);
    int (*stop)(pace_port_fn *next, uint16_t port);
};

#endif
