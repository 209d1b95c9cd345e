/* Answers ARP and IPv6 neighbour solicitations for the test addresses. */
#ifndef POLLBENCH_GENERATOR_NEIGHBOUR_H
#define POLLBENCH_GENERATOR_NEIGHBOUR_H

#include "apps/generator/frames.h"

#define NEIGHBOUR_REPLY_BYTES 86

/* Writes the answer and returns its length, or returns 0 if the frame asks nothing of us. */
unsigned neighbour_answer(const struct frames *frames, const struct rte_ether_addr *mac,
                          const uint8_t *frame, unsigned bytes,
                          uint8_t reply[NEIGHBOUR_REPLY_BYTES]);

#endif
