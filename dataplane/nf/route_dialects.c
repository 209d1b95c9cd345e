/* Routes as other tools write them. Only l3fwd's name a port; the others get the paired one. */
#include "nf/route_dialects.h"

#include <stdio.h>

static bool is_one_of(const char *word, const char *const *words)
{
    while (*words != NULL && strcmp(word, *words) != 0)
        words++;
    return *words != NULL;
}

/* The field after this word, or "". */
static const char *value_of(const struct nf_line *line, const char *word)
{
    for (unsigned i = 0; i + 1 < line->field_count; i++)
        if (strcmp(line->fields[i], word) == 0)
            return line->fields[i + 1];
    return "";
}

static bool is_l3fwd(const struct nf_line *line)
{
    return line->fields[0][0] == 'R' && strchr(line->fields[0], '/') && line->field_count == 2;
}

static int parse_l3fwd(const struct nf_line *line, void *entry, void *context)
{
    struct nf_route_reader *reader = context;
    struct nf_prefix prefix;
    uint32_t port = 0;
    if (nf_parse_prefix(line, line->fields[0] + 1, &prefix) < 0 ||
        nf_parse_number(line, line->fields[1], "egress port", UINT8_MAX, &port) < 0)
        return -1;
    /* As l3fwd does: its own files list 16 ports. */
    if (port >= reader->port_count)
        return NF_NO_ENTRY;
    return nf_route_set(line, entry, reader, &prefix,
                        &(struct nf_next_hop){.port = (uint16_t)port});
}

static int route_by_gateway(const struct nf_line *line, void *entry, void *context,
                            const struct nf_prefix *prefix, const char *gateway)
{
    struct nf_prefix host = {0};
    if (*gateway != '\0' && nf_parse_address(line, gateway, &host) < 0)
        return -1;
    const struct nf_next_hop next_hop = {.port = NF_PAIRED_PORT, .gateway = host.address};
    return nf_route_set(line, entry, context, prefix, &next_hop);
}

static bool is_bgpdump(const struct nf_line *line)
{
    return strchr(line->fields[0], '|') != NULL;
}

/* TYPE|TIME|B|PEER|ITS-AS|PREFIX|PATH|..., with a line for each peer that has the prefix. */
static int parse_bgpdump(const struct nf_line *line, void *entry, void *context)
{
    struct nf_route_reader *reader = context;
    char text[256];
    snprintf(text, sizeof(text), "%s", line->fields[0]);
    char *rest = text;
    const char *parts[6];
    for (unsigned i = 0; i < 6; i++)
        parts[i] = strsep(&rest, "|");
    if (strncmp(text, "TABLE_DUMP", strlen("TABLE_DUMP")) != 0 || rest == NULL)
        return nf_line_fail(line, "not a line of a table as bgpdump -m writes it; a dump of "
                                  "updates is no table");
    struct nf_prefix prefix;
    if (nf_parse_prefix(line, parts[5], &prefix) < 0)
        return -1;
    const struct nf_prefix *last = &reader->last_prefix;
    if (reader->routes->last_next_hop > 0 && prefix.address == last->address &&
        prefix.length == last->length && prefix.is_ipv6 == last->is_ipv6)
        return NF_NO_ENTRY;
    reader->last_prefix = prefix;
    return route_by_gateway(line, entry, context, &prefix, parts[3]);
}

static const char *const DROPPING[] = {"blackhole", "unreachable", "prohibit", "throw", NULL};
/* The host's own addresses, and the further paths of the route above. */
static const char *const NO_ROUTES[] = {"local",     "broadcast", "anycast",
                                        "multicast", "nexthop",   NULL};

static bool is_ip_route(const struct nf_line *line)
{
    static const char *const words[] = {"via",   "dev",  "proto", "nhid", "metric",
                                        "encap", "from", "table", NULL};
    const char *first = line->fields[0];
    return is_one_of(first, DROPPING) || is_one_of(first, NO_ROUTES) ||
           (line->field_count > 2 && is_one_of(line->fields[1], words));
}

static int parse_ip_route(const struct nf_line *line, void *entry, void *context)
{
    if (is_one_of(line->fields[0], NO_ROUTES))
        return NF_NO_ENTRY;
    const char *table = value_of(line, "table");
    if ((*table && strcmp(table, "main") != 0) || *value_of(line, "from"))
        return nf_line_fail(line, "routing by source or in several tables is not possible; save "
                                  "`ip route show table NAME` for one table");
    const bool drops = is_one_of(line->fields[0], DROPPING);
    if (drops && line->field_count < 2)
        return nf_line_fail(line, "the prefix is missing");
    const char *gateway = value_of(line, "via");
    /* Only IPv6 routes have a preference. An IPv4 route says "via inet6" of an IPv6 gateway. */
    struct nf_prefix prefix = {.is_ipv6 = *value_of(line, "pref") || strchr(gateway, ':')};
    if (strcmp(line->fields[drops], "default") != 0 &&
        nf_parse_prefix(line, line->fields[drops], &prefix) < 0)
        return -1;
    if (drops)
        return nf_route_set(line, entry, context, &prefix, NULL);
    const char *other_version = value_of(line, "inet6");
    return route_by_gateway(line, entry, context, &prefix,
                            *other_version ? other_version : gateway);
}

const struct nf_dialect nf_route_dialects[] = {
    {is_l3fwd, parse_l3fwd},
    {is_bgpdump, parse_bgpdump},
    {is_ip_route, parse_ip_route},
    {0},
};
