/* The sending half of a run: goes through the phases, and sends what the schedule says is due. */
#ifndef POLLBENCH_GENERATOR_SENDER_H
#define POLLBENCH_GENERATOR_SENDER_H

#include <stdatomic.h>

#include "apps/generator/catch_up.h"
#include "apps/generator/rig.h"
#include "apps/generator/send_log.h"
#include "apps/generator/timeline.h"

enum phase {
    PHASE_WARMUP,
    PHASE_WINDOW,
    PHASE_TAIL,
    PHASE_DRAIN,
};

/* What both halves of a run are given. */
struct run_setup {
    struct rig *rig;
    struct trial *trial;
    struct timeline *timeline;
    uint32_t tag;
    double tick_ns;
    uint64_t window_ticks; /* when the window starts; every t_ns counts from there */
};

static inline double run_time_ns(const struct run_setup *setup, uint64_t ticks)
{
    return (double)(int64_t)(ticks - setup->window_ticks) * setup->tick_ns;
}

struct sender {
    struct run_setup setup;
    double last_turn_ns;
    double phase_end_ns;
    double overtime_end_ns;
    struct catch_up catch_up;
    uint64_t offered[MAX_DIRECTIONS]; /* in this phase */
    uint64_t last_burst_ticks;        /* 0 if the last turn sent nothing */

    /* Of the window. */
    uint64_t intended;
    uint64_t sent[MAX_DIRECTIONS];
    uint64_t refused;
    uint64_t sent_late;
    double window_ns;
    double longest_stall_ns;
    /* Of all phases. */
    uint64_t total_sent;
    uint64_t total_refused;
    uint64_t total_bytes;
    double drain_start_ns;

    /* Other threads use these. The counts above may be read once the phase is PHASE_DRAIN. */
    _Alignas(RTE_CACHE_LINE_SIZE) _Atomic enum phase phase;
    _Atomic uint64_t numbered[MAX_DIRECTIONS]; /* no window frame has this number or a higher one */
    _Atomic uint64_t stalled_stamp_ticks;      /* the last burst that a stall may have held up, */
    _Atomic uint64_t stalled_for_ticks;        /* and for how long */

    _Alignas(RTE_CACHE_LINE_SIZE) struct send_log logs[MAX_DIRECTIONS];
};

void sender_start(struct sender *sender, const struct run_setup *setup);
/* Sends at most a burst in each direction. Returns whether a new phase has begun. */
bool sender_turn(struct sender *sender, bool end_tail);

#endif
