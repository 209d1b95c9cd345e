#include "pace/preload/rounds.h"

static void start_round(struct pace_rounds *rounds)
{
    rounds->round++;
    rounds->empty_count = 0;
}

static struct pace_polled *find_or_add(struct pace_rounds *rounds, const struct pace_queue *queue)
{
    /* Loops take their queues in order, so the one after the latest is nearly always it. */
    for (unsigned tries = 0; tries < rounds->count; tries++) {
        rounds->latest = rounds->latest + 1 < rounds->count ? rounds->latest + 1 : 0;
        if (rounds->polled[rounds->latest].queue == queue)
            return &rounds->polled[rounds->latest];
    }
    if (rounds->count == PACE_MAX_POLLED_QUEUES) {
        rounds->overflowed = true;
        return NULL;
    }
    rounds->changed = true;
    rounds->polled[rounds->count] = (struct pace_polled){.queue = queue};
    start_round(rounds);
    return &rounds->polled[rounds->count++];
}

bool pace_rounds_note(struct pace_rounds *rounds, const struct pace_queue *queue, bool empty)
{
    struct pace_polled *polled = rounds->overflowed ? NULL : find_or_add(rounds, queue);
    if (polled == NULL)
        return false;
    polled->seen = true;
    if (empty && polled->empty_in != rounds->round) {
        polled->empty_in = rounds->round;
        rounds->empty_count++;
    }
    if (empty && rounds->empty_count < rounds->count)
        return false;
    start_round(rounds);
    return empty;
}

void pace_rounds_sweep(struct pace_rounds *rounds)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < rounds->count; i++) {
        if (rounds->polled[i].seen) {
            rounds->polled[i].seen = false;
            rounds->polled[kept++] = rounds->polled[i];
        }
    }
    if (kept == rounds->count)
        return;
    rounds->count = kept;
    rounds->changed = true;
    start_round(rounds);
}
