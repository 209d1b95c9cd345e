/* DPDK's af_packet driver neither shows its sockets nor counts what their rings drop. */
#ifndef POLLBENCH_GENERATOR_PACKET_SOCKETS_H
#define POLLBENCH_GENERATOR_PACKET_SOCKETS_H

#include <stdint.h>

/* Finds this process's packet sockets, and lets each have a ring's worth of frames in flight. */
void packet_sockets_adopt(void);
/* Frames that found their rings full, ever. */
uint64_t packet_sockets_dropped(void);

#endif
