/* Faltelli et al., "Metronome: adaptive and precise intermittent packet retrieval in DPDK".
 *
 * The thread that wins a queue's lock empties it and sleeps for the short timeout T_S. One that
 * loses sleeps for the long timeout T_L. T_S follows the load, so that the queue's vacation stays
 * near its target V* whether one thread is primary or all are. */
#include <math.h>

#include "pace/policy.h"

static const char declaration[] = PB_DECLARATION({
    "policy": "metronome",
    "help": "threads take turns to empty a queue, and sleep",
    "traits": ["sleeps", "shares_queues"],
    "knob": "vacation",
    "options": {
        "vacation": {
            "unit": "ns", "range": [1, 1e9],
            "help": "target time between visits; default: 10us, or more where sleeps are costly"
        },
        "timeouts": {
            "choices": ["adaptive", "equal", "fixed"], "default": "adaptive",
            "help": "the rule for the two timeouts"
        },
        "long_timeout": {
            "unit": "ns", "range": [1, 1e9], "when": {"timeouts": ["adaptive", "fixed"]},
            "help": "a backup thread's sleep; default: 500us, or twice the primary's longest"
        }
    },
    "readings": {
        "vacation_us": {"help": "the target that it used"},
        "long_timeout_us": {"help": "the backup's sleep that it used"}
    }
});

#define PAPER_VACATION_NS 10000
#define PAPER_LONG_TIMEOUT_NS 500000
/* The paper's server spends about a fifth of a core on sleeping at its 10 us. */
#define VACATION_PER_SLEEP_COST 5
#define LOAD_WEIGHT 0.25

/* In the order of the choices. */
enum timeouts {
    ADAPTIVE,
    EQUAL, /* T_S = T_L = V* */
    FIXED, /* T_S = V* */
};

struct metronome {
    enum timeouts timeouts;
    double threads; /* per queue, so not always whole */
    uint64_t vacation_ns;
    uint64_t long_timeout_ns;
    uint64_t short_timeout_ns;
    double rho;
};

/* In steps of the paper's value, so that noise in the measured cost moves it less. */
static uint64_t default_vacation_ns(const struct pace_costs *costs)
{
    uint64_t scaled_ns = VACATION_PER_SLEEP_COST * costs->sleep.cpu_ns;
    uint64_t steps = (scaled_ns + PAPER_VACATION_NS / 2) / PAPER_VACATION_NS;
    return (steps > 1 ? steps : 1) * PAPER_VACATION_NS;
}

static uint64_t within_sleep_limit(double ns)
{
    return ns < (double)PACE_MAX_SLEEP_NS ? (uint64_t)(ns + 0.5) : PACE_MAX_SLEEP_NS;
}

/* Equation 12, whose limit at full load is V*. */
static uint64_t short_timeout_ns(const struct metronome *self)
{
    if (self->timeouts != ADAPTIVE || self->threads == 1 || self->rho > 1 - 1e-9)
        return self->vacation_ns;
    return within_sleep_limit(self->threads * (double)self->vacation_ns * (1 - self->rho) /
                              (1 - pow(self->rho, self->threads)));
}

static void metronome_open(void *state, const struct pace_site *site, struct pb_options *options)
{
    struct metronome *self = state;
    self->threads = site->threads_per_queue;
    self->timeouts = (enum timeouts)pb_get_uint(options, declaration, "timeouts");
    self->vacation_ns = pb_get_uint(options, declaration, "vacation");
    if (self->vacation_ns == 0)
        self->vacation_ns = default_vacation_ns(&site->costs);
    self->short_timeout_ns = short_timeout_ns(self);
    self->long_timeout_ns = self->vacation_ns;
    if (self->timeouts == EQUAL)
        return;
    self->long_timeout_ns = pb_get_uint(options, declaration, "long_timeout");
    /* With a long vacation, the paper's T_L would be the shorter of the two. */
    if (self->long_timeout_ns == 0)
        self->long_timeout_ns =
            within_sleep_limit(fmax(PAPER_LONG_TIMEOUT_NS, 2 * (double)self->short_timeout_ns));
}

/* Equation 10. */
static void metronome_cycle(void *state, const struct pace_cycle *cycle)
{
    struct metronome *self = state;
    uint64_t length_ns = cycle->busy_ns + cycle->vacation_ns;
    if (length_ns == 0)
        return;
    self->rho += LOAD_WEIGHT * ((double)cycle->busy_ns / (double)length_ns - self->rho);
    self->short_timeout_ns = short_timeout_ns(self);
}

static struct pace_wait metronome_next(void *state, const struct pace_round *round)
{
    const struct metronome *self = state;
    if (!round->empty)
        return (struct pace_wait){.kind = PACE_POLL_AGAIN};
    return (struct pace_wait){PACE_SLEEP, self->short_timeout_ns};
}

static uint64_t metronome_lost_race_ns(const void *state)
{
    const struct metronome *self = state;
    return self->long_timeout_ns;
}

static void metronome_sample(const void *state, double values[])
{
    const struct metronome *self = state;
    values[0] = self->rho;
    values[1] = (double)self->short_timeout_ns / PACE_NS_PER_US;
}

static void metronome_report(void *const states[], unsigned count, uint64_t now_ns, json_t *report)
{
    (void)count;
    (void)now_ns;
    const struct metronome *self = states[0];
    pb_report_value(report, "vacation_us", (double)self->vacation_ns / PACE_NS_PER_US);
    pb_report_value(report, "long_timeout_us", (double)self->long_timeout_ns / PACE_NS_PER_US);
}

const struct pace_policy pace_metronome = {
    .declaration = declaration,
    .state_bytes = sizeof(struct metronome),
    .open = metronome_open,
    .cycle = metronome_cycle,
    .next = metronome_next,
    .lost_race_ns = metronome_lost_race_ns,
    .series_columns = (const char *const[]){"rho", "short_sleep_us", NULL},
    .sample = metronome_sample,
    .report = metronome_report,
};
