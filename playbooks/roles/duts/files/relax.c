/* Linked around DPDK's examples, whose source stays as it is. They demand checksum offloads and
 * RSS, which virtual ports lack; a port that has them is configured as they ask. */
#include <rte_ethdev.h>

int __real_rte_eth_dev_configure(uint16_t, uint16_t, uint16_t, const struct rte_eth_conf *);

int __wrap_rte_eth_dev_configure(uint16_t port, uint16_t rx_queues, uint16_t tx_queues,
                                 const struct rte_eth_conf *asked)
{
    struct rte_eth_conf conf = *asked;
    struct rte_eth_dev_info info;
    if (rte_eth_dev_info_get(port, &info) == 0) {
        conf.rxmode.offloads &= info.rx_offload_capa;
        if (info.flow_type_rss_offloads == 0)
            conf.rxmode.mq_mode = RTE_ETH_MQ_RX_NONE;
    }
    return __real_rte_eth_dev_configure(port, rx_queues, tx_queues, &conf);
}

int __real_rte_eth_rx_queue_setup(uint16_t, uint16_t, uint16_t, unsigned,
                                  const struct rte_eth_rxconf *, struct rte_mempool *);

/* A queue has its port's offloads anyway, and they ask for no others. */
int __wrap_rte_eth_rx_queue_setup(uint16_t port, uint16_t queue, uint16_t slots, unsigned socket,
                                  const struct rte_eth_rxconf *asked, struct rte_mempool *pool)
{
    struct rte_eth_rxconf conf = *asked;
    conf.offloads = 0;
    return __real_rte_eth_rx_queue_setup(port, queue, slots, socket, &conf, pool);
}
