#include "common/port.h"

#include <rte_devargs.h>
#include <rte_errno.h>
#include <rte_kvargs.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/eal.h"
#include "common/random.h"
#include "common/vhost_wake.h"

#define FREED_AT_ONCE 64
#define FRAME_OVERHEAD_BYTES (RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN)
#define LINK_POLL_US 500

/* The longest key of any driver. */
#define RSS_KEY_BYTES 64
/* Drivers' own keys are random, or give some queues none of the 256 default flows. The key from
 * this seed gives each of 2 to 16 queues between 0.75 and 1.25 times its share of them. */
#define RSS_KEY_SEED 1057

static bool is_memif(const struct pb_port *port)
{
    return strcmp(port->driver, "net_memif") == 0;
}

int pb_port_socket(uint16_t id)
{
    int socket = rte_eth_dev_socket_id(id);
    return socket >= 0 ? socket : (int)rte_socket_id();
}

unsigned pb_port_held_mbufs(uint16_t id, uint16_t ring_size)
{
    struct rte_eth_dev_info info;
    if (rte_eth_dev_info_get(id, &info) < 0)
        return ring_size;
    if (strcmp(info.driver_name, "net_af_xdp") == 0)
        return 4096; /* its fill and Tx rings have a fixed size, and it refills ahead */
    return pb_driver_of(id)->copies ? 0 : ring_size;
}

static unsigned device_argument(const struct rte_eth_dev_info *info, const char *key,
                                unsigned fallback)
{
    const struct rte_devargs *devargs = rte_dev_devargs(info->device);
    struct rte_kvargs *pairs = devargs == NULL ? NULL : rte_kvargs_parse(devargs->args, NULL);
    const char *text = rte_kvargs_get(pairs, key);
    unsigned value = text == NULL ? fallback : (unsigned)strtoul(text, NULL, 0);
    rte_kvargs_free(pairs);
    return value;
}

/* Two virtual drivers size their rings from the device's arguments, whatever set-up asks for. */
static int size_rings(struct pb_port *port, const struct rte_eth_dev_info *info,
                      const struct pb_port_config *config)
{
    uint16_t wanted = config->ring_size;
    if (is_memif(port))
        wanted = 1U << device_argument(info, "rsize", 10);
    else if (strcmp(port->driver, "net_virtio_user") == 0)
        wanted = RTE_MIN((unsigned)wanted, device_argument(info, "queue_size", 256));
    port->rx_ring_size = wanted;
    port->tx_ring_size = config->tx_ring_size != 0 ? config->tx_ring_size : wanted;
    return rte_eth_dev_adjust_nb_rx_tx_desc(port->id, &port->rx_ring_size, &port->tx_ring_size);
}

static int check_limits(const struct pb_port *port, const struct rte_eth_dev_info *info,
                        const struct pb_port_config *config, struct pb_error *error)
{
    if (config->rx_queues > info->max_rx_queues || config->tx_queues > info->max_tx_queues)
        return pb_fail_input(error, "use fewer queues, or give a virtual device more",
                             "port %u (%s) has %u Rx and %u Tx queues, not %u and %u", port->id,
                             port->driver, info->max_rx_queues, info->max_tx_queues,
                             config->rx_queues, config->tx_queues);
    if (config->max_frame_bytes > info->max_rx_pktlen && !port->habits->any_length)
        return pb_fail_input(error, "use smaller frames",
                             "port %u (%s) takes frames up to %u bytes, not %u", port->id,
                             port->driver, info->max_rx_pktlen, config->max_frame_bytes);
    return 0;
}

static int configure(const struct pb_port *port, const struct rte_eth_dev_info *info,
                     const struct pb_port_config *config, bool own_key)
{
    static uint8_t key[RSS_KEY_BYTES];
    for (size_t i = 0; i < sizeof(key); i++)
        key[i] = (uint8_t)pb_random_at(RSS_KEY_SEED, i);
    struct rte_eth_conf conf = {
        .rxmode.offloads = config->rx_offloads & info->rx_offload_capa,
        .txmode.offloads = port->tx_offloads,
        .intr_conf.rxq = port->rx_interrupts,
    };
    if (config->max_frame_bytes > RTE_ETHER_MAX_LEN && !port->habits->any_length)
        conf.rxmode.mtu = config->max_frame_bytes - FRAME_OVERHEAD_BYTES;
    uint64_t hashes =
        info->flow_type_rss_offloads & (RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP | RTE_ETH_RSS_TCP);
    if (config->rx_queues > 1 && hashes != 0) {
        conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
        conf.rx_adv_conf.rss_conf.rss_hf = hashes;
        if (own_key && info->hash_key_size > 0 && info->hash_key_size <= sizeof(key)) {
            conf.rx_adv_conf.rss_conf.rss_key = key;
            conf.rx_adv_conf.rss_conf.rss_key_len = info->hash_key_size;
        }
    }
    return rte_eth_dev_configure(port->id, config->rx_queues, config->tx_queues, &conf);
}

/* To free a ring of 16,384 buffers at once stalls the thread for 200 us or more, which would show
 * in every tail as the policy's. */
static int set_up_tx(const struct pb_port *port, const struct rte_eth_dev_info *info,
                     uint16_t queue, unsigned socket)
{
    struct rte_eth_txconf conf = info->default_txconf;
    if (pb_driver_of(port->id)->frees_at_once && port->tx_ring_size > 2 * FREED_AT_ONCE) {
        conf.tx_free_thresh = port->tx_ring_size - FREED_AT_ONCE;
        /* It refuses if the device's ring is smaller than was asked for. */
        if (rte_eth_tx_queue_setup(port->id, queue, port->tx_ring_size, socket, &conf) == 0)
            return 0;
    }
    return rte_eth_tx_queue_setup(port->id, queue, port->tx_ring_size, socket, NULL);
}

/* Returns the step that failed, with its negative errno in *code, or NULL. */
static const char *bring_up(struct pb_port *port, const struct rte_eth_dev_info *info,
                            const struct pb_port_config *config, bool own_key, int *code)
{
    *code = configure(port, info, config, own_key);
    if (*code == 0)
        *code = size_rings(port, info, config);
    if (*code < 0)
        return "be configured";
    unsigned socket = (unsigned)pb_port_socket(port->id);
    for (uint16_t queue = 0; queue < config->rx_queues; queue++) {
        struct rte_mempool *pool = config->queue_pools ? config->queue_pools[queue] : config->pool;
        *code = rte_eth_rx_queue_setup(port->id, queue, port->rx_ring_size, socket, NULL, pool);
        if (*code < 0)
            return "set up an Rx queue (is the pool large enough?)";
    }
    for (uint16_t queue = 0; queue < config->tx_queues; queue++) {
        *code = set_up_tx(port, info, queue, socket);
        if (*code < 0)
            return "set up a Tx queue";
    }
    *code = rte_eth_dev_start(port->id);
    return *code < 0 ? "start (is its peer listening?)" : NULL;
}

static unsigned free_mbufs(const struct pb_port_config *config)
{
    return rte_mempool_avail_count(config->queue_pools ? config->queue_pools[0] : config->pool);
}

/* A DUT that may pause its sender never loses a frame, and its delay shows as the generator's. */
static void turn_pause_off(struct pb_port *port)
{
    port->has_pause = rte_eth_dev_flow_ctrl_get(port->id, &port->pause_found) == 0;
    struct rte_eth_fc_conf off = port->pause_found;
    off.mode = RTE_ETH_FC_NONE;
    /* Even if they seem off: igb tells what was negotiated, which is nothing until the link is up.
     */
    if (port->has_pause)
        rte_eth_dev_flow_ctrl_set(port->id, &off);
}

int pb_port_start(struct pb_port *port, uint16_t id, const struct pb_port_config *config,
                  struct pb_error *error)
{
    struct rte_eth_dev_info info;
    if (rte_eth_dev_info_get(id, &info) < 0)
        return pb_fail_lab(error, "check the -a and --vdev arguments", "there is no port %u", id);
    *port = (struct pb_port){
        .id = id,
        .driver = info.driver_name,
        .rx_interrupts = config->rx_interrupts,
        .tx_offloads = config->tx_offloads & info.tx_offload_capa,
        .habits = pb_driver_of(id),
    };
    if (check_limits(port, &info, config, error) < 0)
        return -1;

    int code = 0;
    unsigned free_before = free_mbufs(config);
    const char *failed_step = NULL;
    /* Some ports take no RSS key, and some have no interrupts; they say so only by failing. */
    for (unsigned without = 0; without == 0 || (without < 4 && failed_step != NULL); without++) {
        bool own_key = !(without & 1);
        port->rx_interrupts = config->rx_interrupts && !(without & 2);
        if ((own_key || config->rx_queues > 1) && (without < 2 || config->rx_interrupts))
            failed_step = bring_up(port, &info, config, own_key, &code);
    }
    if (failed_step != NULL)
        return pb_fail_lab(error, "see the driver's message in the log",
                           "port %u (%s) could not %s: %s", id, port->driver, failed_step,
                           rte_strerror(-code));
    if (strcmp(port->driver, "net_vhost") == 0)
        pb_vhost_wake();
    /* It has filled its rings by now. */
    unsigned filled =
        (free_before - free_mbufs(config)) / (config->queue_pools ? 1 : config->rx_queues);
    if (port->habits->hides_ring_size && filled > 0 && filled < port->rx_ring_size)
        port->rx_ring_size = (uint16_t)rte_align32pow2(filled);
    turn_pause_off(port);
    /* Virtual ports that refuse this have no address filter to turn off. */
    rte_eth_promiscuous_enable(id);
    rte_eth_macaddr_get(id, &port->mac);
    return 0;
}

/* A memif client offers its buffers on its first poll; until then the peer's frames are refused. */
static void offer_buffers(const struct pb_port *port)
{
    struct rte_eth_dev_info info;
    struct rte_mbuf *none[1];
    if (rte_eth_dev_info_get(port->id, &info) < 0)
        return;
    for (uint16_t queue = 0; queue < info.nb_rx_queues; queue++)
        rte_eth_rx_burst(port->id, queue, none, 0);
}

int pb_port_wait_link(const struct pb_port *port, unsigned timeout_ms, struct pb_error *error)
{
    uint64_t deadline_ns = pb_now_ns() + timeout_ms * (PB_NS_PER_S / 1000);
    struct rte_eth_link link = {0};
    while (rte_eth_link_get_nowait(port->id, &link) < 0 || link.link_status != RTE_ETH_LINK_UP) {
        if (pb_now_ns() > deadline_ns)
            return pb_fail_lab(error, "check the cable, or that the peer is running",
                               "port %u (%s) has no link after %u ms", port->id, port->driver,
                               timeout_ms);
        usleep(LINK_POLL_US);
    }
    pb_touch_shared();
    if (is_memif(port))
        offer_buffers(port);
    return 0;
}

uint64_t pb_port_speed_bps(const struct pb_port *port)
{
    struct rte_eth_link link = {0};
    if (port->habits->no_wire || rte_eth_link_get_nowait(port->id, &link) < 0 ||
        link.link_speed == RTE_ETH_SPEED_NUM_UNKNOWN)
        return 0;
    return (uint64_t)link.link_speed * 1000000;
}

json_t *pb_port_to_json(const struct pb_port *port)
{
    char mac[RTE_ETHER_ADDR_FMT_SIZE];
    rte_ether_format_addr(mac, sizeof(mac), &port->mac);
    json_int_t speed_bps = (json_int_t)pb_port_speed_bps(port);
    struct rte_eth_fc_conf pause;
    bool pause_known = rte_eth_dev_flow_ctrl_get(port->id, &pause) == 0;
    return json_pack("{ss ss so so si si}", "mac", mac, "driver", port->driver, "speed_bps",
                     speed_bps > 0 ? json_integer(speed_bps) : json_null(), "pause_frames",
                     pause_known ? json_boolean(pause.mode != RTE_ETH_FC_NONE) : json_null(),
                     "rx_ring_size", port->rx_ring_size, "tx_ring_size", port->tx_ring_size);
}

void pb_port_close(const struct pb_port *port)
{
    struct rte_eth_fc_conf found = port->pause_found;
    if (port->has_pause && found.mode != RTE_ETH_FC_NONE)
        rte_eth_dev_flow_ctrl_set(port->id, &found);
    if (rte_eth_dev_stop(port->id) == 0)
        rte_eth_dev_close(port->id);
}

void pb_port_abandon(const struct pb_port *port)
{
    /* memif connects and disconnects on the interrupt thread, and crashes if it is closed
     * meanwhile. A peer that has just died starts the latter. */
    if (port->driver != NULL && !is_memif(port))
        pb_port_close(port);
}
