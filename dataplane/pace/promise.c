#include "pace/promise.h"

#include <math.h>
#include <sched.h>

#define RECENT_NS 50e6
/* A limit is reported if it lasted this share of the window. */
#define NOTABLE_SHARE 0.25

static const char *const names[PACE_CAUSES] = {
    [PACE_BUDGET_TOO_TIGHT] = "budget_too_tight",
    [PACE_RING_LIMITS_SLEEP] = "ring_limits_sleep",
    [PACE_SLOW_WAKEUPS] = "slow_wakeups",
    [PACE_HOST_STALLS] = "host_stalls",
    [PACE_OVERLOADED] = "overloaded",
};

static void lock(struct pace_promise *promise)
{
    while (atomic_flag_test_and_set(&promise->lock))
        sched_yield();
}

static void add(struct pace_tally *total, double kept, const struct pace_tally *part)
{
    total->packets = kept * total->packets + part->packets;
    for (unsigned cause = 0; cause < PACE_CAUSES; cause++) {
        total->late[cause] = kept * total->late[cause] + part->late[cause];
        total->limited_ns[cause] = kept * total->limited_ns[cause] + part->limited_ns[cause];
    }
}

static double sum(const double each[PACE_CAUSES])
{
    double total = 0;
    for (unsigned cause = 0; cause < PACE_CAUSES; cause++)
        total += each[cause];
    return total;
}

/* Less than a packet is what the fading has left of traffic that is over. */
static double late_share(const struct pace_tally *tally)
{
    return sum(tally->late) / fmax(1, tally->packets);
}

static enum pace_cause culprit(const struct pace_tally *tally)
{
    enum pace_cause worst = PACE_BUDGET_TOO_TIGHT;
    for (enum pace_cause cause = worst; cause < PACE_CAUSES; cause++)
        worst = tally->late[cause] > tally->late[worst] ? cause : worst;
    return worst;
}

void pace_promise_review(struct pace_promise *promise, uint64_t now_ns, enum pace_cause limit,
                         struct pace_status status)
{
    /* The polling thread never waits for a reader. The counts keep until the next review. */
    if (atomic_flag_test_and_set(&promise->lock))
        return;
    double elapsed_ns = fmax(0, (double)now_ns - (double)promise->reviewed_ns);
    promise->fresh.limited_ns[limit] = elapsed_ns;
    add(&promise->recent, exp(-elapsed_ns / RECENT_NS), &promise->fresh);
    add(&promise->window, 1, &promise->fresh);
    promise->fresh = (struct pace_tally){0};
    promise->reviewed_ns = now_ns;

    status.late_share = late_share(&promise->recent);
    status.holding = status.late_share <= promise->allowance;
    status.cause = names[status.holding ? limit : culprit(&promise->recent)];
    promise->status = status;
    atomic_flag_clear(&promise->lock);
}

struct pace_status pace_promise_status(struct pace_promise *promise)
{
    lock(promise);
    struct pace_status status = promise->status;
    atomic_flag_clear(&promise->lock);
    return status;
}

void pace_promise_mark(struct pace_promise *promise)
{
    lock(promise);
    promise->window = (struct pace_tally){0};
    atomic_flag_clear(&promise->lock);
}

void pace_promises_report(struct pace_promise *const promises[], unsigned count, json_t *report)
{
    struct pace_tally total = {0};
    bool applies[PACE_CAUSES] = {0};
    for (unsigned i = 0; i < count; i++) {
        lock(promises[i]);
        struct pace_tally window = promises[i]->window;
        atomic_flag_clear(&promises[i]->lock);
        add(&total, 1, &window);
        for (unsigned cause = 0; cause < PACE_CAUSES; cause++)
            applies[cause] |= window.limited_ns[cause] > NOTABLE_SHARE * sum(window.limited_ns);
    }
    bool held = late_share(&total) <= promises[0]->allowance;
    applies[culprit(&total)] |= !held;
    if (total.packets > 0)
        pb_report_value(report, "late_share", late_share(&total));
    pb_report_count(report, "budget_held", held);
    for (unsigned cause = PACE_NO_CAUSE + 1; cause < PACE_CAUSES; cause++)
        pb_report_count(report, names[cause], applies[cause]);
}
