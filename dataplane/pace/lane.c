#include "pace/lane.h"

#include <rte_ethdev.h>
#include <rte_mbuf.h>
#include <rte_ring.h>
#include <stdlib.h>
#include <string.h>

#include "common/counter.h"
#include "common/drivers.h"
#include "pace/waiter.h"

#define MASK_BITS ((size_t)64)

int pace_outlet_open(struct pace_outlet *outlet, const struct pace_lane *lane,
                     struct pb_error *error)
{
    *outlet = (struct pace_outlet){.burst = lane->burst,
                                   .context = lane->context,
                                   .tx_queue = lane->tx_queue,
                                   .next_ring = lane->next_ring,
                                   .one_egress = lane->one_egress};
    if (lane->next_ring != NULL)
        return 0;
    for (uint16_t port = 0; port < RTE_MAX_ETHPORTS; port++) {
        struct rte_eth_dev_info info;
        if (!rte_eth_dev_is_valid_port(port) || rte_eth_dev_info_get(port, &info) != 0 ||
            lane->tx_queue >= info.nb_tx_queues)
            continue;
        outlet->buffers[port] = pace_allocate(1, sizeof(struct pace_buffer), error);
        if (outlet->buffers[port] == NULL)
            return -1;
        outlet->port_limit = port + 1;
    }
    return 0;
}

void pace_outlet_close(struct pace_outlet *outlet)
{
    for (uint16_t port = 0; port < outlet->port_limit; port++)
        free(outlet->buffers[port]);
}

void pace_inlet_open(struct pace_inlet *inlet, const struct pace_source *source,
                     struct pace_outlet *outlet, const struct pace_batching *batching)
{
    *inlet = (struct pace_inlet){.source = *source,
                                 .outlet = outlet,
                                 .rx_burst = batching->rx_burst,
                                 .adapts_rx = batching->adapts_rx,
                                 .batched = batching->tx_batch > 0};
    inlet->fetches_ahead = source->ring == NULL && batching->rx_burst % PACE_RX_STEP != 0 &&
                           !pb_driver_of(source->port)->in_software;
    for (uint16_t port = 0; port < RTE_MAX_ETHPORTS; port++)
        inlet->pairs[port].threshold = batching->tx_batch;
}

static void drop(struct rte_mbuf **packets, uint16_t count, uint64_t *counter)
{
    rte_pktmbuf_free_bulk(packets, count);
    pb_counter_add(counter, count);
}

/* What does not fit is dropped: waiting for room would only move the loss to the Rx queue. */
static inline void transmit(const struct pace_outlet *outlet, uint16_t port,
                            struct rte_mbuf **packets, uint16_t count, uint64_t counts[])
{
    uint16_t sent = rte_eth_tx_burst(port, outlet->tx_queue, packets, count);
    pb_counter_add(&counts[PACE_TX_PACKETS], sent);
    pb_counter_add(&counts[PACE_TX_BURSTS], 1);
    if (unlikely(sent < count))
        drop(packets + sent, count - sent, &counts[PACE_DROPS_TX_FULL]);
}

static void empty_buffer(struct pace_outlet *outlet, uint16_t port, uint64_t counts[])
{
    struct pace_buffer *buffer = outlet->buffers[port];
    transmit(outlet, port, buffer->packets, buffer->count, counts);
    buffer->count = 0;
}

void pace_outlet_flush(struct pace_outlet *outlet, uint64_t counts[PACE_COUNTERS])
{
    if (!outlet->holds_packets)
        return;
    for (uint16_t port = 0; port < outlet->port_limit; port++) {
        if (outlet->buffers[port] != NULL && outlet->buffers[port]->count > 0)
            empty_buffer(outlet, port, counts);
    }
    outlet->holds_packets = false;
}

static inline bool can_send_on(const struct pace_outlet *outlet, uint16_t port)
{
    return port < RTE_MAX_ETHPORTS && outlet->buffers[port] != NULL;
}

/* Takes the packets that `chosen` has a bit for. */
static void buffer_for(struct pace_inlet *inlet, uint16_t port, struct rte_mbuf **packets,
                       uint64_t chosen, uint64_t counts[])
{
    struct pace_outlet *outlet = inlet->outlet;
    if (unlikely(!can_send_on(outlet, port))) {
        for (; chosen != 0; chosen &= chosen - 1)
            drop(&packets[__builtin_ctzll(chosen)], 1, &counts[PACE_DROPS_NO_PORT]);
        return;
    }
    struct pace_buffer *buffer = outlet->buffers[port];
    const size_t full = inlet->batched ? inlet->pairs[port].threshold : PACE_MAX_TX_BATCH;
    size_t held = buffer->count;
    inlet->pairs[port].queued += (unsigned)__builtin_popcountll(chosen);
    for (; chosen != 0; chosen &= chosen - 1) {
        buffer->packets[held++] = packets[__builtin_ctzll(chosen)];
        if (held >= full) {
            transmit(outlet, port, buffer->packets, (uint16_t)held, counts);
            held = 0;
        }
    }
    buffer->count = (uint16_t)held;
}

/* Port by port, so that no store's address waits for a packet's port. */
static void buffer_each(struct pace_inlet *inlet, struct rte_mbuf **packets, uint16_t count,
                        uint64_t counts[])
{
    struct pace_outlet *outlet = inlet->outlet;
    for (size_t first = 0; first < count; first += MASK_BITS) {
        const size_t length = RTE_MIN(count - first, MASK_BITS);
        uint16_t ports[MASK_BITS];
        for (size_t i = 0; i < length; i++)
            ports[i] = packets[first + i]->port;
        for (uint64_t left = UINT64_MAX >> (MASK_BITS - length); left != 0;) {
            const uint16_t port = ports[__builtin_ctzll(left)];
            uint64_t chosen = 0;
#pragma GCC unroll 8
            for (size_t i = length; i-- > 0;)
                chosen = 2 * chosen + (ports[i] == port);
            buffer_for(inlet, port, packets + first, chosen, counts);
            left &= ~chosen;
        }
    }
    outlet->holds_packets = true;
    if (!inlet->batched)
        pace_outlet_flush(outlet, counts);
}

static inline bool all_for(uint16_t port, struct rte_mbuf *const *packets, uint16_t count)
{
    unsigned differences = 0;
#pragma GCC unroll 8
    for (uint16_t i = 1; i < count; i++)
        differences |= packets[i]->port ^ port;
    return differences == 0;
}

static inline void to_ports(struct pace_inlet *inlet, struct rte_mbuf **packets, uint16_t count,
                            uint64_t counts[])
{
    const struct pace_outlet *outlet = inlet->outlet;
    uint16_t port = packets[0]->port;
    /* A burst that the buffer would send whole and at once need not be copied into it. */
    if (can_send_on(outlet, port) && outlet->buffers[port]->count == 0 &&
        (!inlet->batched || count == inlet->pairs[port].threshold) &&
        (outlet->one_egress || all_for(port, packets, count))) {
        inlet->pairs[port].queued += count;
        transmit(outlet, port, packets, count, counts);
    } else {
        buffer_each(inlet, packets, count, counts);
    }
}

static void to_ring(const struct pace_outlet *outlet, struct rte_mbuf **packets, uint16_t count,
                    uint64_t counts[])
{
    uint16_t sent =
        (uint16_t)rte_ring_enqueue_burst(outlet->next_ring, (void **)packets, count, NULL);
    if (outlet->doorbell != NULL)
        pace_doorbell_ring(outlet->doorbell);
    if (unlikely(sent < count))
        drop(packets + sent, count - sent, &counts[PACE_DROPS_RING_FULL]);
}

static __rte_noinline uint16_t fetch_ahead(struct pace_inlet *inlet, struct rte_mbuf **packets)
{
    uint16_t count = inlet->kept_count;
    memcpy((void *)packets, (void *)inlet->kept, count * sizeof(struct rte_mbuf *));
    if (count < inlet->rx_burst)
        count += rte_eth_rx_burst(inlet->source.port, inlet->source.queue, packets + count,
                                  RTE_ALIGN_CEIL(inlet->rx_burst - count, PACE_RX_STEP));
    uint16_t given = RTE_MIN(count, inlet->rx_burst);
    inlet->kept_count = count - given;
    memcpy((void *)inlet->kept, (void *)(packets + given),
           inlet->kept_count * sizeof(struct rte_mbuf *));
    return given;
}

static inline uint16_t receive(struct pace_inlet *inlet, struct rte_mbuf **packets,
                               uint64_t counts[])
{
    const struct pace_source *source = &inlet->source;
    if (source->ring != NULL)
        return (uint16_t)rte_ring_dequeue_burst(source->ring, (void **)packets, inlet->rx_burst,
                                                NULL);
    uint16_t count = unlikely(inlet->fetches_ahead)
                         ? fetch_ahead(inlet, packets)
                         : rte_eth_rx_burst(source->port, source->queue, packets, inlet->rx_burst);
    pb_counter_add(&counts[PACE_RX_PACKETS], count);
    return count;
}

struct pace_poll pace_inlet_poll(struct pace_inlet *inlet, uint64_t counts[PACE_COUNTERS])
{
    struct rte_mbuf *packets[PACE_MAX_BURST + PACE_RX_STEP];
    uint16_t count = receive(inlet, packets, counts);
    struct pace_poll poll = {count, inlet->rx_burst};
    pb_counter_add(&counts[PACE_POLLS], 1);
    if (inlet->adapts_rx)
        inlet->rx_burst = pace_batcher_next_burst(inlet->rx_burst, count);
    if (count == 0) {
        pb_counter_add(&counts[PACE_EMPTY_POLLS], 1);
        return poll;
    }

    const struct pace_outlet *outlet = inlet->outlet;
    inlet->rounds++;
    count = outlet->burst(outlet->context, packets, count);
    if (count > 0 && outlet->next_ring != NULL)
        to_ring(outlet, packets, count, counts);
    else if (count > 0)
        to_ports(inlet, packets, count, counts);
    return poll;
}
