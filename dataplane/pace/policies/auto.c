/* Spends the least CPU that meets a latency budget, by interrupts, timed sleeps or spinning.
 *
 * Sleeps cost the same at every load, so they are the reference: as long as the budget and the ring
 * allow, or spinning if none is that short. Interrupts take over while they are cheaper and on
 * time. Their cost under load is hard to predict, so they are tried now and then. */
#include <math.h>

#include "pace/budget.h"
#include "pace/mode_clock.h"
#include "pace/plan.h"

static const char declaration[] = PB_DECLARATION({
    "policy": "auto",
    "help": "the least CPU that meets a latency budget",
    "traits": ["sleeps", "wants_interrupts", "learns", "keeps_budget"],
    "knob": "latency_budget",
    "options": {
        "latency_budget": {
            "unit": "ns", "range": [1, 1e9], "default": 300e3,
            "help": "the latency to keep to"
        },
        "latency_percentile": {
            "unit": "number", "range": [50, 99.999], "default": 50,
            "help": "the percentile of latency that the budget is for"
        },
        "peak_rate": {
            "unit": "pps", "range": [1, 1e10],
            "help": "the most that a queue's ring must hold during a sleep; default: line rate"
        }
    },
    "readings": {
        "interrupt_share": {"help": "of the time, waiting for interrupts"},
        "sleep_share": {"help": "of the time, in timed sleeps"},
        "spin_share": {"help": "of the time, spinning"},
        "ring_limits_sleep": {"help": "1 if the ring would overflow in a sleep of the budget"},
        "budget_too_tight": {"help": "1 if it mostly spun, since no wait is that short"}
    }
});

/* The rest of the budget is for the link, which gets slower as bursts grow with the wait. */
#define WAIT_SHARE 0.93
#define LINK_NS 3000
#define RING_SHARE 0.75 /* of the time that the ring takes to fill; the rest is for jitter */
#define MIN_SLEEP_NS 1000
#define SLEEP_GAIN (1.0 / 32)

#define HYSTERESIS 0.8
#define MOST_CORES 0.9 /* interrupts that are expected to take more are not worth a switch */
#define AS_SPINNING_CORES 0.98
/* Above this share of a core in work, waiting saves little, and the bursts that follow it overflow
 * the next hop. */
#define HEAVY_LOAD (2.0 / 3)
#define HEAVY_HOLD_NS 100000000 /* a stall of the sender is not the end of a heavy load */
#define PACKET_GAIN (1.0 / 8)
#define STALE_GAIN (1.0 / 32)
#define POLLS_BEFORE_INTERRUPT 10
/* After this long without a packet, wait for an interrupt even if the next one will be late. */
#define SILENCE_NS 100e6
#define REVIEW_NS 2000000
#define REVIEW_CYCLES 8
#define REVIEW_PACKETS 256
#define LATEST_REVIEW_NS 16000000

/* What has happened since the last review. */
struct window {
    uint64_t start_ns;
    uint64_t cpu_start_ns;
    uint64_t packets;
    uint64_t cycles;
    uint64_t vacation_ns;
    uint64_t busy_ns;
    bool had_backlog;
    bool first_in_mode;
};

struct automatic {
    struct pace_budget budget;
    double ring_ns; /* the longest safe vacation */
    bool has_interrupts;
    double wake_ns;
    uint64_t (*cpu_time_ns)(void);

    double overshoot_ns;
    double sleep_cost_ns;
    double wake_cost_ns;
    double packets_per_ns;
    double packet_ns;             /* the work on one, when bursts are full */
    double cores;                 /* in the present mode */
    double work_asleep;           /* the share of time awake, when last it slept, */
    double packets_per_ns_asleep; /* and the load then */
    double sleep_ns;
    double last_packet_ns;
    uint64_t empty_run;
    uint64_t busy_since_ns; /* 0 after an empty round */
    uint64_t backlog_ns;    /* the end of the last round if it found a backlog, or else 0 */

    struct pace_standing sleeps;
    struct pace_standing interrupts;
    bool in_debt;
    uint64_t heavy_until_ns;
    struct window window;
    struct pace_mode_clock clock;
};

static double longest_vacation_ns(const struct automatic *self)
{
    return fmin(pace_budget_vacation_ns(&self->budget), self->ring_ns);
}

static void set_sleep(struct automatic *self, double sleep_ns)
{
    double most_ns =
        fmin(pace_budget_vacation_ns(&self->budget), self->ring_ns - self->overshoot_ns);
    self->sleep_ns = fmax(MIN_SLEEP_NS, fmin(sleep_ns, fmin(most_ns, PACE_MAX_SLEEP_NS)));
}

/* The share of the time between busy periods that sleeping would spend on the CPU. */
static double sleep_load(const struct automatic *self)
{
    return fmin(1, self->sleep_cost_ns / longest_vacation_ns(self));
}

/* A sleep that seems up to twice too long for the budget is still worth a try, as the shortest ones
 * overshoot less. The ring gets no such benefit of the doubt. */
static enum pace_mode reference_mode(const struct automatic *self, uint64_t now_ns)
{
    double shortest_ns = MIN_SLEEP_NS + self->overshoot_ns;
    bool fits =
        shortest_ns <= self->ring_ns && shortest_ns <= 2 * pace_budget_vacation_ns(&self->budget);
    return fits && now_ns >= self->sleeps.barred_until_ns ? PACE_MODE_SLEEP : PACE_MODE_SPIN;
}

/* What sleeping would take of a core at this load. Above the load at which the work was last
 * measured this is too low, which leads to a new measurement. */
static double cores_asleep(const struct automatic *self)
{
    double work = self->work_asleep;
    if (self->packets_per_ns < self->packets_per_ns_asleep)
        work *= self->packets_per_ns / self->packets_per_ns_asleep;
    return work + (1 - work) * sleep_load(self);
}

static enum pace_mode choose(struct automatic *self, uint64_t now_ns)
{
    double load = self->packets_per_ns * self->packet_ns;
    if (load > HEAVY_LOAD * (self->clock.mode == PACE_MODE_HEAVY ? HYSTERESIS : 1))
        self->heavy_until_ns = now_ns + HEAVY_HOLD_NS;
    if (now_ns < self->heavy_until_ns)
        return PACE_MODE_HEAVY;
    enum pace_mode reference = reference_mode(self, now_ns);
    if (!self->has_interrupts)
        return reference;
    if ((double)now_ns - self->last_packet_ns > SILENCE_NS)
        return PACE_MODE_INTERRUPT;

    bool sleeps = reference == PACE_MODE_SLEEP;
    if (self->clock.mode == PACE_MODE_INTERRUPT) {
        if (self->cores <= fmin(sleeps ? cores_asleep(self) : 1, AS_SPINNING_CORES) &&
            !self->in_debt)
            return PACE_MODE_INTERRUPT;
        pace_standing_bar(&self->interrupts, &self->budget, now_ns);
        return reference;
    }
    bool on_time = self->wake_ns <= self->budget.wait_ns;
    /* At worst, each packet raises an interrupt. */
    double most_load = self->packets_per_ns * self->wake_cost_ns;
    if (on_time && most_load < HYSTERESIS * (sleeps ? sleep_load(self) : MOST_CORES))
        return PACE_MODE_INTERRUPT;
    /* A CPU that has only just gone idle wakes faster than was measured. */
    bool dense = self->packets_per_ns * self->budget.wait_ns > 1;
    if ((on_time || dense) && now_ns >= self->interrupts.barred_until_ns)
        return PACE_MODE_INTERRUPT;
    return reference;
}

static void approach(double *estimate, double sample, double weight)
{
    *estimate += fmin(1, weight) * (sample - *estimate);
}

static void time_backlog(struct automatic *self, uint64_t packets, uint64_t work_ns)
{
    if (packets < PACE_USUAL_BURST)
        return;
    self->window.had_backlog = true;
    double each_ns = (double)work_ns / (double)packets;
    if (self->packet_ns == 0)
        self->packet_ns = each_ns;
    /* The limit keeps stalls out of the estimate. */
    approach(&self->packet_ns, fmin(each_ns, 2 * self->packet_ns), PACKET_GAIN);
}

static void learn(struct automatic *self, uint64_t now_ns, uint64_t cpu_ns)
{
    const struct window *window = &self->window;
    double elapsed_ns = (double)(now_ns - window->start_ns);
    double weight = elapsed_ns / LATEST_REVIEW_NS;
    approach(&self->packets_per_ns, (double)window->packets / elapsed_ns, weight);
    /* Without backlogs the estimate is never renewed, so let it fade until a wait tests it. */
    if (self->clock.mode == PACE_MODE_HEAVY && !window->had_backlog)
        approach(&self->packet_ns, 0, weight * STALE_GAIN);
    /* The first window began on the thread that set the policy up. */
    if (window->cpu_start_ns == 0)
        return;
    double used_ns = (double)(cpu_ns - window->cpu_start_ns);
    approach(&self->cores, used_ns / elapsed_ns, window->first_in_mode ? 1 : weight);

    double awake_ns = elapsed_ns - (double)window->vacation_ns;
    /* More time awake than on the CPU means that another thread had it. */
    if (window->cycles == 0 || used_ns <= awake_ns)
        return;
    double cost_ns = (used_ns - awake_ns) / (double)window->cycles;
    if (self->clock.mode == PACE_MODE_SLEEP) {
        approach(&self->sleep_cost_ns, cost_ns, weight);
        approach(&self->work_asleep, awake_ns / elapsed_ns, weight);
        self->packets_per_ns_asleep = self->packets_per_ns;
    } else if (self->clock.mode == PACE_MODE_INTERRUPT) {
        approach(&self->wake_cost_ns, cost_ns, (double)window->cycles / (4 * REVIEW_CYCLES));
    }
}

static void review(struct automatic *self, uint64_t now_ns)
{
    uint64_t cpu_ns = self->cpu_time_ns();
    learn(self, now_ns, cpu_ns);
    if (self->clock.mode == PACE_MODE_INTERRUPT) {
        /* Between cycles it polls, and no packet is late. */
        const struct window *window = &self->window;
        uint64_t polling_ns =
            pace_elapsed_ns(window->start_ns + window->vacation_ns + window->busy_ns, now_ns);
        self->in_debt = pace_standing_charge(&self->interrupts, &self->budget,
                                             -self->budget.allowance * (double)polling_ns);
    }
    if (self->in_debt && self->clock.mode == PACE_MODE_SLEEP)
        pace_standing_bar(&self->sleeps, &self->budget, now_ns);
    enum pace_mode mode = choose(self, now_ns);
    bool switches = mode != self->clock.mode;
    if (switches)
        pace_mode_clock_switch(&self->clock, mode, now_ns);
    self->in_debt = false;
    self->window =
        (struct window){.start_ns = now_ns, .cpu_start_ns = cpu_ns, .first_in_mode = switches};
}

static bool review_is_due(const struct automatic *self, uint64_t now_ns)
{
    const struct window *window = &self->window;
    if (now_ns <= window->start_ns)
        return false;
    bool enough = window->cycles >= REVIEW_CYCLES || window->packets >= REVIEW_PACKETS ||
                  self->clock.mode == PACE_MODE_SPIN || self->clock.mode == PACE_MODE_HEAVY;
    return self->in_debt || now_ns - window->start_ns >= (enough ? REVIEW_NS : LATEST_REVIEW_NS);
}

static void auto_open(void *state, const struct pace_site *site, struct pb_options *options)
{
    struct automatic *self = state;
    uint64_t budget_ns = pb_get_uint(options, declaration, "latency_budget");
    double percentile = pb_get_double(options, declaration, "latency_percentile");
    double peak_pps = pb_get_double(options, declaration, "peak_rate");
    if (peak_pps == 0)
        peak_pps = site->line_rate_pps;
    self->budget = (struct pace_budget){fmax(1, WAIT_SHARE * (double)budget_ns - LINK_NS),
                                        1 - percentile / 100};
    self->ring_ns = RING_SHARE * 1e9 * site->depth / fmax(1, peak_pps);
    /* A wake-up's tail cannot be seen from here. Take it for exponential: each halving of the
     * allowance adds a median. */
    self->wake_ns = (double)site->costs.wake.late_ns * -log2(self->budget.allowance);
    self->has_interrupts =
        site->has_interrupts && (double)site->costs.wake.late_ns <= self->ring_ns;
    self->cpu_time_ns = site->cpu_time_ns;

    self->overshoot_ns = (double)site->costs.sleep.late_ns;
    self->sleep_cost_ns = (double)site->costs.sleep.cpu_ns;
    self->wake_cost_ns = (double)site->costs.wake.cpu_ns;
    self->last_packet_ns = -INFINITY;
    set_sleep(self, longest_vacation_ns(self) - self->overshoot_ns);
    self->window.start_ns = site->now_ns;
    pace_mode_clock_start(&self->clock, choose(self, site->now_ns), site->now_ns);
}

/* Steers the sleep's length until as many packets are late as may be. That takes in the overshoot
 * and its tail. */
static void after_sleep(struct automatic *self, const struct pace_cycle *cycle, double excess_ns)
{
    double late_ns = (double)cycle->vacation_ns - (double)cycle->wait.ns;
    /* Creeping towards the median keeps stalls out of the estimate. */
    self->overshoot_ns *= late_ns > self->overshoot_ns ? 1.01 : 0.99;
    double worst_ns = 2 * longest_vacation_ns(self) / self->budget.allowance;
    set_sleep(self, self->sleep_ns - SLEEP_GAIN * fmin(excess_ns, worst_ns));
    if (self->sleep_ns <= MIN_SLEEP_NS || excess_ns < 0)
        self->in_debt = pace_standing_charge(&self->sleeps, &self->budget, excess_ns);
}

static void auto_cycle(void *state, const struct pace_cycle *cycle)
{
    struct automatic *self = state;
    self->window.cycles++;
    self->window.vacation_ns += cycle->vacation_ns;
    self->window.busy_ns += cycle->busy_ns;
    time_backlog(self, cycle->packets, cycle->busy_ns);
    double excess_ns = pace_budget_excess_ns(&self->budget, cycle, self->wake_ns);
    if (cycle->wait.kind == PACE_SLEEP)
        after_sleep(self, cycle, excess_ns);
    else
        self->in_debt = pace_standing_charge(&self->interrupts, &self->budget, excess_ns);
}

/* Saturated queues are never empty, yet the mode that is reported must follow. */
static struct pace_wait when_busy(struct automatic *self, uint64_t now_ns)
{
    if (self->busy_since_ns == 0)
        self->busy_since_ns = now_ns;
    if (pace_elapsed_ns(self->busy_since_ns, now_ns) > LATEST_REVIEW_NS) {
        review(self, now_ns);
        self->busy_since_ns = now_ns;
    }
    return (struct pace_wait){.kind = PACE_POLL_AGAIN};
}

static struct pace_wait when_empty(struct automatic *self, uint64_t now_ns)
{
    self->busy_since_ns = 0;
    if (review_is_due(self, now_ns))
        review(self, now_ns);
    if (self->clock.mode == PACE_MODE_SLEEP)
        return (struct pace_wait){PACE_SLEEP, (uint64_t)self->sleep_ns};
    if (self->clock.mode == PACE_MODE_INTERRUPT && ++self->empty_run >= POLLS_BEFORE_INTERRUPT)
        return (struct pace_wait){.kind = PACE_AWAIT_INTERRUPT};
    return (struct pace_wait){.kind = PACE_POLL_AGAIN};
}

static struct pace_wait auto_next(void *state, const struct pace_round *round)
{
    struct automatic *self = state;
    if (round->packets > 0) {
        self->window.packets += round->packets;
        self->last_packet_ns = (double)round->now_ns;
        self->empty_run = 0;
    }
    /* A backlog's first round includes the stall that caused it. */
    if (self->backlog_ns != 0)
        time_backlog(self, round->packets, pace_elapsed_ns(self->backlog_ns, round->now_ns));
    self->backlog_ns = round->packets >= PACE_USUAL_BURST && !round->empty ? round->now_ns : 0;
    return round->empty ? when_empty(self, round->now_ns) : when_busy(self, round->now_ns);
}

static void auto_sample(const void *state, double values[])
{
    const struct automatic *self = state;
    enum pace_mode mode = self->clock.mode;
    values[0] = mode == PACE_MODE_INTERRUPT;
    values[1] = mode == PACE_MODE_SLEEP;
    values[2] = mode == PACE_MODE_SPIN || mode == PACE_MODE_HEAVY;
    values[3] = self->sleep_ns / PACE_NS_PER_US;
}

static void auto_mark(void *state, uint64_t now_ns)
{
    struct automatic *self = state;
    pace_mode_clock_zero(&self->clock, now_ns);
}

static void auto_report(void *const states[], unsigned count, uint64_t now_ns, json_t *report)
{
    double spent_ns[PACE_MODES] = {0};
    bool ring_limits = false;
    for (unsigned i = 0; i < count; i++) {
        struct automatic *self = states[i];
        pace_mode_clock_add_to(&self->clock, now_ns, spent_ns);
        ring_limits |= self->ring_ns < pace_budget_vacation_ns(&self->budget);
    }
    double spin_ns = spent_ns[PACE_MODE_SPIN] + spent_ns[PACE_MODE_HEAVY];
    double total_ns = spent_ns[PACE_MODE_INTERRUPT] + spent_ns[PACE_MODE_SLEEP] + spin_ns;
    pb_report_value(report, "interrupt_share", spent_ns[PACE_MODE_INTERRUPT] / total_ns);
    pb_report_value(report, "sleep_share", spent_ns[PACE_MODE_SLEEP] / total_ns);
    pb_report_value(report, "spin_share", spin_ns / total_ns);
    pb_report_count(report, "ring_limits_sleep", ring_limits);
    pb_report_count(report, "budget_too_tight",
                    !ring_limits && spent_ns[PACE_MODE_SPIN] > total_ns / 2);
}

const struct pace_policy pace_auto = {
    .declaration = declaration,
    .state_bytes = sizeof(struct automatic),
    .open = auto_open,
    .cycle = auto_cycle,
    .next = auto_next,
    .series_columns = (const char *const[]){"interrupt", "sleep", "spin", "sleep_us", NULL},
    .sample = auto_sample,
    .mark = auto_mark,
    .report = auto_report,
};
