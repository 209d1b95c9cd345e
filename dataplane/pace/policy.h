/* A wait policy: told what the polls found, it says how to wait. It neither polls nor waits, so
 * pace's own loop and the Rx callback in someone else's program can both drive it. */
#ifndef PACE_POLICY_H
#define PACE_POLICY_H

#include <stdbool.h>
#include <stdint.h>

#include "common/report.h"
#include "pace/calibrate.h"
#include "pace/embed.h"

#define PACE_NS_PER_US 1000.0

enum pace_wait_kind {
    PACE_POLL_AGAIN,
    PACE_PAUSE, /* keep the CPU, but leave the queues alone */
    PACE_SLEEP,
    PACE_AWAIT_INTERRUPT,
};

struct pace_wait {
    enum pace_wait_kind kind;
    /* Of a pause or a sleep. With an interrupt, and unless it is 0: about how often a timer is to
     * end such a wait, so that a wake-up can be timed. */
    uint64_t ns;
};

/* A round is one poll of every queue. Rounds that fill their burst may be told of late, together
 * with the next one, since reading the clock is a large part of their cost. */
struct pace_round {
    uint64_t now_ns;
    uint64_t packets; /* since the policy was last told */
    bool empty;       /* the latest round found nothing */
    uint16_t rounds;  /* since the policy was last told */
    uint16_t fullest; /* the most packets that a poll of the latest round gave, */
    uint16_t burst;   /* and what that poll asked for */
    bool unfinished;  /* in someone else's loop: the thread still has work in hand */
};

/* Whether a poll of the latest round may have left packets behind. Vector drivers give no more than
 * 32, whatever they are asked for, and some give half of that. */
static inline bool pace_backlogged(const struct pace_round *round)
{
    return !round->empty && (round->fullest >= round->burst || round->fullest >= 16);
}

static inline bool pace_drained(const struct pace_round *round)
{
    return !round->unfinished && !pace_backlogged(round);
}

/* A vacation, in which nobody polled, and the busy period that emptied the queues after it. */
struct pace_cycle {
    struct pace_wait wait;
    uint64_t vacation_ns;
    uint64_t busy_ns;
    uint64_t packets;
    uint64_t wake_ns; /* how late it woke, if a timer ended a wait for an interrupt; or else 0 */
};

/* How a policy stands with its latency budget, at this moment. */
struct pace_status {
    uint64_t budget_ns;
    bool holding;
    const char *cause; /* why it is not, or why it saves less than it might; NULL if neither */
    const char *mode;
    double late_share;
    double sleep_overshoot_ns;
    double wake_latency_ns;
};

struct pace_queue;

/* What a policy knows of the queues that it waits for, and of the host. */
struct pace_site {
    struct pace_costs costs;
    double threads_per_queue; /* M/N */
    uint32_t depth;           /* packets that the shallowest queue holds */
    double line_rate_pps;     /* of the fastest port */
    bool has_interrupts;
    uint64_t now_ns;
    uint64_t (*cpu_time_ns)(void); /* of the calling thread */
    const struct pace_queue *queues;
    unsigned queue_count;
    int thread; /* as pace_run() numbers them; -1 in someone else's loop */
};

/* There is one state for each set of queues, and one thread at a time works on it. Only
 * `declaration` and `next` are required. */
struct pace_policy {
    const char *declaration; /* a PB_DECLARATION */
    size_t state_bytes;

    void (*open)(void *state, const struct pace_site *site, struct pb_options *options);
    void (*close)(void *state);
    /* Comes just before the `next` that tells of an empty round; or, if the policy asks to wait
     * before one, just after that `next`. */
    void (*cycle)(void *state, const struct pace_cycle *cycle);
    struct pace_wait (*next)(void *state, const struct pace_round *round);
    /* With the trait "shares_queues": how long a thread that found the lock taken sleeps. Called
     * without the lock. */
    uint64_t (*lost_race_ns)(const void *state);

    const char *const *series_columns;
    void (*sample)(const void *state, double values[]);
    /* These two run on the control thread, beside the others. */
    void (*mark)(void *state, uint64_t now_ns);
    void (*report)(void *const states[], unsigned count, uint64_t now_ns, json_t *report);

    bool ends_cycles_drained; /* a busy period ends with pace_drained(), before an empty round */
    /* With the trait "keeps_budget", both or neither. They run on a thread of DPDK's telemetry. */
    struct pace_status (*status)(void *state);
    void (*set_budget)(void *state, uint64_t budget_ns);
};

extern const struct pace_policy pace_busy, pace_metronome, pace_interrupt, pace_backoff, pace_auto,
    pace_ovs_sleep, pace_grout, pace_vpp_adaptive, pace_l3fwd_power, pace_dpdk_pmgmt;

#endif
