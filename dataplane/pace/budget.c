#include "pace/budget.h"

#include <math.h>

/* The next hop is out of sight. This is a virtio guest that does little with each packet, or a
 * 10 Gbit/s wire with frames of 400 bytes. */
#define HOP_NS_PER_PACKET 340
/* A hop that carries the load at all keeps H under V. One that only just does, never catches up. */
#define MOST_HOP_SHARE 2

/* The debt that a way of waiting may run up: the allowance of this span, within a limit. */
#define DEBT_SPAN_NS 300e6
#define MOST_DEBT_NS 8e6
#define MOST_CHARGE_NS 10e6
#define FIRST_BAR_NS 32e6
#define LONGEST_RELAPSE_BAR_NS 2e9
#define LONGEST_BAR_NS 30e9
#define BAR_GROWTH 4

double pace_budget_vacation_ns(const struct pace_budget *budget)
{
    double shortest = fmin(1, budget->hop_share);
    double longest = fmax(1, budget->hop_share);
    return budget->wait_ns / (longest - budget->allowance * (longest - shortest));
}

/* The largest is the first, with what came in the vacation. */
static double burst_packets(const struct pace_budget *budget, const struct pace_cycle *cycle)
{
    double away =
        (double)cycle->vacation_ns / fmax(1, (double)(cycle->vacation_ns + cycle->busy_ns));
    return fmin(fmax(1, away * (double)cycle->packets),
                budget->burst == 0 ? PACE_USUAL_BURST : budget->burst);
}

/* Twice: the work on the last burst before the vacation keeps the thread from its queue too. */
double pace_budget_burst_ns(const struct pace_budget *budget, const struct pace_cycle *cycle)
{
    if (cycle->packets == 0)
        return 0;
    return 2 * (double)cycle->busy_ns * burst_packets(budget, cycle) / (double)cycle->packets;
}

double pace_budget_hop_share(const struct pace_budget *budget, const struct pace_cycle *cycle)
{
    double behind_ns = fmax((double)cycle->packets * HOP_NS_PER_PACKET - (double)cycle->busy_ns,
                            burst_packets(budget, cycle) * HOP_NS_PER_PACKET);
    return fmin(MOST_HOP_SHARE, behind_ns / fmax(1, (double)cycle->vacation_ns));
}

double pace_budget_late_share(const struct pace_budget *budget, const struct pace_cycle *cycle,
                              double wake_ns)
{
    struct pace_cycle waited = *cycle;
    if (cycle->wait.kind == PACE_AWAIT_INTERRUPT)
        waited.vacation_ns = (uint64_t)fmin((double)cycle->vacation_ns, wake_ns);
    double first_ns = (double)waited.vacation_ns;
    double last_ns = first_ns * pace_budget_hop_share(budget, &waited);
    double over_ns =
        fmax(first_ns, last_ns) + pace_budget_burst_ns(budget, cycle) - budget->wait_ns;
    return over_ns <= 0 ? 0 : over_ns / fmax(over_ns, fabs(first_ns - last_ns));
}

double pace_budget_excess_ns(const struct pace_budget *budget, const struct pace_cycle *cycle,
                             double wake_ns)
{
    return (pace_budget_late_share(budget, cycle, wake_ns) - budget->allowance) *
           (double)(cycle->vacation_ns + cycle->busy_ns);
}

bool pace_standing_charge(struct pace_standing *standing, const struct pace_budget *budget,
                          double excess_ns)
{
    double charge_ns = fmin(excess_ns, MOST_CHARGE_NS);
    standing->debt_ns += fmin(charge_ns, standing->excused_ns);
    standing->excused_ns = fmax(charge_ns, standing->excused_ns);
    if (standing->debt_ns < 0) {
        standing->excused_ns = fmax(0, standing->excused_ns + standing->debt_ns);
        standing->debt_ns = 0;
    }
    double usual_ns = fmin(budget->allowance * DEBT_SPAN_NS, MOST_DEBT_NS);
    return standing->debt_ns > (standing->limit_ns == 0 ? usual_ns : standing->limit_ns);
}

void pace_standing_clear(struct pace_standing *standing)
{
    standing->debt_ns = 0;
    standing->excused_ns = 0;
}

void pace_standing_bar(struct pace_standing *standing, const struct pace_budget *budget,
                       uint64_t now_ns)
{
    bool relapse = now_ns < standing->barred_until_ns + standing->bar_ns;
    double bar_ns = FIRST_BAR_NS;
    if (relapse)
        bar_ns = fmin((double)standing->bar_ns * BAR_GROWTH, LONGEST_RELAPSE_BAR_NS);
    /* Long enough for the late packets to be a small part of the allowance. */
    double repaid_ns = BAR_GROWTH * (standing->debt_ns + standing->excused_ns) / budget->allowance;
    standing->bar_ns = (uint64_t)fmin(fmax(bar_ns, repaid_ns), LONGEST_BAR_NS);
    standing->barred_until_ns = now_ns + standing->bar_ns;
    pace_standing_clear(standing);
}
