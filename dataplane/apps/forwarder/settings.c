#include "settings.h"

#include <rte_lcore.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "throttle.h"

#define NS_PER_MS (PB_NS_PER_S / 1000)

struct list {
    unsigned count;
    char items[MAX_QUEUES][MAX_SPEC_BYTES];
};

void settings_print_help(FILE *out)
{
    fputs("Usage: pollbench-forwarder EAL-ARGUMENTS -- [--key=value]...\n"
          "Forwards packets on every worker lcore. Send {\"cmd\":\"mark\"}, \"counters\" or\n"
          "\"stop\" on standard input, one per line; it ends when that input does.\n\n"
          "  --nf=CHAIN[,CHAIN...]   l3; several give each queue its own chain and threads\n"
          "  --queues=N              Rx queues per port: 1, or one per chain\n"
          "  --split-ports=0|1       0; 1 lets threads serve the ports of a queue separately\n"
          "  --ring-size=N           4096 descriptors per Rx and Tx queue\n"
          "  --max-frame-bytes=N     1518, with the FCS\n"
          "  --peer-mac=MAC[,MAC...] the neighbour on each port: 02:00:00:00:00:PORT\n"
          "  --link-timeout-ns=N     15 s\n"
          "  --mempool=ring|stack    ring\n"
          "  --mbufs=N               per Rx queue: as many as can be in flight\n"
          "  --footprint=0|1         0; 1 counts the distinct buffers and bytes received into\n"
          "  --pipeline=0|1          0; 1 hands each queue's packets to a second thread\n"
          "  --finish-nf=CHAIN       aes: what that thread runs before it sends\n"
          "  --pipeline-ring-size=N  1024 packets between the two\n"
          "  --throttle-pps=N[,N...] the most that each queue's chain may take; 0 is no limit\n"
          "  --state-node=N[,N...]   the NUMA node of each chain's state: its thread's\n",
          out);
}

/* Splits the option at commas. Without a fallback, one that is not given has no items. */
static int read_list(struct list *list, struct pb_options *options, const char *key,
                     const char *fallback, struct pb_error *error)
{
    const char *text = pb_option_string(options, key, fallback);
    for (list->count = 0; text != NULL; list->count++) {
        int length = (int)strcspn(text, ",");
        if (length == 0 || length >= MAX_SPEC_BYTES || list->count == MAX_QUEUES)
            return pb_fail_input(error, "separate its items by single commas",
                                 "--%s takes up to %d items of 1 to %d characters", key, MAX_QUEUES,
                                 MAX_SPEC_BYTES - 1);
        snprintf(list->items[list->count], MAX_SPEC_BYTES, "%.*s", length, text);
        text = text[length] == ',' ? text + length + 1 : NULL;
    }
    return 0;
}

static int check_per_queue(const struct list *list, const struct settings *settings,
                           const char *key, struct pb_error *error)
{
    if (list->count <= 1 || list->count == settings->queue_count)
        return 0;
    return pb_fail_input(error, "give one item for all queues, or one for each",
                         "--%s has %u items for %u queues", key, list->count,
                         settings->queue_count);
}

static const char *item_for(const struct list *list, unsigned queue)
{
    return list->items[list->count > 1 ? queue : 0];
}

/* Leaves numbers alone if the option is not given. */
static int read_numbers(int64_t numbers[], const struct settings *settings,
                        struct pb_options *options, const char *key, struct pb_error *error)
{
    struct list list;
    if (read_list(&list, options, key, NULL, error) < 0 ||
        check_per_queue(&list, settings, key, error) < 0)
        return -1;
    for (unsigned queue = 0; list.count > 0 && queue < settings->queue_count; queue++) {
        const char *item = item_for(&list, queue);
        if (item[strspn(item, "0123456789")] != '\0')
            return pb_fail_input(error, "give whole numbers", "--%s cannot be '%s'", key, item);
        numbers[queue] = strtoll(item, NULL, 10);
    }
    return 0;
}

static bool node_exists(int64_t node)
{
    for (unsigned i = 0; i < rte_socket_count(); i++) {
        if (rte_socket_id_by_idx(i) == node)
            return true;
    }
    return false;
}

static int read_queue_numbers(struct settings *settings, struct pb_options *options,
                              struct pb_error *error)
{
    int64_t rates_pps[MAX_QUEUES] = {0};
    int64_t nodes[MAX_QUEUES];
    for (unsigned queue = 0; queue < MAX_QUEUES; queue++)
        nodes[queue] = SOCKET_ID_ANY;
    if (read_numbers(rates_pps, settings, options, "throttle-pps", error) < 0 ||
        read_numbers(nodes, settings, options, "state-node", error) < 0)
        return -1;
    for (unsigned queue = 0; queue < settings->queue_count; queue++) {
        if (rates_pps[queue] != 0 && rates_pps[queue] < THROTTLE_MIN_PPS)
            return pb_fail_input(error, "raise it, or give 0 for no limit",
                                 "--throttle-pps is below %d", THROTTLE_MIN_PPS);
        if (nodes[queue] != SOCKET_ID_ANY && !node_exists(nodes[queue]))
            return pb_fail_input(error, "give a node that lscpu lists",
                                 "--state-node: this host has no NUMA node %lld",
                                 (long long)nodes[queue]);
        settings->queues[queue].throttle_pps = (uint64_t)rates_pps[queue];
        settings->queues[queue].state_node = (int)nodes[queue];
    }
    return 0;
}

static int read_queues(struct settings *settings, struct pb_options *options,
                       struct pb_error *error)
{
    struct list chains;
    if (read_list(&chains, options, "nf", "l3", error) < 0)
        return -1;
    settings->queue_count = pb_option_uint(options, "queues", chains.count, 1, MAX_QUEUES);
    if (check_per_queue(&chains, settings, "nf", error) < 0)
        return -1;
    for (unsigned queue = 0; queue < settings->queue_count; queue++)
        memcpy(settings->queues[queue].chain, item_for(&chains, queue), MAX_SPEC_BYTES);
    settings->own_threads = chains.count > 1;
    return read_queue_numbers(settings, options, error);
}

static int read_peer_macs(struct settings *settings, struct pb_options *options,
                          struct pb_error *error)
{
    struct list macs;
    if (read_list(&macs, options, "peer-mac", NULL, error) < 0)
        return -1;
    if (macs.count != 0 && macs.count != settings->port_count)
        return pb_fail_input(error, "give one address for each port",
                             "--peer-mac has %u addresses for %u ports", macs.count,
                             settings->port_count);
    for (uint16_t port = 0; port < settings->port_count; port++) {
        struct rte_ether_addr *mac = &settings->peer_macs[port];
        *mac = (struct rte_ether_addr){{RTE_ETHER_LOCAL_ADMIN_ADDR, 0, 0, 0, 0, (uint8_t)port}};
        if (macs.count != 0 && rte_ether_unformat_addr(macs.items[port], mac) < 0)
            return pb_fail_input(error, "write it like 02:00:00:00:00:01",
                                 "--peer-mac: '%s' is not a MAC address", macs.items[port]);
    }
    return 0;
}

int settings_read(struct settings *settings, struct pb_options *options, uint16_t port_count,
                  struct pb_error *error)
{
    static const char *const pools[] = {[PB_POOL_RING] = "ring", [PB_POOL_STACK] = "stack", NULL};
    if (port_count > NF_MAX_PORTS)
        return pb_fail_input(error, "name the ports to use with -a",
                             "DPDK found %u ports, and the limit is %d", port_count, NF_MAX_PORTS);
    *settings = (struct settings){
        .port_count = port_count,
        .split_ports = pb_option_bool(options, "split-ports", false),
        .ring_size = pb_option_uint(options, "ring-size", 4096, 64, 32768),
        .max_frame_bytes = pb_option_uint(options, "max-frame-bytes", 0, 64, 16128),
        .pool_kind = pb_option_choice(options, "mempool", PB_POOL_RING, pools),
        .mbufs = pb_option_uint(options, "mbufs", 0, 512, 1U << 24),
        .footprint = pb_option_bool(options, "footprint", false),
        .link_timeout_ms = pb_option_uint(options, "link-timeout-ns", 15 * PB_NS_PER_S, NS_PER_MS,
                                          3600 * PB_NS_PER_S) /
                           NS_PER_MS,
    };
    if (read_queues(settings, options, error) < 0 || read_peer_macs(settings, options, error) < 0)
        return -1;
    if (pb_option_bool(options, "pipeline", false)) {
        settings->finish_chain = pb_option_string(options, "finish-nf", "aes");
        settings->pipeline_ring_size =
            pb_option_uint(options, "pipeline-ring-size", 1024, NF_MAX_BURST, 1U << 20);
        settings->own_threads = true;
    }
    return pb_options_check(options, error);
}
