#include "pace/mode_clock.h"

#include <string.h>

static void lock_and_advance(struct pace_mode_clock *clock, uint64_t now_ns)
{
    pthread_mutex_lock(&clock->lock);
    if (now_ns > clock->since_ns) {
        clock->spent_ns[clock->mode] += now_ns - clock->since_ns;
        clock->since_ns = now_ns;
    }
}

void pace_mode_clock_start(struct pace_mode_clock *clock, enum pace_mode mode, uint64_t now_ns)
{
    *clock = (struct pace_mode_clock){.mode = mode, .since_ns = now_ns};
    pthread_mutex_init(&clock->lock, NULL);
}

void pace_mode_clock_switch(struct pace_mode_clock *clock, enum pace_mode mode, uint64_t now_ns)
{
    lock_and_advance(clock, now_ns);
    clock->mode = mode;
    pthread_mutex_unlock(&clock->lock);
}

void pace_mode_clock_zero(struct pace_mode_clock *clock, uint64_t now_ns)
{
    lock_and_advance(clock, now_ns);
    memset(clock->spent_ns, 0, sizeof(clock->spent_ns));
    pthread_mutex_unlock(&clock->lock);
}

void pace_mode_clock_add_to(struct pace_mode_clock *clock, uint64_t now_ns,
                            double spent_ns[PACE_MODES])
{
    lock_and_advance(clock, now_ns);
    for (unsigned mode = 0; mode < PACE_MODES; mode++)
        spent_ns[mode] += (double)clock->spent_ns[mode];
    pthread_mutex_unlock(&clock->lock);
}
