/* ARP and IPv6 neighbour discovery for the test addresses, and a router's complaints. */
#ifndef POLLBENCH_GENERATOR_NEIGHBOUR_H
#define POLLBENCH_GENERATOR_NEIGHBOUR_H

#include "apps/generator/frames.h"

#define NEIGHBOUR_REPLY_BYTES (86 + MAX_TAGS * VLAN_BYTES)

/* Writes the answer and returns its length, or returns 0 if the frame asks nothing of us. */
unsigned neighbour_answer(const struct frames *frames, const struct rte_ether_addr *mac,
                          const uint8_t *frame, unsigned bytes,
                          uint8_t reply[NEIGHBOUR_REPLY_BYTES]);
/* Writes a learning frame from one of a side's stations, and returns its length. It asks for that
 * side's gateway, or without one announces the station. */
unsigned neighbour_ask(const struct frames *frames, const struct rte_ether_addr *mac, unsigned side,
                       uint32_t station, uint8_t frame[NEIGHBOUR_REPLY_BYTES]);
/* Whether the frame is the answer of that side's gateway, whose address is then in *mac. */
bool neighbour_is_gateway(const struct frames *frames, unsigned side, const uint8_t *frame,
                          unsigned bytes, struct rte_ether_addr *mac);

enum complaint {
    COMPLAINT_NONE,
    COMPLAINT_NO_ROUTE,
    COMPLAINT_NO_NEIGHBOUR,
    COMPLAINT_OVER_MTU,
    COMPLAINT_KINDS,
};

/* What an ICMP error, or a fragment, says about frames that will not come back whole. */
enum complaint neighbour_complaint(const uint8_t *frame, unsigned bytes);

#endif
