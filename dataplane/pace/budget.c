#include "pace/budget.h"

#include <math.h>

#define MAX_DEBT_NS 1e6
#define FIRST_BAR_NS 32e6
#define LONGEST_BAR_NS 2e9
#define BAR_GROWTH 4

double pace_budget_vacation_ns(const struct pace_budget *budget)
{
    return budget->wait_ns / (1 - budget->allowance);
}

static double late_share(const struct pace_budget *budget, double longest_wait_ns)
{
    return longest_wait_ns > budget->wait_ns ? 1 - budget->wait_ns / longest_wait_ns : 0;
}

double pace_budget_excess_ns(const struct pace_budget *budget, const struct pace_cycle *cycle,
                             double wake_ns)
{
    double vacation_ns = (double)cycle->vacation_ns;
    double packets = (double)cycle->packets;
    double late = 0;
    if (cycle->wait.kind == PACE_SLEEP) {
        late = late_share(budget, vacation_ns);
    } else if (cycle->packets > 0) {
        /* The packet that raised the interrupt waited for all of the wake-up. */
        double others = late_share(budget, fmin(vacation_ns, wake_ns));
        late = ((others > 0) + (packets - 1) * others) / packets;
    }
    return (late - budget->allowance) * (vacation_ns + (double)cycle->busy_ns);
}

bool pace_standing_charge(struct pace_standing *standing, double excess_ns)
{
    /* One stall of the host, which spinning would have met too, is not enough. */
    standing->debt_ns = fmax(0, standing->debt_ns + fmin(excess_ns, MAX_DEBT_NS / 2));
    return standing->debt_ns > MAX_DEBT_NS;
}

void pace_standing_bar(struct pace_standing *standing, const struct pace_budget *budget,
                       uint64_t now_ns)
{
    bool relapse = now_ns < standing->barred_until_ns + standing->bar_ns;
    double bar_ns = FIRST_BAR_NS;
    if (relapse)
        bar_ns = fmin((double)standing->bar_ns * BAR_GROWTH, LONGEST_BAR_NS);
    /* Long enough for the late packets to be a small part of the allowance. */
    standing->bar_ns = (uint64_t)fmax(bar_ns, BAR_GROWTH * standing->debt_ns / budget->allowance);
    standing->barred_until_ns = now_ns + standing->bar_ns;
    standing->debt_ns = 0;
}
