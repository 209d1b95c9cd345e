#include "pace/plan.h"

#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/drivers.h"

#define SHORTEST_SLICE_NS 100000

/* The first is the default. */
static const struct pace_policy *const policies[] = {
    &pace_busy,      &pace_metronome, &pace_interrupt,    &pace_backoff,     &pace_auto,
    &pace_ovs_sleep, &pace_grout,     &pace_vpp_adaptive, &pace_l3fwd_power, &pace_dpdk_pmgmt,
};

/* A library from an earlier build has a shorter struct. The copy lasts as long as the library. */
static const struct pace_policy *at_full_length(const struct pace_policy *policy)
{
    Dl_info library;
    const ElfW(Sym) *symbol = NULL;
    if (dladdr1(policy, &library, (void **)&symbol, RTLD_DL_SYMENT) == 0 || symbol == NULL ||
        symbol->st_size >= sizeof(*policy))
        return policy;
    struct pace_policy *copy = calloc(1, sizeof(*copy));
    RTE_VERIFY(copy != NULL);
    return memcpy(copy, policy, symbol->st_size);
}

static const struct pace_policy *load(const char *path, struct pb_error *error)
{
    const struct pace_policy *policy = pb_load_part(path, "pace", error);
    if (policy == NULL)
        return policies[0];
    if (policy->declaration == NULL || policy->next == NULL) {
        pb_fail_input(error, "set both", "the policy lacks .declaration or .next");
        return policies[0];
    }
    if (pb_declares_trait(policy->declaration, "shares_queues") && policy->lost_race_ns == NULL)
        pb_fail_input(error, "set it", "the policy shares queues, but lacks .lost_race_ns");
    return at_full_length(policy);
}

/* The policy that --policy names. A bad name or library is left for pb_options_check. */
static const struct pace_policy *chosen(struct pb_options *options)
{
    const char *given = pb_option_string(options, "policy", "");
    if (strchr(given, '/') != NULL)
        return load(given, pb_options_error(options));
    char texts[RTE_DIM(policies)][PB_PART_NAME_BYTES];
    const char *names[RTE_DIM(policies) + 1] = {NULL};
    for (size_t i = 0; i < RTE_DIM(policies); i++)
        names[i] = pb_declared_name(policies[i]->declaration, texts[i]);
    return policies[pb_option_choice(options, "policy", 0, names)];
}

static struct pace_traits traits_of(const char *declaration)
{
    struct pace_traits traits = {.shares_queues = pb_declares_trait(declaration, "shares_queues")};
    traits.sleeps = traits.shares_queues || pb_declares_trait(declaration, "sleeps");
    traits.keeps_budget = pb_declares_trait(declaration, "keeps_budget");
    pb_declared_name(declaration, traits.name);
    if (pb_declares_trait(declaration, "needs_interrupts"))
        traits.interrupts = PACE_INTERRUPTS_NEEDED;
    else if (pb_declares_trait(declaration, "wants_interrupts"))
        traits.interrupts = PACE_INTERRUPTS_WANTED;
    return traits;
}

enum pace_interrupts pace_interrupts(struct pb_options *options)
{
    return traits_of(chosen(options)->declaration).interrupts;
}

bool pace_asks_for_interrupts(enum pace_interrupts interrupts, uint16_t port)
{
    /* A policy that only wants them keeps them off while it sleeps or spins. */
    return interrupts == PACE_INTERRUPTS_NEEDED ||
           (interrupts == PACE_INTERRUPTS_WANTED && !pb_driver_of(port)->holds_back_frames);
}

void pace_print_policies(FILE *out, pb_declaration_printer *print)
{
    for (size_t i = 0; i < RTE_DIM(policies); i++)
        print(out, policies[i]->declaration);
}

void pace_plan_check_wait(const struct pace_plan *plan, struct pace_wait wait)
{
    bool sleeps = wait.kind == PACE_SLEEP;
    if (sleeps ? plan->traits.sleeps
               : wait.kind != PACE_AWAIT_INTERRUPT ||
                     plan->traits.interrupts != PACE_INTERRUPTS_UNUSED)
        return;
    fprintf(stderr,
            "pace: policy %s asks for a wait that it has not declared; add \"%s\" to its traits\n",
            plan->traits.name, sleeps ? "sleeps" : "needs_interrupts");
    _exit(PB_ERROR_INPUT);
}

int pace_plan_read(struct pace_plan *plan, struct pb_options *options, struct pb_error *error)
{
    *plan = (struct pace_plan){.policy = chosen(options)};
    plan->traits = traits_of(plan->policy->declaration);
    if (pb_options_check(options, error) < 0)
        return -1;
    if (!plan->traits.sleeps)
        return 0;

    const char *service = pb_get_text(options, pace_sleep_declaration, "sleep");
    if (pace_sleeper_open(&plan->sleeper, service, error) < 0)
        return -1;
    int given = pace_given_costs(&plan->costs, error);
    if (given != 0)
        return given < 0 ? -1 : 0;
    plan->costs.sleep = pace_measure_sleep(&plan->sleeper);
    if (plan->traits.interrupts == PACE_INTERRUPTS_UNUSED)
        return 0;
    return pace_measure_wake(&plan->costs.wake, error);
}

void pace_plan_set_clock(struct pace_plan *plan)
{
    plan->ns_per_cycle_q32 = (PB_NS_PER_S << 32) / rte_get_tsc_hz();
}

int pace_plan_open(struct pace_plan *plan, struct pb_options *options, struct pb_error *error)
{
    if (pace_plan_read(plan, options, error) < 0)
        return -1;
    if (rte_get_tsc_hz() == 0)
        return pb_fail_input(error, "call rte_eal_init first", "DPDK is not initialised");
    pace_plan_set_clock(plan);
    return 0;
}

void pace_plan_close(struct pace_plan *plan)
{
    pace_sleeper_close(&plan->sleeper);
}

/* A thread that wakes on a busy CPU waits for the running one's slice to end, which takes
 * milliseconds, unless its own slice is shorter. Its share of the CPU stays the same. Kernels
 * before 6.12 ignore this. */
static void ask_for_short_slices(void)
{
    /* The kernel's sched_attr, which older C libraries lack. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime_ns = SHORTEST_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void pace_plan_enter(const struct pace_plan *plan)
{
    if (plan->traits.keeps_budget)
        ask_for_short_slices();
    if (plan->traits.sleeps)
        pace_sleeper_enter(&plan->sleeper);
}

void pace_plan_report(const struct pace_plan *plan, json_t *report)
{
    if (plan->traits.sleeps)
        pace_report_costs(report, &plan->costs, plan->traits.interrupts != PACE_INTERRUPTS_UNUSED);
}
