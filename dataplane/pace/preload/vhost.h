/* The queues of vhost-user devices that a program serves itself, through DPDK's vhost library. */
#ifndef PACE_PRELOAD_VHOST_H
#define PACE_PRELOAD_VHOST_H

#include "pace/preload/hooks.h"

uint16_t pace_vhost_dequeue(pace_dequeue_fn *next, int device, uint16_t queue, void *pool,
                            void *packets, uint16_t asked);

#endif
