#include "pace/preload/unseen.h"

/* Less than the work on any full burst. */
#define SLACK_NS 500
/* The first round after a wait or a burst is slow in any program, and an interrupt slows another.
 */
#define SLOW_RUN_TO_SIGHT 4
#define SIGHTINGS_TO_NOTICE 32
#define RUN_TO_NOTICE_NS 250000000
#define SLOWER_LOOP_RATIO 4
#define SLOWER_LOOP_NS 1500
#define SIGHTINGS_WITHIN_NS 1000000000

static void sight(struct pace_unseen *unseen, uint64_t now_ns)
{
    if (now_ns - unseen->first_sighting_ns > SIGHTINGS_WITHIN_NS) {
        unseen->first_sighting_ns = now_ns;
        unseen->sightings = 0;
    }
    unseen->noticed |= ++unseen->sightings >= SIGHTINGS_TO_NOTICE;
}

bool pace_unseen_note(struct pace_unseen *unseen, uint64_t now_ns, bool empty)
{
    uint64_t took_ns = now_ns - unseen->round_start_ns;
    unseen->round_start_ns = now_ns;
    if (empty && (unseen->fastest_ns == 0 || took_ns < unseen->fastest_ns))
        unseen->fastest_ns = took_ns;
    bool slow = empty && took_ns > 2 * unseen->fastest_ns + SLACK_NS;
    unseen->slow_run = slow ? unseen->slow_run + 1 : 0;
    unseen->slow_ns = slow ? unseen->slow_ns + took_ns : 0;
    if (unseen->slow_run == SLOW_RUN_TO_SIGHT)
        sight(unseen, now_ns);
    if (unseen->slow_run == 1 || took_ns < unseen->least_slow_ns)
        unseen->least_slow_ns = took_ns;
    if (unseen->slow_run <= SIGHTINGS_TO_NOTICE || unseen->slow_ns <= RUN_TO_NOTICE_NS)
        return slow;
    /* A little slower for good is a lower frequency or one more idle port, and no full burst. */
    if (unseen->least_slow_ns <= SLOWER_LOOP_RATIO * unseen->fastest_ns + SLOWER_LOOP_NS)
        unseen->fastest_ns = unseen->least_slow_ns;
    else
        unseen->noticed = true;
    return slow;
}
