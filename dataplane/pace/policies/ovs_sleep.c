/* Open vSwitch's load-based sleep (pmd_thread_main in lib/dpif-netdev.c). It sleeps after every
 * round, whether or not that found packets, until a poll gives half a burst. */
#include <rte_common.h>

#include "pace/policy.h"

static const char declaration[] = PB_DECLARATION({
    "policy": "ovs-sleep",
    "help": "Open vSwitch's rule: sleeps 1us longer after each round, until half a burst comes",
    "traits": ["sleeps"],
    "knob": "max_sleep",
    "options": {
        "max_sleep": {
            "unit": "ns", "range": [1e3, 10e6], "default": 50e3,
            "help": "where the sleeps stop growing"
        }
    }
});

#define STEP_NS 1000

struct ovs_sleep {
    uint64_t max_sleep_ns;
    uint64_t sleep_ns;
};

static void ovs_open(void *state, const struct pace_site *site, struct pb_options *options)
{
    (void)site;
    struct ovs_sleep *self = state;
    self->max_sleep_ns = pb_get_uint(options, declaration, "max_sleep");
}

static struct pace_wait ovs_next(void *state, const struct pace_round *round)
{
    struct ovs_sleep *self = state;
    /* The rounds before the latest were full. */
    if (round->rounds > 1)
        self->sleep_ns = STEP_NS;
    if (!round->empty && 2 * round->fullest >= round->burst)
        self->sleep_ns = 0;
    struct pace_wait wait = {self->sleep_ns == 0 ? PACE_POLL_AGAIN : PACE_SLEEP, self->sleep_ns};
    self->sleep_ns = RTE_MIN(self->sleep_ns + STEP_NS, self->max_sleep_ns);
    return wait;
}

const struct pace_policy pace_ovs_sleep = {
    .declaration = declaration,
    .state_bytes = sizeof(struct ovs_sleep),
    .open = ovs_open,
    .next = ovs_next,
};
