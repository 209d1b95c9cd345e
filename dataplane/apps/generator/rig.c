#include "apps/generator/rig.h"

#include <rte_devargs.h>
#include <rte_random.h>

#include "apps/generator/packet_sockets.h"
#include "common/eal.h"
#include "common/pool.h"
#include "common/report.h"
#include "common/unmap_guard.h"

/* Two lcores' caches and their bursts. */
#define SPARE_MBUFS 1024
#define MAX_JUMBO_BYTES 16000
/* Room for what a DUT may add, such as a tunnel's headers. */
#define GROWTH_BYTES 128
#define ANSWER_SLOTS 128

static bool shares_ring(const struct pb_port *port)
{
    return strcmp(port->driver, "net_memif") == 0 || strcmp(port->driver, "net_vhost") == 0 ||
           strcmp(port->driver, "net_virtio_user") == 0;
}

/* In the order of the command line, which is that of the cables. DPDK numbers them by address. */
static unsigned list_ports(uint16_t ids[MAX_PORTS])
{
    unsigned count = 0;
    const struct rte_devargs *named = NULL;
    do {
        named = rte_devargs_next(NULL, named);
        uint16_t id;
        RTE_ETH_FOREACH_DEV (id) {
            struct rte_eth_dev_info info;
            /* The last round, with NULL, takes the ports that no argument names. */
            if (rte_eth_dev_info_get(id, &info) == 0 && rte_dev_devargs(info.device) == named)
                ids[count++] = id;
        }
    } while (named != NULL);
    return count;
}

static int make_pools(struct rig *rig, const uint16_t ids[], const struct pb_port_config *port,
                      struct pb_error *error)
{
    struct pb_pool_config config = {
        .mbufs = SPARE_MBUFS,
        .max_frame_bytes = port->max_frame_bytes + GROWTH_BYTES,
        .socket = pb_port_socket(ids[0]),
    };
    for (unsigned i = 0; i < rig->wiring.port_count; i++)
        config.mbufs += pb_port_held_mbufs(ids[i], port->ring_size);
    rig->tx_pool = pb_pool_create(&config, error);
    /* AF_XDP also takes its Tx buffers from the Rx pool. */
    config.mbufs += config.mbufs - SPARE_MBUFS;
    rig->rx_pool = pb_pool_create(&config, error);
    rig->answers =
        rte_ring_create("answers", ANSWER_SLOTS, config.socket, RING_F_SP_ENQ | RING_F_SC_DEQ);
    if (rig->tx_pool == NULL || rig->rx_pool == NULL || rig->answers == NULL)
        return pb_fail_lab(error, "give DPDK more memory", "no memory for the generator's rings");
    return 0;
}

static int start_ports(struct rig *rig, const uint16_t ids[], const struct pb_port_config *config,
                       struct pb_error *error)
{
    struct wiring *wiring = &rig->wiring;
    wiring->sealed = true;
    for (unsigned i = 0; i < wiring->port_count; i++) {
        struct pb_port *port = &rig->ports[i];
        if (pb_port_start(port, ids[i], config, error) < 0)
            return -1;
        rig->shares_ring[i] = shares_ring(port);
        wiring->sealed &= rig->shares_ring[i];
        wiring->reassembles |= strcmp(port->driver, "net_af_packet") == 0;
        wiring->own_macs[i] = port->mac;
        wiring->peer_macs[i] = (struct rte_ether_addr){{0x02, 0, 0, 0, 0, (uint8_t)i}};
    }
    /* Shared rings have no MTU: they carry whatever fits a buffer. */
    unsigned buffer_size = wiring->sealed ? RTE_MBUF_DEFAULT_DATAROOM - GROWTH_BYTES : 0;
    wiring->max_size = RTE_MAX(config->max_frame_bytes, buffer_size);
    return 0;
}

int rig_start(struct rig *rig, struct pb_options *options, struct pb_error *error)
{
    struct pb_port_config config = {
        .rx_queues = 1,
        .tx_queues = 1,
        .ring_size = (uint16_t)pb_option_uint(options, "ring-size", 4096, 64, MAX_RING_SIZE),
        .max_frame_bytes = (unsigned)pb_option_uint(options, "max-frame-bytes", RTE_ETHER_MAX_LEN,
                                                    RTE_ETHER_MAX_LEN, MAX_JUMBO_BYTES),
    };
    if (rte_eth_dev_count_avail() > MAX_PORTS)
        return pb_fail_input(error, "name up to four with -a or --vdev", "DPDK found %u ports",
                             rte_eth_dev_count_avail());
    uint16_t ids[MAX_PORTS] = {0};
    rig->wiring.port_count = list_ports(ids);
    if (pb_options_check(options, error) < 0 || make_pools(rig, ids, &config, error) < 0)
        return -1;
    config.pool = rig->rx_pool;
    if (start_ports(rig, ids, &config, error) < 0 ||
        wiring_read_peers(&rig->wiring, options, error) < 0)
        return -1;
    /* Frames of an earlier generator process may still be inside the DUT. */
    rig->run_number = (uint32_t)rte_rand();
    packet_sockets_adopt();
    pb_eal_touch();
    return pb_options_finish(options, error);
}

void rig_stop(struct rig *rig)
{
    for (unsigned i = 0; i < rig->wiring.port_count; i++)
        pb_port_abandon(&rig->ports[i]);
}

json_t *rig_ports_to_json(const struct rig *rig)
{
    json_t *ports = json_array();
    for (unsigned i = 0; i < rig->wiring.port_count; i++) {
        struct rte_eth_link link = {0};
        bool up = rte_eth_link_get_nowait(rig->ports[i].id, &link) == 0 && link.link_status;
        json_t *port = pb_port_to_json(&rig->ports[i]);
        json_object_set_new(port, "link_up", json_boolean(up));
        json_array_append_new(ports, port);
    }
    return ports;
}

static void clean_buffer(struct rte_mempool *pool, void *bytes, void *mbuf, unsigned index)
{
    (void)pool, (void)index;
    memset((uint8_t *)((struct rte_mbuf *)mbuf + 1) + RTE_PKTMBUF_HEADROOM, 0, *(unsigned *)bytes);
}

uint32_t rig_begin_run(struct rig *rig, const struct frames *frames)
{
    rte_mempool_obj_iter(rig->tx_pool, clean_buffer, &rig->dirty_bytes);
    rig->dirty_bytes = frames_have_payload(frames) ? rig->wiring.max_size
                                                   : FRAMES_TEMPLATE_BYTES + frames->envelope.bytes;

    pb_unmap_guard_enter();
    for (unsigned port = 0; port < rig->wiring.port_count; port++) {
        struct rte_mbuf *stale[BURST];
        unsigned count = 1;
        for (unsigned taken = 0; count > 0 && taken < MAX_RING_SIZE; taken += count) {
            count = rte_eth_rx_burst(rig->ports[port].id, 0, stale, BURST);
            for (unsigned i = 0; i < count; i++)
                rig_answer(rig, frames, port, stale[i]);
            rte_pktmbuf_free_bulk(stale, count);
        }
    }
    pb_unmap_guard_leave();
    memset(rig->complaints, 0, sizeof(rig->complaints));
    return stamp_run_tag(++rig->run_number);
}

uint64_t rig_rx_dropped(const struct rig *rig)
{
    uint64_t dropped = packet_sockets_dropped();
    for (unsigned i = 0; i < rig->wiring.port_count; i++) {
        struct rte_eth_stats stats;
        if (rte_eth_stats_get(rig->ports[i].id, &stats) == 0)
            dropped += stats.imissed + stats.rx_nombuf + stats.ierrors;
    }
    return dropped;
}

struct burst rig_send(struct rig *rig, unsigned port, const struct frames *frames,
                      unsigned direction, uint64_t sequence, uint64_t mark, unsigned count)
{
    struct rte_mbuf *mbufs[BURST];
    uint8_t *buffers[BURST];
    uint16_t lengths[BURST];
    /* Raw buffers: only lengths and offsets ever change in this pool's mbufs. */
    if (rte_mempool_get_bulk(rig->tx_pool, (void **)mbufs, count) < 0)
        return (struct burst){0};
    for (unsigned i = 0; i < count; i++)
        buffers[i] = (uint8_t *)(mbufs[i] + 1) + RTE_PKTMBUF_HEADROOM;
    frames_write(frames, direction, sequence, mark, buffers, lengths, count);

    struct burst burst = {.made = count};
    for (unsigned i = 0; i < count; i++) {
        struct rte_mbuf *mbuf = mbufs[i];
        mbuf->pkt_len = mbuf->data_len = lengths[i];
        mbuf->data_off = RTE_PKTMBUF_HEADROOM;
        burst.made_bytes += lengths[i] + FCS_BYTES;
    }
    for (unsigned i = 0; rig_spreads(rig) && !envelope_has_macs(&frames->envelope) && i < count;
         i++)
        memcpy(buffers[i], frames->macs[port], sizeof(frames->macs[port]));
    burst.accepted = rte_eth_tx_burst(rig->ports[port].id, 0, mbufs, (uint16_t)count);
    burst.accepted_bytes = burst.made_bytes;
    for (unsigned i = burst.accepted; i < count; i++)
        burst.accepted_bytes -= lengths[i] + FCS_BYTES;
    if (burst.accepted < count)
        rte_mempool_put_bulk(rig->tx_pool, (void **)mbufs + burst.accepted, count - burst.accepted);
    return burst;
}

void rig_answer(struct rig *rig, const struct frames *frames, unsigned port,
                const struct rte_mbuf *frame)
{
    uint8_t reply[NEIGHBOUR_REPLY_BYTES];
    const uint8_t *data = rte_pktmbuf_mtod(frame, uint8_t *);
    rig->complaints[neighbour_complaint(data, frame->data_len)]++;
    rig_queue(rig, port, reply,
              neighbour_answer(frames, &rig->ports[port].mac, data, frame->data_len, reply));
}

void rig_report_complaints(const struct rig *rig, json_t *report)
{
    static const char *const names[COMPLAINT_KINDS] = {
        [COMPLAINT_NO_ROUTE] = "told_no_route",
        [COMPLAINT_NO_NEIGHBOUR] = "told_no_neighbour",
        [COMPLAINT_OVER_MTU] = "told_over_mtu",
    };
    for (unsigned kind = COMPLAINT_NONE + 1; kind < COMPLAINT_KINDS; kind++) {
        if (rig->complaints[kind] > 0)
            pb_report_count(report, names[kind], rig->complaints[kind]);
    }
}

void rig_queue(struct rig *rig, unsigned port, const uint8_t *frame, unsigned bytes)
{
    struct rte_mbuf *answer = bytes > 0 ? rte_pktmbuf_alloc(rig->rx_pool) : NULL;
    if (answer == NULL)
        return;
    memcpy(rte_pktmbuf_mtod(answer, void *), frame, bytes);
    answer->pkt_len = answer->data_len = (uint16_t)bytes;
    answer->port = rig->ports[port].id;
    if (rte_ring_enqueue(rig->answers, answer) < 0)
        rte_pktmbuf_free(answer);
}

void rig_send_answers(struct rig *rig)
{
    struct rte_mbuf *answer;
    if (rte_ring_empty(rig->answers) || rte_ring_dequeue(rig->answers, (void **)&answer) < 0)
        return;
    if (rte_eth_tx_burst(answer->port, 0, &answer, 1) == 0)
        rte_pktmbuf_free(answer);
}
