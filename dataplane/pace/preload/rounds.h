/* Finds the rounds in a thread's polls, with no knowledge of its loop: it learns which queues the
 * thread polls, and when all of them have been empty since the last packet. */
#ifndef PACE_PRELOAD_ROUNDS_H
#define PACE_PRELOAD_ROUNDS_H

#include "pace/queue.h"

#define PACE_MAX_POLLED_QUEUES 256

struct pace_polled {
    const struct pace_queue *queue;
    uint64_t empty_in; /* the last round in which it was found empty */
    bool seen;         /* since the last sweep */
};

/* All zeroes knows no queue. */
struct pace_rounds {
    unsigned count;
    unsigned latest;
    unsigned empty_count;
    uint64_t round;
    bool changed;    /* the set of queues has; for the caller to clear */
    bool overflowed; /* so no round is ever known to be empty */
    struct pace_polled polled[PACE_MAX_POLLED_QUEUES];
};

/* Returns whether this poll completes an empty round. */
bool pace_rounds_note(struct pace_rounds *rounds, const struct pace_queue *queue, bool empty);

/* Forgets the queues that were not polled since the last sweep. */
void pace_rounds_sweep(struct pace_rounds *rounds);

#endif
