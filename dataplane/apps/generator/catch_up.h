/* Spreads out the frames that fell due while the generator itself had lost its CPU.
 *
 * Sent back to back, they would overflow a DUT that keeps up easily with the rate that was asked
 * for, and the generator's stall would be billed to it as loss. So the schedule is played at twice
 * its speed until it has caught up, and faster only when far behind or near the end of a phase.
 */
#ifndef POLLBENCH_GENERATOR_CATCH_UP_H
#define POLLBENCH_GENERATOR_CATCH_UP_H

#include <math.h>

/* A longer gap between two turns of a loop is a stall. Its own work takes a few microseconds. */
#define STALL_NS 50e3
/* Each such stretch of lag adds the schedule's speed once more. */
#define CATCH_UP_HORIZON_NS 10e6

struct catch_up {
    double lag_ns;
    double previous_gap_ns;
};

/* Call it on every turn, with the time since the last turn and the time left in the phase. */
static inline void catch_up_turn(struct catch_up *catch_up, double gap_ns, double left_ns)
{
    double running_ns = gap_ns;
    /* Long gaps in a row are the pace of a slow host, and not stalls to make up for. */
    if (gap_ns > STALL_NS)
        running_ns = fmin(gap_ns, catch_up->previous_gap_ns);
    catch_up->previous_gap_ns = gap_ns;
    catch_up->lag_ns += gap_ns - running_ns;
    if (catch_up->lag_ns == 0)
        return;
    double horizon_ns = fmin(CATCH_UP_HORIZON_NS, left_ns / 2);
    double gained_ns = horizon_ns > 0 ? running_ns * (1 + catch_up->lag_ns / horizon_ns) : INFINITY;
    catch_up->lag_ns = fmax(0, catch_up->lag_ns - gained_ns);
}

#endif
