/* The queues of vhost-user devices that a program serves itself, through DPDK's vhost library. */
#ifndef PACE_PRELOAD_VHOST_H
#define PACE_PRELOAD_VHOST_H

#include <stdint.h>

void pace_vhost_polled(int device, uint16_t queue, uint16_t count, uint16_t asked);

#endif
