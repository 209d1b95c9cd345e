#include "pace/telemetry.h"

#include <math.h>
#include <pthread.h>
#include <rte_common.h>
#include <rte_telemetry.h>

#define LONGEST_BUDGET_NS 1000000000

static struct {
    pthread_mutex_t lock;
    struct entry {
        const struct pace_policy *policy;
        void *state;
    } entries[2 * PACE_MAX_THREADS];
    unsigned count;
    uint64_t budget_ns; /* the latest that was set, for states that come later; or 0 */
} live = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int trouble(const struct pace_status *status)
{
    return 2 * !status->holding + (status->cause != NULL);
}

static void describe(const struct pace_status *status, struct rte_tel_data *reply)
{
    rte_tel_data_add_dict_int(reply, "budget_ns", (int)status->budget_ns);
    rte_tel_data_add_dict_int(reply, "holding", status->holding);
    rte_tel_data_add_dict_string(reply, "cause", status->cause == NULL ? "none" : status->cause);
    rte_tel_data_add_dict_string(reply, "mode", status->mode);
    /* Telemetry has no fractions. */
    rte_tel_data_add_dict_int(reply, "late_ppm", (int)lround(1e6 * status->late_share));
    rte_tel_data_add_dict_int(reply, "sleep_overshoot_ns", (int)status->sleep_overshoot_ns);
    rte_tel_data_add_dict_int(reply, "wake_latency_ns", (int)status->wake_latency_ns);
}

/* Of the thread that is worst off. */
static int on_status(const char *command __rte_unused, const char *parameters __rte_unused,
                     struct rte_tel_data *reply)
{
    struct pace_status worst = {0};
    pthread_mutex_lock(&live.lock);
    unsigned count = live.count;
    for (unsigned i = 0; i < count; i++) {
        struct pace_status status = live.entries[i].policy->status(live.entries[i].state);
        if (i == 0 || trouble(&status) > trouble(&worst))
            worst = status;
    }
    pthread_mutex_unlock(&live.lock);
    rte_tel_data_start_dict(reply);
    rte_tel_data_add_dict_int(reply, "threads", (int)count);
    if (count > 0)
        describe(&worst, reply);
    return 0;
}

static int on_budget(const char *command __rte_unused, const char *parameters,
                     struct rte_tel_data *reply)
{
    struct pb_error error = {0};
    struct pb_options *options = pb_options_from_string(NULL, &error);
    if (options == NULL)
        return -1;
    pb_option_set(options, "budget", parameters == NULL ? "" : parameters);
    uint64_t budget_ns = pb_option_uint(options, "budget", 0, 1, LONGEST_BUDGET_NS);
    pb_options_free(options);
    rte_tel_data_start_dict(reply);
    if (budget_ns == 0)
        return rte_tel_data_add_dict_string(
            reply, "error", "give whole nanoseconds, up to a second, as in /pace/budget,200000");

    pthread_mutex_lock(&live.lock);
    live.budget_ns = budget_ns;
    for (unsigned i = 0; i < live.count; i++)
        live.entries[i].policy->set_budget(live.entries[i].state, budget_ns);
    pthread_mutex_unlock(&live.lock);
    return rte_tel_data_add_dict_int(reply, "budget_ns", (int)budget_ns);
}

static void register_commands(void)
{
    rte_telemetry_register_cmd("/pace/status", on_status, "Whether the budget holds, or why not.");
    rte_telemetry_register_cmd("/pace/budget", on_budget, "Sets the budget. Parameter: ns");
}

void pace_telemetry_add(const struct pace_policy *policy, void *state)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (policy->status == NULL || policy->set_budget == NULL)
        return;
    pthread_once(&once, register_commands);
    pthread_mutex_lock(&live.lock);
    if (live.count < RTE_DIM(live.entries))
        live.entries[live.count++] = (struct entry){policy, state};
    if (live.budget_ns != 0)
        policy->set_budget(state, live.budget_ns);
    pthread_mutex_unlock(&live.lock);
}

void pace_telemetry_remove(const void *state)
{
    pthread_mutex_lock(&live.lock);
    for (unsigned i = 0; i < live.count; i++) {
        if (live.entries[i].state == state)
            live.entries[i] = live.entries[--live.count];
    }
    pthread_mutex_unlock(&live.lock);
}
