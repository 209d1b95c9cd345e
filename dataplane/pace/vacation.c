#include "pace/vacation.h"

#include <math.h>

#define AIM 0.96
/* Nearly the whole of a vacation counts towards a tail, so any jitter would make packets late. */
#define TAIL_AIM 0.88
#define LEAST_HEADROOM 0.25
#define MEMORY_PACKETS 512.0

double pace_vacation_ns(const struct pace_vacations *vacations, bool first)
{
    struct pace_budget aim = vacations->budget;
    /* Near saturation a backlog may grow before it shrinks, and short sleeps cost little more. */
    double headroom = fmax(LEAST_HEADROOM, 1 - vacations->load * vacations->load);
    aim.wait_ns *= aim.allowance < PACE_TAIL_ALLOWANCE ? TAIL_AIM * headroom : AIM;
    /* A burst may end just as a sleep begins, and then all that it brought waits to the end. A
     * first sleep in which nothing is late makes up for that last one. */
    if (first)
        aim.allowance = 0;
    double without_work_ns = pace_budget_vacation_ns(&aim);
    /* A packet waits for its burst, twice over. That grows with the vacation until it is full. */
    return without_work_ns * fmax(1 - 2 * vacations->full_burst_ns / aim.wait_ns,
                                  1 / (1 + 2 * vacations->load * without_work_ns / aim.wait_ns));
}

/* A cycle counts for as much as it carried, so what a burst taught lasts through the silence. */
void pace_vacations_learn(struct pace_vacations *vacations, const struct pace_cycle *cycle)
{
    struct pace_budget *budget = &vacations->budget;
    double packets = (double)cycle->packets;
    double busy_ns = (double)cycle->busy_ns;
    double weight = fmin(0.5, packets / MEMORY_PACKETS);
    pace_approach(&vacations->load, busy_ns / fmax(1, busy_ns + (double)cycle->vacation_ns),
                  weight);
    if (cycle->wait.kind != PACE_SLEEP || cycle->packets == 0)
        return;
    double hop_share = pace_budget_hop_share(budget, cycle);
    pace_approach(&budget->hop_share, hop_share,
                  hop_share > budget->hop_share ? 2 * weight : weight / 8);
    pace_approach(&vacations->full_burst_ns, budget->burst * busy_ns / packets, weight);
}
