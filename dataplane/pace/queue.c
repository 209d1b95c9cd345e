#include "pace/queue.h"

#include <pthread.h>
#include <rte_devargs.h>
#include <rte_ethdev.h>
#include <rte_ring.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "common/drivers.h"

#define SMALLEST_FRAME_BITS ((RTE_ETHER_MIN_LEN + 20) * 8)
#define MEMIF_DEFAULT_LOG2_DEPTH 10
#define VIRTIO_USER_DEFAULT_DEPTH 256

static bool driven_by(const struct rte_eth_dev_info *info, const char *driver)
{
    return info->driver_name != NULL && strcmp(info->driver_name, driver) == 0;
}

/* `key` ends with "=". */
static uint32_t device_argument(const struct rte_eth_dev_info *info, const char *key,
                                uint32_t fallback)
{
    const struct rte_devargs *devargs = rte_dev_devargs(info->device);
    const char *text = devargs == NULL ? NULL : devargs->args;
    while (text != NULL) {
        if (strncmp(text, key, strlen(key)) == 0)
            return (uint32_t)strtoul(text + strlen(key), NULL, 0);
        text = strchr(text, ',');
        if (text != NULL)
            text++;
    }
    return fallback;
}

uint32_t pace_queue_depth(const struct pace_queue *queue)
{
    const struct pace_source *source = &queue->source;
    if (source->ring != NULL)
        return rte_ring_get_capacity(source->ring);
    if (queue->foreign)
        return source->depth;

    struct rte_eth_dev_info info;
    if (rte_eth_dev_info_get(source->port, &info) != 0)
        return RTE_ETH_DEV_FALLBACK_RX_RINGSIZE;
    /* These two size their rings by a device argument, whatever the program asked for. */
    if (driven_by(&info, "net_memif"))
        return 1U << device_argument(&info, "rsize=", MEMIF_DEFAULT_LOG2_DEPTH);
    if (driven_by(&info, "net_virtio_user")) {
        uint32_t size = device_argument(&info, "queue_size=", VIRTIO_USER_DEFAULT_DEPTH);
        return source->depth == 0 ? size : RTE_MIN(size, source->depth);
    }
    struct rte_eth_rxq_info queue_info;
    if (rte_eth_rx_queue_info_get(source->port, source->queue, &queue_info) == 0 &&
        queue_info.nb_desc != 0)
        return queue_info.nb_desc;
    return source->depth != 0 ? source->depth : RTE_ETH_DEV_FALLBACK_RX_RINGSIZE;
}

static uint32_t speed_mbps(uint16_t port)
{
    struct rte_eth_dev_info info;
    struct rte_eth_link link;
    /* memif claims 100 Gbit/s, which is no more than a label. */
    if (rte_eth_dev_info_get(port, &info) != 0 || driven_by(&info, "net_memif"))
        return RTE_ETH_SPEED_NUM_10G;
    if (rte_eth_link_get_nowait(port, &link) == 0 && link.link_speed != RTE_ETH_SPEED_NUM_NONE &&
        link.link_speed != RTE_ETH_SPEED_NUM_UNKNOWN)
        return link.link_speed;

    /* The link is not up yet, and may come up at the port's best speed. */
    static const uint32_t fast_mbps[] = {200000, 100000, 50000, 40000, 25000};
    for (size_t i = 0; i < RTE_DIM(fast_mbps); i++) {
        if (info.speed_capa & rte_eth_speed_bitflag(fast_mbps[i], RTE_ETH_LINK_FULL_DUPLEX))
            return fast_mbps[i];
    }
    return RTE_ETH_SPEED_NUM_10G;
}

double pace_queue_line_rate_pps(const struct pace_queue *queue)
{
    const struct pace_source *source = &queue->source;
    uint32_t mbps =
        source->ring != NULL || queue->foreign ? RTE_ETH_SPEED_NUM_10G : speed_mbps(source->port);
    return mbps * 1e6 / SMALLEST_FRAME_BITS;
}

/* ixgbe and igb read, change and write one mask for all of a port's queues. No spinlock, since the
 * threads may share a CPU. */
static int set_interrupt(const struct pace_source *source, bool on)
{
    static pthread_mutex_t locks[RTE_MAX_ETHPORTS] = {
        [0 ... RTE_MAX_ETHPORTS - 1] = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
    };
    pthread_mutex_lock(&locks[source->port]);
    int status = on ? rte_eth_dev_rx_intr_enable(source->port, source->queue)
                    : rte_eth_dev_rx_intr_disable(source->port, source->queue);
    pthread_mutex_unlock(&locks[source->port]);
    return status;
}

bool pace_queue_may_miss(const struct pace_queue *queue)
{
    return queue->source.ring == NULL && !queue->foreign &&
           !pb_driver_of(queue->source.port)->in_software;
}

int pace_queue_interrupt_fd(const struct pace_queue *queue)
{
    const struct pace_source *source = &queue->source;
    if (source->ring != NULL || queue->foreign)
        return queue->doorbell != NULL ? queue->doorbell->fd : -1;

    struct rte_eth_conf conf;
    if (rte_eth_dev_conf_get(source->port, &conf) != 0 || !conf.intr_conf.rxq)
        return -1;
    /* Some drivers accept intr_conf.rxq, and refuse only this. */
    if (set_interrupt(source, true) != 0)
        return -1;
    pace_queue_disarm(queue);
    return rte_eth_dev_rx_intr_ctl_q_get_fd(source->port, source->queue);
}

void pace_queue_arm(const struct pace_queue *queue)
{
    if (queue->doorbell == NULL) {
        set_interrupt(&queue->source, true);
        return;
    }
    atomic_store_explicit(&queue->doorbell->armed, true, memory_order_relaxed);
    /* Pairs with the fence in pace_doorbell_ring: either the next poll finds the packet, or the
     * producer finds the bell armed. */
    atomic_thread_fence(memory_order_seq_cst);
}

void pace_queue_disarm(const struct pace_queue *queue)
{
    if (queue->doorbell == NULL)
        set_interrupt(&queue->source, false);
    else
        atomic_store_explicit(&queue->doorbell->armed, false, memory_order_relaxed);
}

void pace_doorbell_ring(struct pace_doorbell *doorbell)
{
    atomic_thread_fence(memory_order_seq_cst);
    if (atomic_load_explicit(&doorbell->armed, memory_order_relaxed) &&
        atomic_exchange(&doorbell->armed, false))
        eventfd_write(doorbell->fd, 1);
}
