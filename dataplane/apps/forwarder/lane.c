#include "lane.h"

#include <rte_malloc.h>
#include <rte_ring.h>

#include "common/report.h"

static uint16_t process(void *context, struct rte_mbuf **packets, uint16_t count)
{
    struct lane *lane = context;
    pb_counter_add(&lane->packets, count);
    if (unlikely(lane->counts_footprint))
        footprint_record(&lane->footprint, packets, count);
    throttle_hold(&lane->throttle, count);
    /* A burst comes from one port. */
    return nf_chain_process(lane->chains[packets[0]->port], packets, count);
}

static uint16_t finish(void *chain, struct rte_mbuf **packets, uint16_t count)
{
    return nf_chain_process(chain, packets, count);
}

static int refuse_memory(int socket, struct pb_error *error)
{
    return pb_fail_lab(error, "give DPDK more memory (-m, or hugepages on that node)",
                       "no memory left for a queue on NUMA node %d", socket);
}

static int add_second_stage(struct lane *lane, const struct settings *settings,
                            struct nf_set *functions, int socket, int state_socket,
                            struct pb_error *error)
{
    struct nf_chain *chain =
        nf_chain_create(functions, settings->finish_chain, NF_KEEP_PORT, state_socket, error);
    if (chain == NULL)
        return -1;
    /* A lane has one thread at a time, even when several take turns. */
    lane->ring.ring =
        rte_ring_create(PB_NAME("pipeline%u", lane->receive.tx_queue), settings->pipeline_ring_size,
                        socket, RING_F_SP_ENQ | RING_F_SC_DEQ | RING_F_EXACT_SZ);
    if (lane->ring.ring == NULL)
        return refuse_memory(socket, error);
    lane->receive.next_ring = lane->ring.ring;
    lane->finish = (struct pace_lane){
        .sources = &lane->ring,
        .source_count = 1,
        .burst = finish,
        .context = chain,
        .tx_queue = lane->receive.tx_queue,
        .one_egress = lane->receive.one_egress,
    };
    return 0;
}

static int set_up(struct lane *lane, const struct lane_place *place,
                  const struct settings *settings, const struct ports *ports,
                  struct nf_set *functions, struct pb_error *error)
{
    const struct queue_settings *queue = &settings->queues[place->queue];
    int state_socket = queue->state_node == SOCKET_ID_ANY ? place->socket : queue->state_node;
    for (uint16_t i = 0; i < place->port_count; i++) {
        uint16_t port = place->first_port + i;
        lane->ports[i] = (struct pace_source){
            .port = port,
            .queue = place->queue,
            .depth = ports->each[port].rx_ring_size,
        };
        lane->chains[port] = nf_chain_create(functions, queue->chain, port, state_socket, error);
        if (lane->chains[port] == NULL)
            return -1;
    }
    lane->queue = place->queue;
    lane->receive = (struct pace_lane){
        .sources = lane->ports,
        .source_count = place->port_count,
        .burst = process,
        .context = lane,
        .tx_queue = place->first_port * settings->queue_count + place->queue,
        .one_egress = settings->port_count == 1,
    };
    lane->throttle.pps = queue->throttle_pps;
    lane->counts_footprint = settings->footprint;
    if (settings->footprint && footprint_init(&lane->footprint, error) < 0)
        return -1;
    if (settings->finish_chain == NULL)
        return 0;
    return add_second_stage(lane, settings, functions, place->socket, state_socket, error);
}

struct lane *lane_create(const struct lane_place *place, const struct settings *settings,
                         const struct ports *ports, struct nf_set *functions,
                         struct pb_error *error)
{
    struct lane *lane = rte_zmalloc_socket(NULL, sizeof(*lane), RTE_CACHE_LINE_SIZE, place->socket);
    if (lane == NULL) {
        refuse_memory(place->socket, error);
        return NULL;
    }
    if (set_up(lane, place, settings, ports, functions, error) < 0) {
        rte_free(lane);
        return NULL;
    }
    return lane;
}

void lane_mark(struct lane *lane)
{
    lane->marked_packets = pb_counter_read(&lane->packets);
    if (lane->counts_footprint)
        footprint_mark(&lane->footprint);
}

void lane_report(const struct lane *lane, json_t *report)
{
    pb_report_count(report, PB_NAME("chain%u_packets", lane->queue),
                    pb_counter_read(&lane->packets) - lane->marked_packets);
    if (lane->counts_footprint)
        footprint_report(&lane->footprint, report);
}
