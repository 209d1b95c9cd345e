/* The router's network interfaces and their neighbours. */
#ifndef POLLBENCH_XDP_INTERFACES_H
#define POLLBENCH_XDP_INTERFACES_H

#include <jansson.h>
#include <net/ethernet.h>
#include <net/if.h>

#include "common/options.h"
#include "xdp/maps.h"

struct interface {
    char name[IF_NAMESIZE];
    unsigned ifindex;
    struct ether_addr mac;
    struct ether_addr peer_mac;
    char driver[32];
    uint64_t speed_bps; /* 0 if unknown */
};

struct interfaces {
    unsigned count;
    struct interface each[ROUTER_PORTS];
};

/* Reads --interfaces and --peer-mac. */
int interfaces_find(struct interfaces *interfaces, struct pb_options *options,
                    struct pb_error *error);
json_t *interfaces_to_json(const struct interfaces *interfaces);

#endif
