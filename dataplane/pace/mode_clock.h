/* The time spent in each of a few modes. One thread switches while another reads, and the time in
 * the present mode counts even if the first thread is blocked. */
#ifndef PACE_MODE_CLOCK_H
#define PACE_MODE_CLOCK_H

#include <pthread.h>
#include <stdint.h>

enum pace_mode {
    PACE_MODE_INTERRUPT,
    PACE_MODE_SLEEP,
    PACE_MODE_SPIN,  /* since no wait is short enough */
    PACE_MODE_HEAVY, /* polling, since the load is too heavy to wait */
    PACE_MODES,
};

struct pace_mode_clock {
    pthread_mutex_t lock;
    enum pace_mode mode; /* the switching thread may read it freely */
    uint64_t since_ns;
    uint64_t spent_ns[PACE_MODES];
};

void pace_mode_clock_start(struct pace_mode_clock *clock, enum pace_mode mode, uint64_t now_ns);
void pace_mode_clock_switch(struct pace_mode_clock *clock, enum pace_mode mode, uint64_t now_ns);
void pace_mode_clock_zero(struct pace_mode_clock *clock, uint64_t now_ns);
void pace_mode_clock_add_to(struct pace_mode_clock *clock, uint64_t now_ns,
                            double spent_ns[PACE_MODES]);

#endif
