/* pollbench-xdp: loads the XDP router, fills its routes and reports its counters. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/if_link.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/control.h"
#include "common/report.h"
#include "nf/drops.h"
#include "nf/routes.h"
#include "xdp/interfaces.h"

static const char HELP[] =
    "Usage: pollbench-xdp --interfaces=NAME[,NAME] [--key=value]...\n"
    "Routes IPv4 and IPv6 in native XDP, for as long as it runs. It needs root. Requests and\n"
    "replies are JSON lines on standard input and output.\n\n"
    "  --peer-mac=MAC[,MAC]  the neighbour on each interface: 02:00:00:00:00:PORT\n";

/* The compiled router.bpf.c. */
static _Alignas(8) const unsigned char BPF_OBJECT[] = {
#include "router.bpf.h"
};

struct router {
    struct interfaces interfaces;
    struct nf_routes routes;
    struct bpf_object *object;
    int links[ROUTER_PORTS];
    unsigned link_count;
    uint64_t at_mark[NF_VERDICTS];
};

static struct bpf_map *route_trie(const struct router *router, bool is_ipv6)
{
    return bpf_object__find_map_by_name(router->object, is_ipv6 ? "ipv6_routes" : "ipv4_routes");
}

static int load(struct router *router, struct pb_error *error)
{
    const struct nf_routes *routes = &router->routes;
    router->object = bpf_object__open_mem(BPF_OBJECT, sizeof(BPF_OBJECT), NULL);
    if (router->object == NULL ||
        bpf_map__set_max_entries(route_trie(router, false), routes->ipv4_count) < 0 ||
        bpf_map__set_max_entries(route_trie(router, true), routes->count - routes->ipv4_count) <
            0 ||
        bpf_object__load(router->object) < 0)
        return pb_fail_lab(error, "run as root, on Linux 5.9 or later with BPF",
                           "cannot load the XDP program: %s", strerror(errno));
    return 0;
}

static struct route_value resolve(const struct router *router, unsigned number)
{
    const struct nf_next_hop *next_hop = &router->routes.next_hops[number];
    const struct interfaces *interfaces = &router->interfaces;
    struct route_value value = {0};
    for (uint16_t rx_port = 0; number != NF_NO_ROUTE && rx_port < interfaces->count; rx_port++) {
        const struct interface *out =
            &interfaces->each[nf_next_hop_port(next_hop, rx_port, interfaces->count)];
        struct egress *egress = &value.by_rx_port[rx_port];
        memcpy(egress->macs, next_hop->has_mac ? next_hop->mac : out->peer_mac.ether_addr_octet,
               ETH_ALEN);
        memcpy(egress->macs + ETH_ALEN, &out->mac, ETH_ALEN);
        egress->ifindex = out->ifindex;
    }
    return value;
}

static int add_routes(const struct router *router, struct pb_error *error)
{
    const int tries[] = {bpf_map__fd(route_trie(router, false)),
                         bpf_map__fd(route_trie(router, true))};
    for (size_t i = 0; i < router->routes.count; i++) {
        const struct nf_route *route = &router->routes.list[i];
        const struct route_value value = resolve(router, route->next_hop);
        struct route_key key = {.length = route->length};
        nf_address_store(route->address, key.address);
        if (bpf_map_update_elem(tries[route->is_ipv6], &key, &value, BPF_ANY) < 0)
            return pb_fail_lab(error, "use fewer routes", "the kernel refuses route %zu: %s", i + 1,
                               strerror(errno));
    }
    return 0;
}

/* Through a link, which the kernel removes when this process ends, however it does. */
static int attach(struct router *router, unsigned port, struct pb_error *error)
{
    const struct interface *interface = &router->interfaces.each[port];
    const struct bpf_program *program =
        bpf_object__find_program_by_name(router->object, PB_NAME("route_port%u", port));
    LIBBPF_OPTS(bpf_link_create_opts, native, .flags = XDP_FLAGS_DRV_MODE);
    const int link =
        bpf_link_create(bpf_program__fd(program), (int)interface->ifindex, BPF_XDP, &native);
    if (link == -EBUSY || link == -EEXIST)
        return pb_fail_lab(error, "end the program that attached it, or use another interface",
                           "%s already has an XDP program", interface->name);
    if (link < 0)
        return pb_fail_lab(error, "use a driver with native XDP, and an MTU that fits a page",
                           "cannot attach to %s (driver %s) in native mode: %s", interface->name,
                           interface->driver, strerror(-link));
    router->links[router->link_count++] = link;
    return 0;
}

static int start(struct router *router, struct pb_options *options, struct pb_error *error)
{
    if (interfaces_find(&router->interfaces, options, error) < 0 ||
        nf_routes_load(&router->routes, options, router->interfaces.count, error) < 0 ||
        pb_options_finish(options, error) < 0 || load(router, error) < 0 ||
        add_routes(router, error) < 0)
        return -1;
    free(router->routes.list);
    for (unsigned port = 0; port < router->interfaces.count; port++)
        if (attach(router, port, error) < 0)
            return -1;
    return 0;
}

static int read_verdicts(const struct router *router, uint64_t totals[NF_VERDICTS],
                         struct pb_error *error)
{
    const int map = bpf_object__find_map_fd_by_name(router->object, "verdicts");
    const int cpus = libbpf_num_possible_cpus();
    if (cpus <= 0)
        return pb_fail_lab(error, "mount /sys", "cannot count this host's CPUs");
    uint64_t per_cpu[cpus];
    for (uint32_t verdict = 0; verdict < NF_VERDICTS; verdict++) {
        if (bpf_map_lookup_elem(map, &verdict, per_cpu) < 0)
            return pb_fail_lab(error, "start it again", "cannot read the router's counters: %s",
                               strerror(errno));
        totals[verdict] = 0;
        for (int cpu = 0; cpu < cpus; cpu++)
            totals[verdict] += per_cpu[cpu];
    }
    return 0;
}

static int mark(void *context, const json_t *request, json_t *reply, struct pb_error *error)
{
    (void)request, (void)reply;
    struct router *router = context;
    return read_verdicts(router, router->at_mark, error);
}

/* There is no tx_packets: a BPF program does not learn whether the driver sent its packet. */
static int counters(void *context, const json_t *request, json_t *reply, struct pb_error *error)
{
    (void)request;
    const struct router *router = context;
    uint64_t totals[NF_VERDICTS];
    if (read_verdicts(router, totals, error) < 0)
        return -1;
    json_object_update_new(reply, pb_report_create());
    for (unsigned verdict = 0; verdict < NF_VERDICTS; verdict++) {
        const uint64_t grown = totals[verdict] - router->at_mark[verdict];
        pb_report_count(reply, "rx_packets", grown);
        pb_report_count(reply, verdict == NF_PASS ? "routed_packets" : "nf_drops", grown);
        if ((NF_ROUTER_REASONS | NF_REASON(NO_ROUTE)) >> verdict & 1)
            pb_report_count(reply, nf_drop_counter_name(verdict), grown);
    }
    return 0;
}

/* Before its reply, so that by then the interfaces are free for the next program. */
static int stop(void *context, const json_t *request, json_t *reply, struct pb_error *error)
{
    (void)request, (void)reply, (void)error;
    struct router *router = context;
    while (router->link_count > 0)
        close(router->links[--router->link_count]);
    return 0;
}

int main(int argc, char *argv[])
{
    static const struct pb_command commands[] = {
        {"mark", mark}, {"counters", counters}, {"stop", stop}, {NULL, NULL}};
    static struct router router;
    if (pb_help_wanted(argc, argv)) {
        fputs(HELP, stdout);
        pb_print_help(stdout, nf_routes_declaration);
        return 0;
    }
    pb_control_open();

    struct pb_error error = {0};
    struct pb_options *options = pb_options_from_words(argc - 1, argv + 1, &error);
    if (options == NULL || start(&router, options, &error) < 0)
        pb_control_fail(&error);
    pb_options_free(options);

    json_t *ready = pb_report_create();
    json_object_set_new(ready, "ports", interfaces_to_json(&router.interfaces));
    pb_control_send("ready", ready);
    pb_control_serve(commands, &router);
    bpf_object__close(router.object);
    return EXIT_SUCCESS;
}
