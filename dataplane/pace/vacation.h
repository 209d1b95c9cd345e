/* How long a queue may be left alone: by the budget, the traffic of late, and the ring. */
#ifndef PACE_VACATION_H
#define PACE_VACATION_H

#include "pace/budget.h"

struct pace_vacations {
    struct pace_budget budget;
    double ring_ns;       /* the longest that is safe */
    double full_burst_ns; /* the work on a full burst, after a sleep */
    double load;          /* the share of a cycle in which the thread works */
};

/* By the budget alone. `first` is for a sleep that follows no other. */
double pace_vacation_ns(const struct pace_vacations *vacations, bool first);
void pace_vacations_learn(struct pace_vacations *vacations, const struct pace_cycle *cycle);

#endif
