/* An Rx queue or a ring, as something to wait for: how much it holds, and how it wakes a thread. */
#ifndef PACE_QUEUE_H
#define PACE_QUEUE_H

#include <stdatomic.h>
#include <stdbool.h>

#include "pace/pace.h"

/* A ring's stand-in for an Rx interrupt. */
struct pace_doorbell {
    atomic_bool armed;
    int fd;
};

struct pace_queue {
    struct pace_source source;
    struct pace_doorbell *doorbell; /* of a ring that a lane feeds, or of a foreign queue */
    bool foreign;                   /* neither a port's nor a ring: its source has only a depth */
};

uint32_t pace_queue_depth(const struct pace_queue *queue);
/* In the smallest frames. Rings and virtual links count as 10 Gbit/s. */
double pace_queue_line_rate_pps(const struct pace_queue *queue);

/* What signals while the queue is armed, or -1 if nothing does. */
int pace_queue_interrupt_fd(const struct pace_queue *queue);
/* Whether its interrupt can fail to come, as a device's can. */
bool pace_queue_may_miss(const struct pace_queue *queue);
void pace_queue_arm(const struct pace_queue *queue);
void pace_queue_disarm(const struct pace_queue *queue);

/* For the producer, after it has put packets on the ring. */
void pace_doorbell_ring(struct pace_doorbell *doorbell);

#endif
