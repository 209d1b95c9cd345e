#include "nf/routes.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/random.h"
#include "common/test_flows.h"
#include "nf/route_dialects.h"

const char nf_routes_declaration[] = PB_DECLARATION({
    "group": "routes",
    "help": "For routing by longest prefix",
    "options": {
        "routes_file": {"unit": "file", "help": "routes to load"},
        "routes": {
            "unit": "count", "range": [1, 1e6], "default": 16, "when": {"routes_file": [null]},
            "help": "routes to generate, per IP version"
        }
    }
});

/* Next hops 1 to 3 serve the default route and the two test networks. The others differ in
 * nothing but their number, which keeps a lookup table from merging neighbouring routes. */
#define FIXED_ROUTES 3
#define GENERATED_NEXT_HOPS 64

static int parse_mac(const struct nf_line *line, const char *text, uint8_t mac[6])
{
    bool valid = strlen(text) == strlen("00:00:00:00:00:00");
    for (size_t i = 0; valid && i < 6; i++) {
        const char *pair = text + 3 * i;
        valid = strspn(pair, "0123456789abcdefABCDEF") == 2 && strchr(":-", pair[2]) != NULL;
        mac[i] = (uint8_t)strtoul(pair, NULL, 16);
    }
    return valid ? 0 : nf_line_fail(line, "'%.40s' is not a MAC address", text);
}

static int number_next_hop(const struct nf_line *line, struct nf_routes *routes,
                           const struct nf_next_hop *wanted)
{
    for (unsigned number = 1; number <= routes->last_next_hop; number++) {
        const struct nf_next_hop *known = &routes->next_hops[number];
        if (known->port == wanted->port && known->gateway == wanted->gateway &&
            known->has_mac == wanted->has_mac &&
            memcmp(known->mac, wanted->mac, sizeof(known->mac)) == 0)
            return (int)number;
    }
    if (routes->last_next_hop == NF_MAX_NEXT_HOPS)
        return nf_line_fail(line, "more than %d different next hops", NF_MAX_NEXT_HOPS);
    routes->next_hops[++routes->last_next_hop] = *wanted;
    return (int)routes->last_next_hop;
}

int nf_route_set(const struct nf_line *line, struct nf_route *route, struct nf_route_reader *reader,
                 const struct nf_prefix *prefix, const struct nf_next_hop *next_hop)
{
    int number = next_hop == NULL ? NF_NO_ROUTE : number_next_hop(line, reader->routes, next_hop);
    *route =
        (struct nf_route){prefix->address, line->number,    (uint16_t)number,
                          prefix->length,  prefix->is_ipv6, .is_alternative = line->is_dialect};
    return number < 0 ? -1 : 0;
}

static int parse_route(const struct nf_line *line, void *entry, void *context)
{
    struct nf_route_reader *reader = context;
    struct nf_prefix prefix;
    struct nf_next_hop next_hop = {.has_mac = line->field_count == 3};
    if (nf_parse_prefix(line, line->fields[0], &prefix) < 0 ||
        nf_parse_egress_port(line, line->fields[1], reader->port_count, &next_hop.port) < 0 ||
        (next_hop.has_mac && parse_mac(line, line->fields[2], next_hop.mac) < 0))
        return -1;
    return nf_route_set(line, entry, reader, &prefix, &next_hop);
}

static int compare_prefixes(const struct nf_route *a, const struct nf_route *b)
{
    if (a->is_ipv6 != b->is_ipv6)
        return a->is_ipv6 - b->is_ipv6;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return a->length - b->length;
}

static int compare_routes(const void *left, const void *right)
{
    const struct nf_route *a = left;
    const struct nf_route *b = right;
    int order = compare_prefixes(a, b);
    return order != 0 ? order : (a->line > b->line) - (a->line < b->line);
}

static int read_routes(struct nf_routes *routes, const char *path, unsigned port_count,
                       struct pb_error *error)
{
    const struct nf_format format = {
        .entries = "routes",
        .fix = "write each route as PREFIX PORT [NEXT-HOP-MAC], such as: 198.19.0.0/16 0; or as "
               "l3fwd, bgpdump -m or ip route do",
        .min_fields = 2,
        .max_fields = 3,
        .max_entries = 2 * pb_declared_limit(nf_routes_declaration, "routes"),
        .entry_bytes = sizeof(struct nf_route),
        .parse = parse_route,
        .dialects = nf_route_dialects,
    };
    struct nf_route_reader context = {.routes = routes, .port_count = port_count};
    routes->list = nf_read_table(path, &format, &context, &routes->count, error);
    return routes->list == NULL ? -1 : 0;
}

/* Roughly as in the Internet's routing table, where /24 and /48 make up over half. */
static unsigned draw_length(bool is_ipv6, uint64_t random)
{
    static const uint8_t percentile[] = {60, 70, 82, 88, 93, 96, 98, 99, 100};
    static const uint8_t lengths[2][sizeof(percentile)] = {
        {24, 23, 22, 21, 20, 19, 18, 17, 16},
        {48, 44, 32, 40, 36, 46, 47, 42, 29},
    };
    unsigned rank = 0;
    while (random % 100 >= percentile[rank])
        rank++;
    return lengths[is_ipv6][rank];
}

/* A permutation of the numbers of this many bits, so that no prefix is drawn twice. */
static uint64_t scatter(uint64_t index, unsigned bits)
{
    const uint64_t mask = (UINT64_C(1) << bits) - 1;
    for (unsigned round = 0; round < 2; round++) {
        index = (index + bits) * (pb_random_at(0, round) | 1) & mask;
        index ^= index >> bits / 2;
    }
    return index;
}

/* IPv6 prefixes lie in 2400::/6. IPv4 ones are unicast, and outside the test networks. */
static bool draw_prefix(struct nf_route *route, uint64_t index)
{
    const unsigned shift = NF_ADDRESS_BITS - route->length;
    if (route->is_ipv6) {
        route->address = (nf_address)0x24 << 120 | (nf_address)scatter(index, route->length - 6U)
                                                       << shift;
        return true;
    }
    route->address = (nf_address)scatter(index, route->length) << shift;
    uint32_t address = (uint32_t)(route->address >> 96);
    unsigned first_byte = address >> 24;
    return first_byte != 0 && first_byte != 127 && first_byte < 224 &&
           address >> 17 != pb_test_ipv4(0, 0) >> 17;
}

static struct nf_route fixed_route(unsigned index, bool is_ipv6)
{
    struct nf_route route = {.next_hop = (uint16_t)(index + 1), .is_ipv6 = is_ipv6};
    if (index > 0) {
        uint8_t ipv6[16];
        pb_test_ipv6(index - 1, 0, ipv6);
        route.address =
            is_ipv6 ? nf_address_load(ipv6) : nf_address_from_ipv4(pb_test_ipv4(index - 1, 0));
        route.length = is_ipv6 ? 49 : 16;
    }
    return route;
}

static void generate_version(struct nf_route *list, size_t count, bool is_ipv6)
{
    uint64_t drawn[NF_ADDRESS_BITS + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        if (i < FIXED_ROUTES) {
            list[i] = fixed_route((unsigned)i, is_ipv6);
            continue;
        }
        list[i] = (struct nf_route){
            .next_hop = (uint16_t)(FIXED_ROUTES + 1 + i % (GENERATED_NEXT_HOPS - FIXED_ROUTES)),
            .length = (uint8_t)draw_length(is_ipv6, pb_random_at(0, i)),
            .is_ipv6 = is_ipv6,
        };
        while (!draw_prefix(&list[i], drawn[list[i].length]++))
            ;
    }
}

static int generate_routes(struct nf_routes *routes, size_t per_version, unsigned port_count,
                           struct pb_error *error)
{
    routes->list = calloc(2 * per_version, sizeof(*routes->list));
    if (routes->list == NULL)
        return pb_fail_lab(error, "use fewer routes", "no memory for %zu routes", per_version);
    routes->count = 2 * per_version;
    generate_version(routes->list, per_version, false);
    generate_version(routes->list + per_version, per_version, true);
    routes->last_next_hop = GENERATED_NEXT_HOPS;
    for (unsigned number = 1; number <= GENERATED_NEXT_HOPS; number++)
        routes->next_hops[number].port = NF_PAIRED_PORT;
    for (unsigned side = 0; side < 2 && port_count == 2; side++)
        routes->next_hops[fixed_route(side + 1, false).next_hop].port = (uint16_t)side;
    return 0;
}

/* Not even a default route forwards to this host, to the link or to a group (RFC 1812, section
 * 5.3.7; RFC 4291). These have no line, so they sort before a file's route for the same prefix. */
static int add_unroutable(struct nf_routes *routes, struct pb_error *error)
{
    const struct nf_route unroutable[] = {
        {.address = nf_address_from_ipv4(0x00000000), .length = 8},
        {.address = nf_address_from_ipv4(0x7f000000), .length = 8},
        {.address = nf_address_from_ipv4(0xe0000000), .length = 3},
        {.address = (nf_address)0xfe80 << 112, .length = 10, .is_ipv6 = true},
        {.address = (nf_address)0xff00 << 112, .length = 8, .is_ipv6 = true},
    };
    struct nf_route *list =
        realloc(routes->list, routes->count * sizeof(*list) + sizeof(unroutable));
    if (list == NULL)
        return pb_fail_lab(error, "use fewer routes", "no memory for %zu routes", routes->count);
    memcpy(list + routes->count, unroutable, sizeof(unroutable));
    routes->list = list;
    routes->count += sizeof(unroutable) / sizeof(*list);
    return 0;
}

static int sort_routes(struct nf_routes *routes, const char *path, struct pb_error *error)
{
    qsort(routes->list, routes->count, sizeof(*routes->list), compare_routes);
    size_t kept = 0;
    for (size_t i = 0; i < routes->count; i++) {
        const struct nf_route *route = &routes->list[i];
        const struct nf_route *last = kept > 0 ? &routes->list[kept - 1] : NULL;
        if (last == NULL || last->line == 0 || compare_prefixes(last, route) != 0) {
            routes->ipv4_count += !route->is_ipv6;
            routes->list[kept++] = *route;
        } else if (!route->is_alternative) {
            return pb_fail_input(error, "remove one of the two",
                                 "%s, line %u: line %u has a route for the same prefix", path,
                                 route->line, last->line);
        }
    }
    routes->count = kept;
    return 0;
}

int nf_routes_load(struct nf_routes *routes, struct pb_options *options, unsigned port_count,
                   struct pb_error *error)
{
    memset(routes, 0, sizeof(*routes));
    const char *path = pb_get_text(options, nf_routes_declaration, "routes_file");
    if (path != NULL && pb_option_given(options, "routes"))
        return pb_fail_input(error, "give only one", "--routes and --routes-file are both given");
    int status = 0;
    if (path != NULL) {
        status = read_routes(routes, path, port_count, error);
    } else {
        size_t per_version = pb_get_uint(options, nf_routes_declaration, "routes");
        status = generate_routes(routes, per_version, port_count, error);
    }
    if (status == 0 && add_unroutable(routes, error) == 0 && sort_routes(routes, path, error) == 0)
        return 0;
    free(routes->list);
    routes->list = NULL;
    return -1;
}
