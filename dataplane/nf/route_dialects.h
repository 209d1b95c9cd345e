#ifndef POLLBENCH_NF_ROUTE_DIALECTS_H
#define POLLBENCH_NF_ROUTE_DIALECTS_H

#include "nf/routes.h"
#include "nf/table_file.h"

/* The context of every parser of routes. */
struct nf_route_reader {
    struct nf_routes *routes;
    unsigned port_count;
    struct nf_prefix last_prefix;
};

extern const struct nf_dialect nf_route_dialects[];

/* Without a next hop, the route drops its packets. */
int nf_route_set(const struct nf_line *line, struct nf_route *route, struct nf_route_reader *reader,
                 const struct nf_prefix *prefix, const struct nf_next_hop *next_hop);

#endif
