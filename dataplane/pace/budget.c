#include "pace/budget.h"

#include <math.h>

#define MAX_DEBT_NS 1e6
/* Time on schedule offsets late packets for this long, so that a brief spell of them bars nothing.
 */
#define CREDIT_SPAN_NS 40e6
#define FIRST_BAR_NS 32e6
#define LONGEST_BAR_NS 2e9
#define BAR_GROWTH 4

double pace_budget_vacation_ns(const struct pace_budget *budget)
{
    return budget->wait_ns / (1 - budget->allowance);
}

static double late_share(double allowed_ns, double longest_wait_ns)
{
    return longest_wait_ns > allowed_ns ? 1 - fmax(0, allowed_ns) / longest_wait_ns : 0;
}

/* A packet also waits for the rest of its burst: once here, and once at the next hop. */
static double burst_delay_ns(const struct pace_cycle *cycle)
{
    if (cycle->packets == 0)
        return 0;
    return 2 * (double)cycle->busy_ns * fmin(1, PACE_USUAL_BURST / (double)cycle->packets);
}

double pace_budget_excess_ns(const struct pace_budget *budget, const struct pace_cycle *cycle,
                             double wake_ns)
{
    double vacation_ns = (double)cycle->vacation_ns;
    double packets = (double)cycle->packets;
    double late = 0;
    if (cycle->wait.kind == PACE_SLEEP) {
        late = late_share(budget->wait_ns - burst_delay_ns(cycle), vacation_ns);
    } else if (cycle->packets > 0) {
        /* The packet that raised the interrupt waited for all of the wake-up. */
        double others = late_share(budget->wait_ns, fmin(vacation_ns, wake_ns));
        late = ((others > 0) + (packets - 1) * others) / packets;
    }
    return (late - budget->allowance) * (vacation_ns + (double)cycle->busy_ns);
}

bool pace_standing_charge(struct pace_standing *standing, const struct pace_budget *budget,
                          double excess_ns)
{
    /* One stall of the host, which spinning would have met too, is not enough. */
    double charge_ns = fmax(-MAX_DEBT_NS / 2, fmin(excess_ns, MAX_DEBT_NS / 2));
    standing->debt_ns = fmax(-budget->allowance * CREDIT_SPAN_NS, standing->debt_ns + charge_ns);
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
