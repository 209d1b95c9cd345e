#include "nf/exact_match.h"

#include <stdlib.h>

#include "common/test_flows.h"
#include "nf/flow.h"
#include "nf/table_file.h"

const char nf_flows_declaration[] = PB_DECLARATION({
    "group": "flows",
    "help": "For forwarding by five-tuple",
    "traits": ["matches_flows"],
    "options": {
        "flows_file": {"unit": "file", "help": "five-tuples; default: the traffic's"},
        "flows": {
            "unit": "count", "range": [1, 1e6], "default": 1, "internal": true,
            "help": "the generator's flows to enter, per direction"
        },
        "flows_ip": {"choices": ["ipv4", "ipv6"], "internal": true, "help": "of those flows"},
        "flows_protocol": {"choices": ["udp", "tcp"], "internal": true, "help": "of those flows"}
    }
});

struct flow_table {
    struct rte_hash *hash;
    uint8_t *ports; /* by position in the hash table */
    struct nf_egress egress[NF_MAX_PORTS];
};

struct flow_entry {
    struct nf_flow flow;
    uint16_t port;
    unsigned line;
};

static struct flow_table *allocate_table(const struct nf_setup *setup, uint32_t capacity)
{
    struct flow_table *table = nf_allocate(setup, sizeof(*table));
    if (table == NULL)
        return NULL;
    for (uint16_t port = 0; port < setup->ports->count; port++)
        table->egress[port] = nf_egress_to_peer(setup->ports, port);
    table->hash = nf_flow_table_create(setup, capacity);
    table->ports = nf_allocate(setup, capacity);
    return table->hash == NULL || table->ports == NULL ? NULL : table;
}

static int add_flow(const struct nf_setup *setup, struct flow_table *table,
                    const struct nf_flow *flow, unsigned port)
{
    int32_t position = rte_hash_add_key(table->hash, flow);
    if (position < 0)
        return pb_fail_lab(setup->error, "use fewer flows", "cannot add a flow to its table: %s",
                           strerror(-position));
    table->ports[position] = (uint8_t)port;
    return 0;
}

static int parse_flow(const struct nf_line *line, void *out, void *port_count)
{
    struct flow_entry *entry = out;
    const char *const *field = line->fields;
    struct nf_prefix hosts[2];
    uint32_t ports[2];
    uint8_t protocol = 0;
    if (nf_parse_protocol(line, field[0], &protocol) < 0)
        return -1;
    for (unsigned end = 0; end < 2; end++)
        if (nf_parse_address(line, field[1 + 2 * end], &hosts[end]) < 0 ||
            nf_parse_number(line, field[2 + 2 * end], "port", UINT16_MAX, &ports[end]) < 0)
            return -1;
    if (hosts[0].is_ipv6 != hosts[1].is_ipv6)
        return nf_line_fail(line, "one address is IPv4 and the other IPv6");
    if (!nf_protocol_has_ports(protocol) && (ports[0] | ports[1]) != 0)
        return nf_line_fail(line, "protocol %u has no ports, so both must be 0", protocol);
    entry->flow = (struct nf_flow){.source_port = htobe16(ports[0]),
                                   .destination_port = htobe16(ports[1]),
                                   .protocol = protocol,
                                   .is_ipv6 = hosts[0].is_ipv6};
    nf_address_store(hosts[0].address, entry->flow.source);
    nf_address_store(hosts[1].address, entry->flow.destination);
    entry->line = line->number;
    return nf_parse_egress_port(line, field[5], *(unsigned *)port_count, &entry->port);
}

static struct flow_table *read_table(const struct nf_setup *setup, const char *path)
{
    static const struct nf_format format = {
        .entries = "flows",
        .fix = "write each flow as PROTOCOL SOURCE PORT DESTINATION PORT EGRESS-PORT, such as: "
               "udp 198.18.0.1 1024 198.19.0.1 9 0",
        .min_fields = 6,
        .max_fields = 6,
        .max_entries = 2 * (size_t)PB_TEST_MAX_FLOWS,
        .entry_bytes = sizeof(struct flow_entry),
        .parse = parse_flow,
    };
    unsigned port_count = setup->ports->count;
    size_t count = 0;
    struct flow_entry *entries = nf_read_table(path, &format, &port_count, &count, setup->error);
    struct flow_table *table = entries == NULL ? NULL : allocate_table(setup, (uint32_t)count);
    for (size_t i = 0; table != NULL && i < count; i++) {
        if (rte_hash_lookup(table->hash, &entries[i].flow) >= 0) {
            pb_error_set(setup->error, PB_ERROR_INPUT, "remove one of the two",
                         "%s, line %u: an earlier line has the same flow", path, entries[i].line);
            table = NULL;
        } else if (add_flow(setup, table, &entries[i].flow, entries[i].port) < 0) {
            table = NULL;
        }
    }
    free(entries);
    return table;
}

static void set_test_flow(struct nf_flow *flow, uint32_t index, unsigned direction)
{
    const struct pb_test_flow test = pb_test_flow(index, direction);
    flow->source_port = htobe16(test.src_port);
    flow->destination_port = htobe16(test.dst_port);
    if (flow->is_ipv6) {
        pb_test_ipv6(direction, test.src_host, flow->source);
        pb_test_ipv6(!direction, test.dst_host, flow->destination);
    } else {
        nf_address_store(nf_address_from_ipv4(pb_test_ipv4(direction, test.src_host)),
                         flow->source);
        nf_address_store(nf_address_from_ipv4(pb_test_ipv4(!direction, test.dst_host)),
                         flow->destination);
    }
}

/* Two ports face the two test networks. Over more, flows are spread evenly, as in Tang et al. */
static struct flow_table *generate_table(const struct nf_setup *setup)
{
    const uint32_t count = pb_get_uint(setup->options, nf_flows_declaration, "flows");
    const bool is_tcp = pb_get_uint(setup->options, nf_flows_declaration, "flows_protocol") == 1;
    struct nf_flow flow = {
        .is_ipv6 = (uint16_t)pb_get_uint(setup->options, nf_flows_declaration, "flows_ip"),
        .protocol = is_tcp ? IPPROTO_TCP : IPPROTO_UDP,
    };
    const unsigned ports = setup->ports->count;
    const unsigned directions = RTE_MIN(ports, 2U);
    struct flow_table *table = allocate_table(setup, count * directions);
    for (unsigned direction = 0; table != NULL && direction < directions; direction++) {
        for (uint32_t index = 0; index < count; index++) {
            set_test_flow(&flow, index, direction);
            if (add_flow(setup, table, &flow, ports == 2 ? !direction : index % ports) < 0)
                return NULL;
        }
    }
    return table;
}

static void *build_table(const struct nf_setup *setup)
{
    const char *path = pb_get_text(setup->options, nf_flows_declaration, "flows_file");
    return path != NULL ? read_table(setup, path) : generate_table(setup);
}

void *nf_exact_match_create(const struct nf_setup *setup)
{
    return nf_per_node(setup, build_table);
}

uint16_t nf_exact_match_forward(void *state, struct rte_mbuf **packets, uint16_t count,
                                struct nf_drops *drops)
{
    const struct flow_table *table = state;
    struct nf_flow_burst burst;
    count = nf_flow_table_lookup(table->hash, packets, count, drops, &burst);
    uint16_t kept = 0;
    for (unsigned i = 0; i < count; i++) {
        const int32_t position = burst.positions[i];
        if (!nf_survives(drops, packets[i], position < 0 ? NF_DROP_NO_FLOW : NF_PASS))
            continue;
        nf_send_to(packets[i], nf_frame(packets[i]), &table->egress[table->ports[position]]);
        packets[kept++] = packets[i];
    }
    return kept;
}
