/* VPP's adaptive Rx mode (dispatch_node in vlib/main.c). The figure that it holds to its thresholds
 * is not one call's: it is the packets of the last whole window of main loops. */
#include "pace/policy.h"

static const char declaration[] = PB_DECLARATION({
    "policy": "vpp-adaptive",
    "help": "VPP's rule: interrupts while few packets come at a time, polling while many do",
    "traits": ["needs_interrupts"],
    "options": {
        "polling_threshold": {
            "unit": "count", "range": [1, 1e6], "default": 10,
            "help": "this many packets in a window start the polling"
        },
        "interrupt_threshold": {
            "unit": "count", "range": [0, 1e6], "default": 5,
            "help": "two calls that see no more than this many end it"
        },
        "vector_window": {
            "unit": "count", "range": [1, 1e6], "default": 128,
            "help": "rounds over which the packets are counted; 1 judges each call by itself"
        }
    }
});

struct vpp_adaptive {
    uint64_t polling_threshold;
    uint64_t interrupt_threshold;
    uint64_t window_rounds;

    uint64_t rounds;
    uint64_t packets;
    uint64_t vector; /* the packets of the last whole window */
    bool polling;
    bool
        leaving; /* one call has been under the threshold; as in VPP, a later one over it is moot */
};

static void vpp_open(void *state, const struct pace_site *site, struct pb_options *options)
{
    (void)site;
    struct vpp_adaptive *self = state;
    self->polling_threshold = pb_get_uint(options, declaration, "polling_threshold");
    self->interrupt_threshold = pb_get_uint(options, declaration, "interrupt_threshold");
    self->window_rounds = pb_get_uint(options, declaration, "vector_window");
}

static struct pace_wait vpp_next(void *state, const struct pace_round *round)
{
    struct vpp_adaptive *self = state;
    self->packets += round->packets;
    self->rounds += round->rounds;
    if (self->rounds >= self->window_rounds) {
        self->vector = self->packets;
        self->packets = 0;
        self->rounds = 0;
    }
    if (!self->polling) {
        self->polling = self->vector >= self->polling_threshold;
    } else if (self->vector <= self->interrupt_threshold) {
        self->polling = !self->leaving;
        self->leaving = !self->leaving;
    }
    return (struct pace_wait){.kind = self->polling ? PACE_POLL_AGAIN : PACE_AWAIT_INTERRUPT};
}

const struct pace_policy pace_vpp_adaptive = {
    .declaration = declaration,
    .state_bytes = sizeof(struct vpp_adaptive),
    .open = vpp_open,
    .next = vpp_next,
};
