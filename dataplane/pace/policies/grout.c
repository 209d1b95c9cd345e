/* The rule of grout, DPDK's router (gr_datapath_loop). It looks up from its work once in 256 loops,
 * and sleeps only then, and only if all of them were empty. */
#include <math.h>
#include <rte_common.h>

#include "pace/policy.h"

static const char declaration[] = PB_DECLARATION({
    "policy": "grout",
    "help": "grout's rule: sleeps 1us longer after each 256 empty rounds",
    "traits": ["sleeps", "wants_interrupts"],
    "options": {
        "adaptive_irq": {
            "unit": "flag", "default": false,
            "help": "waits for an interrupt after 512 empty rounds, if the ports have them"
        }
    }
});

#define WINDOW_ROUNDS 256
#define WINDOWS_BEFORE_INTERRUPT 2
#define STEP_NS 1000
#define LONGEST_SLEEP_US 1000

struct grout {
    uint64_t max_sleep_ns;
    bool uses_interrupts;
    unsigned rounds; /* of this window */
    bool had_packets;
    uint64_t empty_windows;
};

static void grout_open(void *state, const struct pace_site *site, struct pb_options *options)
{
    struct grout *self = state;
    self->uses_interrupts =
        pb_get_uint(options, declaration, "adaptive_irq") && site->has_interrupts;
    /* The time that the ring lasts, in grout's whole packets a microsecond. */
    double ring_us = floor(site->depth / fmax(1, floor(site->line_rate_pps / 1e6)));
    self->max_sleep_ns = STEP_NS * (uint64_t)fmax(1, fmin(ring_us, LONGEST_SLEEP_US));
}

static struct pace_wait grout_next(void *state, const struct pace_round *round)
{
    struct grout *self = state;
    self->had_packets |= round->packets > 0;
    self->rounds += round->rounds;
    if (self->rounds < WINDOW_ROUNDS)
        return (struct pace_wait){.kind = PACE_POLL_AGAIN};

    self->empty_windows = self->had_packets ? 0 : self->empty_windows + 1;
    self->rounds = 0;
    self->had_packets = false;
    if (self->uses_interrupts) {
        bool idle = self->empty_windows >= WINDOWS_BEFORE_INTERRUPT;
        return (struct pace_wait){.kind = idle ? PACE_AWAIT_INTERRUPT : PACE_POLL_AGAIN};
    }
    uint64_t sleep_ns = RTE_MIN(self->empty_windows * STEP_NS, self->max_sleep_ns);
    return (struct pace_wait){sleep_ns == 0 ? PACE_POLL_AGAIN : PACE_SLEEP, sleep_ns};
}

const struct pace_policy pace_grout = {
    .declaration = declaration,
    .state_bytes = sizeof(struct grout),
    .open = grout_open,
    .next = grout_next,
};
