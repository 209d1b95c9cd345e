/* What libpace-preload.so calls, once it knows that the program's DPDK is the one that pace was
 * built for. A hook with `next` makes the program's own call through it. libpace-static.so has only
 * the first two. */
#ifndef PACE_PRELOAD_HOOKS_H
#define PACE_PRELOAD_HOOKS_H

#include <stdint.h>

struct rte_eth_conf;

typedef int pace_configure_fn(uint16_t port, uint16_t rx_queues, uint16_t tx_queues,
                              const struct rte_eth_conf *conf);
typedef int pace_port_fn(uint16_t port);
typedef uint16_t pace_dequeue_fn(int device, uint16_t queue, void *pool, void *packets,
                                 uint16_t asked);

struct pace_hooks {
    /* Calls `on_pacing` when it is time to catch the signals that would end the program. */
    void (*load)(void (*on_pacing)(void));
    void (*finish)(void);
    int (*configure)(pace_configure_fn *next, uint16_t port, uint16_t rx_queues, uint16_t tx_queues,
                     const struct rte_eth_conf *conf);
    void (*rx_queue_set_up)(uint16_t port, uint16_t queue, uint16_t descriptors);
    int (*start)(pace_port_fn *next, uint16_t port);
    int (*stop)(pace_port_fn *next, uint16_t port);
    uint16_t (*dequeue)(pace_dequeue_fn *next, int device, uint16_t queue, void *pool,
                        void *packets, uint16_t asked);
};

#endif
