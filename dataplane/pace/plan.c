#include "pace/plan.h"

#include "common/clock.h"

/* The first is the default. */
static const struct pace_policy *const policies[] = {
    &pace_busy, &pace_metronome, &pace_interrupt, &pace_backoff, &pace_auto,
};

const struct pace_policy *pace_policy_chosen(struct pb_options *options)
{
    const char *names[RTE_DIM(policies) + 1] = {NULL};
    for (size_t i = 0; i < RTE_DIM(policies); i++)
        names[i] = policies[i]->name;
    return policies[pb_option_choice(options, "policy", 0, names)];
}

enum pace_interrupts pace_interrupts(struct pb_options *options)
{
    return pace_policy_chosen(options)->interrupts;
}

void pace_print_policies(FILE *out)
{
    for (size_t i = 0; i < RTE_DIM(policies); i++)
        fprintf(out, "  --policy=%-16s %s", policies[i]->name, policies[i]->help);
    fputs("  --sleep=NAME              nanosleep, nanosleep-precise (default) or hr_sleep,\n"
          "                            for the policies that sleep\n",
          out);
}

int pace_plan_open(struct pace_plan *plan, struct pb_options *options, struct pb_error *error)
{
    *plan = (struct pace_plan){.policy = pace_policy_chosen(options)};
    if (pb_options_check(options, error) < 0)
        return -1;
    if (rte_get_tsc_hz() == 0)
        return pb_fail_input(error, "call rte_eal_init first", "DPDK is not initialised");
    plan->ns_per_cycle_q32 = (PB_NS_PER_S << 32) / rte_get_tsc_hz();
    if (!plan->policy->sleeps)
        return 0;

    const char *service = pb_option_string(options, "sleep", PACE_DEFAULT_SLEEP);
    if (pace_sleeper_open(&plan->sleeper, service, error) < 0)
        return -1;
    int given = pace_given_costs(&plan->costs, error);
    if (given != 0)
        return given < 0 ? -1 : 0;
    plan->costs.sleep = pace_measure_sleep(&plan->sleeper);
    if (plan->policy->interrupts == PACE_INTERRUPTS_UNUSED)
        return 0;
    return pace_measure_wake(&plan->costs.wake, error);
}

void pace_plan_close(struct pace_plan *plan)
{
    pace_sleeper_close(&plan->sleeper);
}

void pace_plan_enter(const struct pace_plan *plan)
{
    if (plan->policy->sleeps)
        pace_sleeper_enter(&plan->sleeper);
}

void pace_plan_report(const struct pace_plan *plan, json_t *report)
{
    if (plan->policy->sleeps)
        pace_report_costs(report, &plan->costs, plan->policy->interrupts != PACE_INTERRUPTS_UNUSED);
}
