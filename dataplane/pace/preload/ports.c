/* Follows the program's ports, to ask for Rx interrupts and to add and remove the callbacks. */
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <stdlib.h>

#include "pace/preload/account.h"
#include "pace/preload/hooks.h"
#include "pace/preload/poller.h"
#include "pace/preload/vhost.h"

struct port {
    pace_configure_fn *configure;
    struct rte_eth_conf conf; /* as the program gave it */
    uint16_t rx_queues;
    uint16_t tx_queues;
    bool added_interrupts;
    struct pace_queue queues[RTE_MAX_QUEUES_PER_PORT];
    const struct rte_eth_rxtx_callback *callbacks[RTE_MAX_QUEUES_PER_PORT];
};

static struct port ports[RTE_MAX_ETHPORTS];

static int configure_as_given(uint16_t id)
{
    struct port *port = &ports[id];
    port->added_interrupts = false;
    return port->configure(id, port->rx_queues, port->tx_queues, &port->conf);
}

static int configure(pace_configure_fn *next, uint16_t id, uint16_t rx_queues, uint16_t tx_queues,
                     const struct rte_eth_conf *conf)
{
    if (id >= RTE_MAX_ETHPORTS || conf == NULL || conf->intr_conf.rxq ||
        !pace_asks_for_interrupts(pace_pollers_plan()->traits.interrupts, id))
        return next(id, rx_queues, tx_queues, conf);

    struct port *port = &ports[id];
    port->configure = next;
    port->conf = *conf;
    port->rx_queues = rx_queues;
    port->tx_queues = tx_queues;
    struct rte_eth_conf with_interrupts = *conf;
    with_interrupts.intr_conf.rxq = 1;
    port->added_interrupts = next(id, rx_queues, tx_queues, &with_interrupts) == 0;
    return port->added_interrupts ? 0 : configure_as_given(id);
}

static void rx_queue_set_up(uint16_t id, uint16_t queue, uint16_t descriptors)
{
    ports[id].queues[queue].source.depth = descriptors;
}

static void add_callbacks(uint16_t id, uint16_t rx_queues)
{
    struct port *port = &ports[id];
    for (uint16_t i = 0; i < rx_queues; i++) {
        port->queues[i].source.port = id;
        port->queues[i].source.queue = i;
    }
    pace_pollers_check(port->queues, rx_queues);
    for (uint16_t i = 0; i < rx_queues; i++) {
        port->callbacks[i] =
            rte_eth_add_rx_callback(id, i, pace_poller_after_poll, &port->queues[i]);
        if (port->callbacks[i] == NULL)
            fprintf(stderr, "pace: cannot watch queue %u of port %u: %s\n", i, id,
                    rte_strerror(rte_errno));
    }
}

static int start(pace_port_fn *next, uint16_t id)
{
    int status = next(id);
    if (id >= RTE_MAX_ETHPORTS)
        return status;
    /* Some drivers find out only now that they have no interrupts to give. */
    if (status != 0 && ports[id].added_interrupts && configure_as_given(id) == 0)
        status = next(id);
    struct rte_eth_dev_info info;
    if (status == 0 && ports[id].callbacks[0] == NULL && rte_eth_dev_info_get(id, &info) == 0)
        add_callbacks(id, info.nb_rx_queues);
    return status;
}

static int stop(pace_port_fn *next, uint16_t id)
{
    pace_pollers_forget_queues();
    for (uint16_t i = 0; id < RTE_MAX_ETHPORTS && i < RTE_MAX_QUEUES_PER_PORT; i++) {
        /* ethdev leaves the few bytes of a callback allocated, as a thread may be inside it. */
        if (ports[id].callbacks[i] != NULL)
            rte_eth_remove_rx_callback(id, i, ports[id].callbacks[i]);
        ports[id].callbacks[i] = NULL;
    }
    return next(id);
}

static void load(void (*on_pacing)(void))
{
    pace_pollers_load(true);
    pace_pollers_start();
    on_pacing();
}

PACE_API const struct pace_hooks pace_preload_hooks = {
    .load = load,
    .finish = pace_account_finish,
    .configure = configure,
    .rx_queue_set_up = rx_queue_set_up,
    .start = start,
    .stop = stop,
    .dequeue = pace_vhost_dequeue,
};
