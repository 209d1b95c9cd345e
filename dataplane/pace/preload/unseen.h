/* Tells, by time alone, when a thread has work that pace cannot see: a loop whose queues are all
 * empty goes round much faster than one that serves a burst from somewhere else. */
#ifndef PACE_PRELOAD_UNSEEN_H
#define PACE_PRELOAD_UNSEEN_H

#include <stdbool.h>
#include <stdint.h>

struct pace_unseen {
    uint64_t round_start_ns; /* for the caller to move past its own waits */
    uint64_t fastest_ns;     /* of an empty round; 0 if unknown */
    uint64_t slow_run;
    uint64_t slow_ns;       /* of that run, */
    uint64_t least_slow_ns; /* and of its fastest round */
    unsigned sightings;
    uint64_t first_sighting_ns;
    bool noticed; /* such work, often enough to be sure */
};

/* Returns whether the round found nothing, and yet was slow. */
bool pace_unseen_note(struct pace_unseen *unseen, uint64_t now_ns, bool empty);

#endif
