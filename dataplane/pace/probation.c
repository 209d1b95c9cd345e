#include "pace/probation.h"

#include <math.h>

/* Of a tail's allowance; the rest is for what cannot be seen from here. */
#define USED_ALLOWANCE 0.8
#define CAUTION_STEP 0.6
#define MOST_CAUTION 0.3
#define CAUTION_FADES_NS 1e9
#define TOLERANCE_FADES_NS 10e9
#define LATE_WAKES_TO_BAR 2.5
#define LATE_WAKE_GAIN (1.0 / 16)
#define RATE_MEMORY_NS 100e6
#define LEAST_WEIGHT 0.25
#define MOST_WEIGHT 16

void pace_probation_start(struct pace_probation *probation)
{
    *probation = (struct pace_probation){
        .interrupts.limit_ns = LATE_WAKES_TO_BAR * PACE_TIMED_WAKE_EVERY_NS, .caution = 1};
}

void pace_probation_age(struct pace_probation *probation, double elapsed_ns, double packets,
                        bool spins)
{
    pace_approach(&probation->packets_per_ns, packets / elapsed_ns, elapsed_ns / RATE_MEMORY_NS);
    pace_approach(&probation->tolerance, 0, elapsed_ns / TOLERANCE_FADES_NS);
    if (!spins && probation->sleeps.debt_ns == 0)
        pace_approach(&probation->caution, 1, elapsed_ns / CAUTION_FADES_NS);
}

/* The budget with the share of late packets that a way of waiting may cause. */
static struct pace_budget terms_of(const struct pace_probation *probation,
                                   const struct pace_budget *budget)
{
    struct pace_budget terms = *budget;
    terms.allowance -= (1 - USED_ALLOWANCE) * fmin(terms.allowance, PACE_TAIL_ALLOWANCE);
    terms.allowance += probation->tolerance;
    return terms;
}

static void acquit_spinning(struct pace_probation *probation)
{
    probation->spun_ns = 0;
    pace_standing_clear(&probation->spinning);
}

void pace_judge_sleep(struct pace_probation *probation, const struct pace_budget *budget,
                      const struct pace_cycle *cycle, bool shortest, bool unsafe, uint64_t now_ns)
{
    struct pace_budget terms = terms_of(probation, budget);
    double expected = probation->packets_per_ns * (double)(cycle->vacation_ns + cycle->busy_ns);
    /* A percentile is of packets, so a cycle counts for as much as it carried. */
    double weight =
        fmax(LEAST_WEIGHT, fmin((double)cycle->packets / fmax(1, expected), MOST_WEIGHT));
    bool in_debt = pace_standing_charge(&probation->sleeps, &terms,
                                        weight * pace_budget_excess_ns(&terms, cycle, 0));
    if (!in_debt && !unsafe)
        return;
    if (probation->caution * CAUTION_STEP >= MOST_CAUTION && !shortest) {
        probation->caution *= CAUTION_STEP;
        pace_standing_clear(&probation->sleeps);
        return;
    }
    pace_standing_bar(&probation->sleeps, &terms, now_ns);
    /* An interrupt wakes the CPU in the same way. */
    if (probation->interrupts.barred_until_ns < probation->sleeps.barred_until_ns)
        probation->interrupts.barred_until_ns = probation->sleeps.barred_until_ns;
    acquit_spinning(probation);
}

void pace_judge_wake(struct pace_probation *probation, const struct pace_budget *budget,
                     uint64_t wake_ns, uint64_t now_ns)
{
    struct pace_budget terms = terms_of(probation, budget);
    bool late = (double)wake_ns > terms.wait_ns;
    pace_approach(&probation->late_wake_share, late, LATE_WAKE_GAIN);
    if (!pace_standing_charge(&probation->interrupts, &terms,
                              (late - terms.allowance) * PACE_TIMED_WAKE_EVERY_NS))
        return;
    pace_standing_bar(&probation->interrupts, &terms, now_ns);
    probation->late_wake_share = 0;
}

void pace_judge_spin(struct pace_probation *probation, const struct pace_budget *budget,
                     double spun_ns, double late_share)
{
    struct pace_budget terms = terms_of(probation, budget);
    struct pace_standing *spinning = &probation->spinning;
    probation->spun_ns += spun_ns;
    if (!pace_standing_charge(spinning, &terms, (late_share - terms.allowance) * spun_ns))
        return;
    double excess_share = (spinning->debt_ns + spinning->excused_ns) / probation->spun_ns;
    probation->tolerance = fmin(1, 2 * (terms.allowance + excess_share));
    probation->sleeps.barred_until_ns = 0;
    probation->interrupts.barred_until_ns = 0;
    acquit_spinning(probation);
}
