/* monitor: packets, bytes and times per flow, as NetFlow keeps them. */
#include <rte_cycles.h>

#include "common/clock.h"
#include "nf/flow_export.h"

static const char declaration[] = PB_DECLARATION({
    "function": "monitor",
    "help": "counts packets and bytes per flow",
    "uses": ["export"],
    "options": {
        "monitor_capacity": {
            "unit": "count", "range": [8, 16e6], "default": 1e6,
            "help": "flows held per Rx queue"
        },
        "monitor_idle": {
            "unit": "ns", "range": [1e6, 86400e9], "default": 15e9,
            "help": "silence that ends a flow"
        }
    },
    "readings": {
        "monitor_packets": {"help": "packets counted"},
        "monitor_bytes": {"help": "bytes counted"},
        "monitor_untracked_packets": {"help": "of flows that found no room", "worse": "higher"},
        "monitor_expired_flows": {"help": "flows that ended"},
        "monitor_live_flows": {"help": "flows held at the window's end"}
    }
});

/* A sweep for idle flows is spread over the idle time, but no burst does more of it than this. */
#define MAX_SWEPT_PER_PACKET 4

struct monitor {
    struct rte_hash *table;
    struct nf_flow_record *records; /* by position in the table */
    const struct nf_flow_export *export;
    uint64_t idle_cycles;
    uint32_t used;       /* no record from this position on has ever been used */
    uint32_t sweep_next; /* the position to look at next */
    uint64_t swept_until_cycles;
    uint64_t packets;
    uint64_t bytes;
    uint64_t untracked_packets;
    uint64_t live_flows;
    uint64_t expired_flows;
};

static const struct nf_flow *flow_at(const struct monitor *monitor, uint32_t position)
{
    void *flow = NULL;
    rte_hash_get_key_with_position(monitor->table, (int32_t)position, &flow);
    return flow;
}

static void export_remaining(void *resource)
{
    const struct monitor *monitor = resource;
    for (uint32_t position = 0; position < monitor->used; position++)
        if (monitor->records[position].packets > 0)
            nf_flow_export_write(monitor->export, flow_at(monitor, position),
                                 &monitor->records[position], "stop");
}

static void *create(const struct nf_setup *setup)
{
    const uint32_t capacity = pb_get_uint(setup->options, declaration, "monitor_capacity");
    const uint64_t idle_ns = pb_get_uint(setup->options, declaration, "monitor_idle");
    struct monitor *monitor = nf_allocate(setup, sizeof(*monitor));
    if (monitor == NULL)
        return NULL;
    monitor->idle_cycles = (uint64_t)((double)idle_ns / PB_NS_PER_S * (double)rte_get_tsc_hz());
    monitor->export = nf_flow_export_open(setup);
    monitor->table = nf_flow_table_create(setup, capacity);
    monitor->records = nf_allocate(setup, capacity * sizeof(*monitor->records));
    if (monitor->export == NULL || monitor->table == NULL || monitor->records == NULL ||
        nf_defer(setup, export_remaining, monitor) < 0 ||
        nf_report_growth(setup, "monitor_packets", &monitor->packets) < 0 ||
        nf_report_growth(setup, "monitor_bytes", &monitor->bytes) < 0 ||
        nf_report_growth(setup, "monitor_untracked_packets", &monitor->untracked_packets) < 0 ||
        nf_report_growth(setup, "monitor_expired_flows", &monitor->expired_flows) < 0 ||
        nf_report_level(setup, "monitor_live_flows", &monitor->live_flows) < 0)
        return NULL;
    return monitor;
}

/* Exports and frees the record if its flow has been idle for too long. */
static bool expire(struct monitor *monitor, uint32_t position, uint64_t now)
{
    struct nf_flow_record *record = &monitor->records[position];
    if (likely(now <= record->last_cycles + monitor->idle_cycles) || record->packets == 0)
        return false;
    nf_flow_export_write(monitor->export, flow_at(monitor, position), record, "idle");
    record->packets = 0;
    pb_counter_add(&monitor->expired_flows, 1);
    pb_counter_set(&monitor->live_flows, monitor->live_flows - 1);
    return true;
}

static void sweep(struct monitor *monitor, unsigned packets, uint64_t now)
{
    if (monitor->used == 0 || now < monitor->swept_until_cycles)
        return;
    const uint64_t cycles_per_record = monitor->idle_cycles / monitor->used;
    if (now - monitor->swept_until_cycles > monitor->idle_cycles)
        monitor->swept_until_cycles = now - monitor->idle_cycles;
    for (unsigned left = packets * MAX_SWEPT_PER_PACKET;
         left > 0 && monitor->swept_until_cycles <= now; left--) {
        const uint32_t position = monitor->sweep_next;
        if (expire(monitor, position, now))
            rte_hash_del_key(monitor->table, flow_at(monitor, position));
        monitor->sweep_next = position + 1 < monitor->used ? position + 1 : 0;
        monitor->swept_until_cycles += cycles_per_record;
    }
}

static void count_packet(struct monitor *monitor, uint32_t position, unsigned bytes, uint64_t now)
{
    struct nf_flow_record *record = &monitor->records[position];
    expire(monitor, position, now);
    if (unlikely(record->packets == 0)) {
        *record = (struct nf_flow_record){.first_cycles = now};
        monitor->used = RTE_MAX(monitor->used, position + 1);
        pb_counter_add(&monitor->live_flows, 1);
    }
    record->packets++;
    record->bytes += bytes;
    record->last_cycles = now;
    pb_counter_add(&monitor->packets, 1);
    pb_counter_add(&monitor->bytes, bytes);
}

static uint16_t process(void *state, struct rte_mbuf **packets, uint16_t count,
                        struct nf_drops *drops)
{
    struct monitor *monitor = state;
    const uint64_t now = rte_rdtsc();
    sweep(monitor, count, now);
    struct nf_flow_burst burst;
    count = nf_flow_table_lookup(monitor->table, packets, count, drops, &burst);
    for (unsigned i = 0; i < count; i++) {
        /* Adding a flow that an earlier packet of the burst has added returns its position. */
        if (unlikely(burst.positions[i] < 0))
            burst.positions[i] = rte_hash_add_key(monitor->table, &burst.flows[i]);
        rte_prefetch0(&monitor->records[RTE_MAX(burst.positions[i], 0)]);
    }
    for (unsigned i = 0; i < count; i++) {
        if (likely(burst.positions[i] >= 0))
            count_packet(monitor, (uint32_t)burst.positions[i],
                         packets[i]->pkt_len + RTE_ETHER_CRC_LEN, now);
        else
            pb_counter_add(&monitor->untracked_packets, 1);
    }
    return count;
}

const struct nf_ops nf_monitor = {
    .declaration = declaration,
    .drop_reasons = NF_PARSE_REASONS,
    .create = create,
    .process = process,
};
