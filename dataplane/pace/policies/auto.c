/* Spends the least CPU that meets a latency budget, by timed sleeps, interrupts or spinning.
 *
 * A sleep is as long as the budget and the ring allow. Each wait is a sleep or an interrupt,
 * whichever would have been cheaper over the last few, unless it is barred for being late. */
#include <math.h>

#include "pace/mode_clock.h"
#include "pace/plan.h"
#include "pace/probation.h"
#include "pace/promise.h"
#include "pace/vacation.h"
#include "pace/wait_meter.h"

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
        "late_share": {"help": "of the packets, over the budget by its own estimate"},
        "budget_held": {"help": "1 if that is no more than the percentile allows"},
        "ring_limits_sleep": {"help": "1 if the ring would overflow in a sleep of the budget"},
        "budget_too_tight": {"help": "1 if no wait, or not even the work, is that short"},
        "slow_wakeups": {"help": "1 if waits ended too late, so that it missed or had to spin"},
        "host_stalls": {"help": "1 if it lost the CPU for too long even while it spun"},
        "overloaded": {"help": "1 if the queues did not empty"}
    }
});

#define LINK_NS 2000
#define HIGHEST_OVERSHOOT_QUANTILE 0.95
#define RING_SHARE 0.75 /* of the time that the ring takes to fill; the rest is for jitter */
#define MIN_SLEEP_NS 1000
#define MOST_SLEEP_LOAD 0.9

/* The lead that either wait can have over the other, in waits. */
#define SLEEPS_LEAD 1.5
#define INTERRUPTS_LEAD 0.75
#define POLLS_BEFORE_INTERRUPT 10
#define DENSE_PACKETS_PER_WAKE 16

#define PACKET_GAIN 0.2
#define REVIEW_NS 1000000
#define OVERLOAD_NS 16e6
#define OVERLOAD_VACATIONS 32

struct automatic {
    _Atomic uint64_t asked_ns;
    uint64_t budget_ns;
    struct pace_costs calibrated;
    bool has_interrupts;

    struct pace_vacations vacations;
    struct pace_wait_meter meter;
    struct pace_probation probation;
    double packet_ns; /* the usual work on one */
    double saving_ns; /* of sleeps over interrupts, lately */
    bool slept;       /* in the latest wait */
    bool overloaded;
    uint64_t empty_run;
    uint64_t last_packet_ns;

    /* Since the queues were last drained. */
    struct pace_cycle cycle;
    bool waited;
    bool counted_midway; /* since it has lasted too long to be judged as a cycle */
    uint64_t packets;
    uint64_t busy_since_ns; /* 0 before the first round */
    uint64_t backlog_since_ns;
    double stall_ns;

    _Atomic uint64_t told_ns;
    struct pace_promise promise;
    struct pace_mode_clock clock;
};

static double vacation_ns(const struct automatic *self, bool first)
{
    double wanted_ns = self->probation.caution * pace_vacation_ns(&self->vacations, first);
    return fmax(1, fmin(wanted_ns, self->vacations.ring_ns));
}

static double sleep_ns(const struct automatic *self)
{
    double wanted_ns = vacation_ns(self, !self->slept) - self->meter.overshoot_ns;
    return fmax(MIN_SLEEP_NS, fmin(wanted_ns, PACE_MAX_SLEEP_NS));
}

/* By the better of the calibration and the present, since only a try can show that the host is fast
 * again. */
static bool a_sleep_fits(const struct automatic *self)
{
    double overshoot_ns = fmin(self->meter.overshoot_ns, (double)self->calibrated.sleep.late_ns);
    double cpu_ns = fmin(self->meter.sleep_cpu_ns, (double)self->calibrated.sleep.cpu_ns);
    double longest_ns =
        fmin(pace_budget_vacation_ns(&self->vacations.budget), self->vacations.ring_ns);
    return MIN_SLEEP_NS + overshoot_ns <= longest_ns && cpu_ns <= MOST_SLEEP_LOAD * longest_ns;
}

/* The calibration has only a median. Each quartering of the allowance is taken to add another. */
static bool an_interrupt_fits(const struct automatic *self)
{
    const struct pace_budget *budget = &self->vacations.budget;
    double median_ns = (double)self->calibrated.wake.late_ns;
    return self->has_interrupts && median_ns <= self->vacations.ring_ns &&
           median_ns * fmax(1, -log2(budget->allowance) / 2) <= budget->wait_ns;
}

static void compare_costs(struct automatic *self)
{
    const struct pace_wait_meter *meter = &self->meter;
    const struct pace_cycle *cycle = &self->cycle;
    double packets = (double)cycle->packets;
    double away_ns = fmax(1, (double)cycle->vacation_ns);
    /* Packets that arrive during a wake-up need none of their own. */
    double wakes = self->slept ? packets / (1 + packets * meter->wake_ns / away_ns) : packets > 0;
    double sleeps = away_ns / vacation_ns(self, false);
    self->saving_ns += wakes * meter->wake_cpu_ns - sleeps * meter->sleep_cpu_ns;
    self->saving_ns = fmax(-INTERRUPTS_LEAD * meter->wake_cpu_ns,
                           fmin(self->saving_ns, SLEEPS_LEAD * meter->sleep_cpu_ns));
}

static void time_packets(struct automatic *self, double work_ns, double packets)
{
    if (packets > 0)
        pace_track_quantile(&self->packet_ns, work_ns / packets, 0.5, PACKET_GAIN);
}

static enum pace_cause blame(const struct automatic *self, bool spun)
{
    const struct pace_budget *budget = &self->vacations.budget;
    /* By the usual work on a packet, since a stall may have fallen in this cycle's. */
    struct pace_cycle usual = self->cycle;
    usual.busy_ns = (uint64_t)fmin((double)usual.busy_ns, (double)usual.packets * self->packet_ns);
    if (pace_budget_burst_ns(budget, &usual) > fmax(budget->wait_ns, spun ? self->stall_ns : 0))
        return PACE_BUDGET_TOO_TIGHT;
    return spun || self->probation.tolerance > budget->allowance ? PACE_HOST_STALLS
                                                                 : PACE_SLOW_WAKEUPS;
}

static void after_wait(struct automatic *self, uint64_t now_ns)
{
    const struct pace_cycle *cycle = &self->cycle;
    const struct pace_budget *budget = &self->vacations.budget;
    double packets = (double)cycle->packets;
    double late = pace_budget_late_share(budget, cycle, self->meter.wake_ns);
    self->slept = cycle->wait.kind == PACE_SLEEP;
    time_packets(self, (double)cycle->busy_ns, packets);
    if (self->slept) {
        double planned = fmin(late, budget->allowance);
        pace_promise_count(&self->promise, packets, late - planned, blame(self, false));
        self->promise.fresh.late[PACE_NO_CAUSE] += packets * planned;
        /* Neither one stall nor an estimate from worse times shows that sleeps outlast the ring. */
        double outlasting_ns =
            fmin(MIN_SLEEP_NS + self->meter.overshoot_ns, (double)cycle->vacation_ns);
        pace_judge_sleep(&self->probation, budget, cycle, sleep_ns(self) <= MIN_SLEEP_NS,
                         outlasting_ns > self->vacations.ring_ns, now_ns);
    } else {
        pace_promise_count(&self->promise, packets, fmax(late, self->probation.late_wake_share),
                           blame(self, false));
        if (cycle->wake_ns != 0)
            pace_judge_wake(&self->probation, budget, cycle->wake_ns, now_ns);
    }
    pace_vacations_learn(&self->vacations, cycle);
    pace_wait_meter_after(&self->meter, cycle);
    compare_costs(self);
}

/* A stall is a vacation that nobody asked for. */
static void after_spin(struct automatic *self, uint64_t now_ns)
{
    const struct pace_budget *budget = &self->vacations.budget;
    double spun_ns = (double)pace_elapsed_ns(self->busy_since_ns, now_ns);
    self->cycle = (struct pace_cycle){.vacation_ns = (uint64_t)self->stall_ns,
                                      .busy_ns = (uint64_t)fmax(0, spun_ns - self->stall_ns),
                                      .packets = self->packets};
    double late = spun_ns > budget->wait_ns ? pace_budget_late_share(budget, &self->cycle, 0) : 0;
    pace_promise_count(&self->promise, (double)self->packets, late,
                       late > 0 ? blame(self, true) : PACE_NO_CAUSE);
    if (self->clock.mode == PACE_MODE_SPIN)
        pace_judge_spin(&self->probation, budget, spun_ns, late);
}

static enum pace_cause limit(const struct automatic *self)
{
    enum pace_mode mode = self->clock.mode;
    bool wakes_slower = self->meter.wake_ns > 2 * (double)self->calibrated.wake.late_ns;
    if (mode == PACE_MODE_HEAVY)
        return self->overloaded ? PACE_OVERLOADED : PACE_NO_CAUSE;
    if (mode == PACE_MODE_SPIN && 2 * self->packet_ns > self->vacations.budget.wait_ns)
        return PACE_BUDGET_TOO_TIGHT;
    if (mode == PACE_MODE_SPIN && (a_sleep_fits(self) || (an_interrupt_fits(self) && wakes_slower)))
        return PACE_SLOW_WAKEUPS;
    if (mode != PACE_MODE_INTERRUPT &&
        self->vacations.ring_ns < pace_vacation_ns(&self->vacations, false))
        return PACE_RING_LIMITS_SLEEP;
    return mode == PACE_MODE_SPIN ? PACE_BUDGET_TOO_TIGHT : PACE_NO_CAUSE;
}

/* What the old budget barred, the new one may allow. */
static void take_budget(struct automatic *self)
{
    self->budget_ns = self->asked_ns;
    self->vacations.budget.wait_ns = fmax(1, (double)self->budget_ns - LINK_NS);
    pace_probation_start(&self->probation);
}

static void review(struct automatic *self, uint64_t now_ns)
{
    static const char *const modes[PACE_MODES] = {"interrupt", "sleep", "spin", "spin"};
    double elapsed_ns = fmax(1, (double)pace_elapsed_ns(self->promise.reviewed_ns, now_ns));
    pace_probation_age(&self->probation, elapsed_ns, self->promise.fresh.packets,
                       self->clock.mode == PACE_MODE_SPIN);
    pace_promise_review(&self->promise, now_ns, limit(self),
                        (struct pace_status){.budget_ns = self->budget_ns,
                                             .mode = modes[self->clock.mode],
                                             .sleep_overshoot_ns = self->meter.overshoot_ns,
                                             .wake_latency_ns = self->meter.wake_ns});
    if (self->budget_ns != self->asked_ns)
        take_budget(self);
}

static enum pace_mode choose(const struct automatic *self, uint64_t now_ns)
{
    bool sleeps = now_ns >= self->probation.sleeps.barred_until_ns && a_sleep_fits(self);
    if (sleeps && self->saving_ns > 0)
        return PACE_MODE_SLEEP;
    if (now_ns >= self->probation.interrupts.barred_until_ns && an_interrupt_fits(self))
        return PACE_MODE_INTERRUPT;
    return sleeps ? PACE_MODE_SLEEP : PACE_MODE_SPIN;
}

static void enter(struct automatic *self, enum pace_mode mode, uint64_t now_ns)
{
    if (mode != self->clock.mode)
        pace_mode_clock_switch(&self->clock, mode, now_ns);
}

static void auto_open(void *state, const struct pace_site *site, struct pb_options *options)
{
    struct automatic *self = state;
    self->asked_ns = pb_get_uint(options, declaration, "latency_budget");
    double quantile = pb_get_double(options, declaration, "latency_percentile") / 100;
    double peak_pps = pb_get_double(options, declaration, "peak_rate");
    if (peak_pps == 0)
        peak_pps = site->line_rate_pps;
    self->promise.allowance = self->vacations.budget.allowance = 1 - quantile;
    self->vacations.ring_ns = RING_SHARE * 1e9 * site->depth / fmax(1, peak_pps);
    self->calibrated = site->costs;
    self->has_interrupts = site->has_interrupts;
    pace_wait_meter_open(&self->meter, site, fmin(quantile, HIGHEST_OVERSHOOT_QUANTILE));
    take_budget(self);
    self->promise.reviewed_ns = site->now_ns;
    pace_mode_clock_start(&self->clock, choose(self, site->now_ns), site->now_ns);
    review(self, site->now_ns);
}

static void auto_cycle(void *state, const struct pace_cycle *cycle)
{
    struct automatic *self = state;
    self->cycle = *cycle;
    self->waited = true;
}

static void count_round(struct automatic *self, const struct pace_round *round)
{
    uint64_t last_ns = atomic_load_explicit(&self->told_ns, memory_order_relaxed);
    atomic_store_explicit(&self->told_ns, round->now_ns, memory_order_relaxed);
    double gap_ns = last_ns == 0 ? 0 : (double)pace_elapsed_ns(last_ns, round->now_ns);
    double packets = (double)round->packets;
    if (self->clock.mode == PACE_MODE_SPIN)
        time_packets(self, gap_ns, packets);
    if (self->busy_since_ns == 0) {
        self->busy_since_ns = round->now_ns - (uint64_t)gap_ns;
        self->stall_ns = fmax(0, gap_ns - packets * self->packet_ns);
    }
    self->packets += round->packets;
    if (round->packets > 0)
        self->last_packet_ns = round->now_ns;
    self->vacations.budget.burst = round->burst;
    self->empty_run = round->packets > 0 ? round->empty : self->empty_run + 1;
}

/* Someone else's loop may always have work in hand, and yet no backlog. */
static void when_busy(struct automatic *self, const struct pace_round *round)
{
    uint64_t now_ns = round->now_ns;
    double long_ns = OVERLOAD_NS + OVERLOAD_VACATIONS * vacation_ns(self, false);
    if (self->backlog_since_ns == 0 || !pace_backlogged(round))
        self->backlog_since_ns = now_ns;
    if ((double)pace_elapsed_ns(self->busy_since_ns, now_ns) - self->stall_ns < long_ns)
        return;
    enter(self, PACE_MODE_HEAVY, now_ns);
    self->counted_midway = true;
    self->overloaded = (double)pace_elapsed_ns(self->backlog_since_ns, now_ns) > long_ns / 2;
    pace_promise_count(&self->promise, (double)self->packets, self->overloaded, PACE_OVERLOADED);
    self->packets = 0;
}

/* Whether the next packet is too close behind for an interrupt, which its sender pays for too. */
static bool is_dense(const struct automatic *self, uint64_t now_ns)
{
    double wake_ns = (double)self->calibrated.wake.late_ns;
    return self->probation.packets_per_ns * wake_ns > DENSE_PACKETS_PER_WAKE &&
           (double)pace_elapsed_ns(self->last_packet_ns, now_ns) < 2 * wake_ns;
}

static struct pace_wait when_drained(struct automatic *self, uint64_t now_ns)
{
    if (self->counted_midway)
        pace_promise_count(&self->promise, (double)self->packets, 0, PACE_NO_CAUSE);
    else if (self->waited)
        after_wait(self, now_ns);
    else
        after_spin(self, now_ns);
    self->waited = self->counted_midway = self->overloaded = false;
    self->packets = 0;
    self->busy_since_ns = 0;
    self->backlog_since_ns = 0;

    enum pace_mode mode = choose(self, now_ns);
    if (mode == PACE_MODE_INTERRUPT && is_dense(self, now_ns))
        mode = PACE_MODE_HEAVY;
    enter(self, mode, now_ns);
    /* Where they are the dearer wait, the next packet may well come within a few polls. */
    bool lingers = self->saving_ns > 0 && self->empty_run < POLLS_BEFORE_INTERRUPT;
    if (mode == PACE_MODE_SPIN || mode == PACE_MODE_HEAVY ||
        (mode == PACE_MODE_INTERRUPT && lingers))
        return (struct pace_wait){.kind = PACE_POLL_AGAIN};
    pace_wait_meter_before(&self->meter);
    if (mode == PACE_MODE_SLEEP)
        return (struct pace_wait){PACE_SLEEP, (uint64_t)sleep_ns(self)};
    return (struct pace_wait){PACE_AWAIT_INTERRUPT, PACE_TIMED_WAKE_EVERY_NS};
}

static struct pace_wait auto_next(void *state, const struct pace_round *round)
{
    struct automatic *self = state;
    struct pace_wait wait = {.kind = PACE_POLL_AGAIN};
    count_round(self, round);
    if (pace_drained(round))
        wait = when_drained(self, round->now_ns);
    else
        when_busy(self, round);
    if (round->now_ns >= self->promise.reviewed_ns + REVIEW_NS)
        review(self, round->now_ns);
    return wait;
}

static void auto_sample(const void *state, double values[])
{
    const struct automatic *self = state;
    enum pace_mode mode = self->clock.mode;
    values[0] = mode == PACE_MODE_INTERRUPT;
    values[1] = mode == PACE_MODE_SLEEP;
    values[2] = mode == PACE_MODE_SPIN || mode == PACE_MODE_HEAVY;
    values[3] = sleep_ns(self) / PACE_NS_PER_US;
    values[4] = self->promise.status.holding;
}

static void auto_mark(void *state, uint64_t now_ns)
{
    struct automatic *self = state;
    pace_mode_clock_zero(&self->clock, now_ns);
    pace_promise_mark(&self->promise);
}

static void auto_report(void *const states[], unsigned count, uint64_t now_ns, json_t *report)
{
    double spent_ns[PACE_MODES] = {0};
    struct pace_promise *promises[PACE_MAX_THREADS];
    for (unsigned i = 0; i < count; i++) {
        struct automatic *self = states[i];
        /* Someone else's thread may have stopped polling long ago. */
        uint64_t latest_ns = self->told_ns + 2 * (PACE_TIMED_WAKE_EVERY_NS + self->asked_ns);
        pace_mode_clock_add_to(&self->clock, RTE_MIN(now_ns, latest_ns), spent_ns);
        promises[i] = &self->promise;
    }
    double spin_ns = spent_ns[PACE_MODE_SPIN] + spent_ns[PACE_MODE_HEAVY];
    double total_ns = spent_ns[PACE_MODE_INTERRUPT] + spent_ns[PACE_MODE_SLEEP] + spin_ns;
    pb_report_value(report, "interrupt_share", spent_ns[PACE_MODE_INTERRUPT] / total_ns);
    pb_report_value(report, "sleep_share", spent_ns[PACE_MODE_SLEEP] / total_ns);
    pb_report_value(report, "spin_share", spin_ns / total_ns);
    pace_promises_report(promises, count, report);
}

static struct pace_status auto_status(void *state)
{
    struct automatic *self = state;
    return pace_promise_status(&self->promise);
}

static void auto_set_budget(void *state, uint64_t budget_ns)
{
    struct automatic *self = state;
    self->asked_ns = budget_ns;
}

const struct pace_policy pace_auto = {
    .declaration = declaration,
    .state_bytes = sizeof(struct automatic),
    .open = auto_open,
    .cycle = auto_cycle,
    .next = auto_next,
    .series_columns =
        (const char *const[]){"interrupt", "sleep", "spin", "sleep_us", "holding", NULL},
    .sample = auto_sample,
    .mark = auto_mark,
    .report = auto_report,
    .ends_cycles_drained = true,
    .status = auto_status,
    .set_budget = auto_set_budget,
};
