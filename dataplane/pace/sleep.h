/* Sleep services: the ways to give up the CPU for a set time. They need no EAL. */
#ifndef PACE_SLEEP_H
#define PACE_SLEEP_H

#include <stdint.h>

#include "common/declaration.h"

#define PACE_MAX_SLEEP_NS UINT64_C(1000000000)

extern const char pace_sleep_declaration[];

struct pace_sleep_service;

/* May be shared by threads. */
struct pace_sleeper {
    const struct pace_sleep_service *service;
    int fd;
};

/* Opens `nanosleep`, `nanosleep-precise` or `hr_sleep`. There is no fallback to another.
 * Returns 0, or -1 with the error set. */
int pace_sleeper_open(struct pace_sleeper *sleeper, const char *name, struct pb_error *error);

/* Each thread calls this before it sleeps with this service: timer slack is per thread. */
void pace_sleeper_enter(const struct pace_sleeper *sleeper);

/* Sleeps at least `sleep_ns`, which is at most PACE_MAX_SLEEP_NS, unless a signal arrives. */
void pace_sleep(const struct pace_sleeper *sleeper, uint64_t sleep_ns);

void pace_sleeper_close(struct pace_sleeper *sleeper);

#endif
