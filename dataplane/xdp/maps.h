/* The layout of the maps that the BPF program and its loader share. */
#ifndef POLLBENCH_XDP_MAPS_H
#define POLLBENCH_XDP_MAPS_H

#include <linux/types.h>

#define ROUTER_PORTS 2

/* Of the two route tries; the IPv4 one uses only the first four bytes of the address. */
struct route_key {
    __u32 length;
    __u8 address[16];
};
#define ROUTE_KEY_IPV4_BYTES 8

struct egress {
    __u8 macs[12];
    __u32 ifindex; /* 0 for no route */
};

/* A route's value is its next hop, resolved for each port on which a packet may come in. */
struct route_value {
    struct egress by_rx_port[ROUTER_PORTS];
};

#endif
