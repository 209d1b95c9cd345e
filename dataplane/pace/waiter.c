#include "pace/waiter.h"

#include <errno.h>
#include <rte_pause.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/report.h"
#include "pace/telemetry.h"

#define SAMPLE_EVERY_NS 1000000
#define MAX_EVENTS 16
/* l3fwd-power's. A driver's own link handler changes the interrupt mask, outside our lock. */
#define LONGEST_NIC_BLOCK_MS 10

void *pace_allocate(size_t count, size_t bytes_each, struct pb_error *error)
{
    size_t bytes = RTE_CACHE_LINE_ROUNDUP(count * bytes_each + 1);
    void *memory = aligned_alloc(RTE_CACHE_LINE_SIZE, bytes);
    if (memory == NULL)
        pb_fail_lab(error, "free some memory", "no memory for the receive loop");
    else
        explicit_bzero(memory, bytes); /* which, unlike memset, cannot become a lazy calloc */
    return memory;
}

static int watch(const struct pace_waiter *waiter, int fd, uint32_t events, struct pb_error *error)
{
    struct epoll_event event = {.events = events, .data.fd = fd};
    /* Queues share a descriptor where the port has few interrupt vectors. */
    if (epoll_ctl(waiter->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0 || errno == EEXIST)
        return 0;
    return pb_fail_lab(error, "raise the limit on open files (ulimit -n)",
                       "cannot wait for Rx interrupts: %s", strerror(errno));
}

/* Its descriptor changes when its peer does, so a failure only means another try later. */
static void watch_foreign(const struct pace_waiter *waiter, const struct pace_queue *queue)
{
    watch(waiter, queue->doorbell->fd, EPOLLIN | EPOLLET, &(struct pb_error){0});
}

/* Leaves epoll_fd at -1 unless every queue has an interrupt. */
static int watch_queues(struct pace_waiter *waiter, int stop_fd, struct pb_error *error)
{
    waiter->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    for (unsigned i = 0; i < waiter->queue_count; i++) {
        int fd = pace_queue_interrupt_fd(&waiter->queues[i]);
        if (fd >= 0) {
            waiter->may_miss |= pace_queue_may_miss(&waiter->queues[i]);
            /* Edge-triggered, so that a wake-up needs no read to clear it. */
            if (waiter->queues[i].foreign)
                watch_foreign(waiter, &waiter->queues[i]);
            else if (watch(waiter, fd, EPOLLIN | EPOLLET, error) < 0)
                return -1;
            continue;
        }
        close(waiter->epoll_fd);
        waiter->epoll_fd = -1;
        if (waiter->plan->traits.interrupts != PACE_INTERRUPTS_NEEDED)
            return 0;
        return pb_fail_input(error,
                             "use a port that has them (link=vhost in the local lab), or policy "
                             "auto, which can do without",
                             "policy %s needs Rx interrupts, and port %u has none",
                             waiter->plan->traits.name, waiter->queues[i].source.port);
    }
    waiter->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (watch(waiter, waiter->timer_fd, EPOLLIN | EPOLLET, error) < 0)
        return -1;
    return stop_fd < 0 ? 0 : watch(waiter, stop_fd, EPOLLIN, error);
}

static struct pace_site survey(const struct pace_waiter *waiter,
                               const struct pace_waiter_config *config)
{
    struct pace_site site = {
        .costs = waiter->plan->costs,
        .threads_per_queue = config->threads_per_queue,
        .depth = UINT32_MAX,
        .has_interrupts = waiter->epoll_fd >= 0,
        .now_ns = pace_now_ns(waiter->plan),
        .cpu_time_ns = pace_cpu_time_ns,
        .queues = waiter->queues,
        .queue_count = waiter->queue_count,
        .thread = config->thread,
    };
    for (unsigned i = 0; i < waiter->queue_count; i++) {
        const struct pace_queue *queue = &waiter->queues[i];
        site.depth = RTE_MIN(site.depth, pace_queue_depth(queue));
        site.line_rate_pps = RTE_MAX(site.line_rate_pps, pace_queue_line_rate_pps(queue));
    }
    return site;
}

static int set_up(struct pace_waiter *waiter, const struct pace_waiter_config *config,
                  struct pb_options *options, struct pb_error *error)
{
    const struct pace_policy *policy = waiter->plan->policy;
    if (waiter->plan->traits.interrupts != PACE_INTERRUPTS_UNUSED && !config->without_interrupts &&
        watch_queues(waiter, config->stop_fd, error) < 0)
        return -1;
    if (policy->series_columns != NULL) {
        waiter->series = pb_series_create(policy->series_columns);
        if (waiter->series == NULL)
            return pb_fail_lab(error, "free some memory", "no memory for a time series");
    }
    waiter->state = pace_allocate(1, policy->state_bytes, error);
    if (waiter->state == NULL)
        return -1;
    struct pace_site site = survey(waiter, config);
    if (policy->open != NULL)
        policy->open(waiter->state, &site, options);
    pace_telemetry_add(policy, waiter->state);
    return pb_options_check(options, error);
}

struct pace_waiter *pace_waiter_create(const struct pace_waiter_config *config,
                                       struct pb_options *options, struct pb_error *error)
{
    struct pace_waiter *waiter = pace_allocate(1, sizeof(*waiter), error);
    if (waiter == NULL)
        return NULL;
    waiter->plan = config->plan;
    waiter->queues = config->queues;
    waiter->queue_count = config->queue_count;
    waiter->epoll_fd = -1;
    waiter->timer_fd = -1;
    if (set_up(waiter, config, options, error) == 0)
        return waiter;
    pace_waiter_free(waiter);
    return NULL;
}

void pace_waiter_close_policy(struct pace_waiter *waiter)
{
    if (!waiter->policy_closed && waiter->state != NULL && waiter->plan->policy->close != NULL)
        waiter->plan->policy->close(waiter->state);
    waiter->policy_closed = true;
}

void pace_waiter_close(struct pace_waiter *waiter)
{
    if (waiter->closed)
        return;
    waiter->closed = true;
    pace_telemetry_remove(waiter->state);
    pace_waiter_close_policy(waiter);
    /* A port may have stopped, so only the doorbells. */
    for (unsigned i = 0; waiter->armed && i < waiter->queue_count; i++) {
        if (waiter->queues[i].doorbell != NULL)
            pace_queue_disarm(&waiter->queues[i]);
    }
    if (waiter->epoll_fd >= 0)
        close(waiter->epoll_fd);
    if (waiter->timer_fd >= 0)
        close(waiter->timer_fd);
}

void pace_waiter_free(struct pace_waiter *waiter)
{
    if (waiter == NULL)
        return;
    pace_waiter_close(waiter);
    pb_series_free(waiter->series);
    free(waiter->state);
    free(waiter);
}

static void set_armed(struct pace_waiter *waiter, bool armed)
{
    for (unsigned i = 0; i < waiter->queue_count; i++)
        (armed ? pace_queue_arm : pace_queue_disarm)(&waiter->queues[i]);
    waiter->armed = armed;
}

/* Returns false if nothing but the time, or the timer, ended it. */
static bool await_interrupt(const struct pace_waiter *waiter, int timeout_ms)
{
    struct epoll_event events[MAX_EVENTS];
    int count = epoll_wait(waiter->epoll_fd, events, MAX_EVENTS, timeout_ms);
    return count != 0 && (count != 1 || events[0].data.fd != waiter->timer_fd);
}

/* A packet's interrupt cannot be timed from here, and a timer's can. It is set once for many waits,
 * since setting it costs as much as one. */
static void set_timer(struct pace_waiter *waiter)
{
    uint64_t now_ns = pb_now_ns();
    if (now_ns < waiter->timer_due_ns)
        return;
    uint64_t due_ns = waiter->timer_due_ns = now_ns + waiter->timer_every_ns;
    struct itimerspec once = {
        .it_value = {(time_t)(due_ns / PB_NS_PER_S), (long)(due_ns % PB_NS_PER_S)}};
    timerfd_settime(waiter->timer_fd, TFD_TIMER_ABSTIME, &once, NULL);
}

static void end_vacation(struct pace_waiter *waiter)
{
    waiter->in_busy_period = true;
    waiter->cycle.packets = 0;
    waiter->cycle.vacation_ns = pace_elapsed_ns(waiter->left_ns, waiter->returned_ns);
    pb_histogram_record(&waiter->periods.vacation, waiter->cycle.vacation_ns);
}

static void end_busy_period(struct pace_waiter *waiter, uint64_t now_ns)
{
    waiter->in_busy_period = false;
    waiter->cycle.busy_ns = pace_elapsed_ns(waiter->returned_ns, now_ns);
    pb_histogram_record(&waiter->periods.busy, waiter->cycle.busy_ns);
    if (waiter->plan->policy->cycle != NULL)
        waiter->plan->policy->cycle(waiter->state, &waiter->cycle);
    waiter->cycle.wake_ns = 0;
}

static void sample(struct pace_waiter *waiter, uint64_t now_ns)
{
    double values[PB_SERIES_MAX_COLUMNS];
    waiter->plan->policy->sample(waiter->state, values);
    pb_series_add(waiter->series, values);
    waiter->next_sample_ns = now_ns + SAMPLE_EVERY_NS;
}

struct pace_wait pace_waiter_tell(struct pace_waiter *waiter, const struct pace_round *round)
{
    bool has_news = round->packets > 0 || waiter->cycle.wake_ns != 0;
    if (waiter->timed_out && has_news) {
        pb_counter_add(&waiter->missed_interrupts,
                       round->packets > 0 && !await_interrupt(waiter, 0));
        waiter->timed_out = false;
        end_vacation(waiter);
    }
    /* A packet that came just before the arming raises no interrupt. So block only once a whole
     * round after it has found nothing. */
    if (waiter->armed && !has_news)
        return (struct pace_wait){.kind = PACE_AWAIT_INTERRUPT};
    if (waiter->armed)
        set_armed(waiter, false);

    waiter->cycle.packets += round->packets;
    if (waiter->in_busy_period &&
        (waiter->plan->policy->ends_cycles_drained ? pace_drained(round) : round->empty))
        end_busy_period(waiter, round->now_ns);
    struct pace_wait wait = waiter->plan->policy->next(waiter->state, round);
    if (waiter->series != NULL && round->now_ns >= waiter->next_sample_ns)
        sample(waiter, round->now_ns);

    if (wait.kind == PACE_AWAIT_INTERRUPT) {
        waiter->timer_every_ns = wait.ns;
        set_armed(waiter, true);
        return (struct pace_wait){.kind = PACE_POLL_AGAIN};
    }
    while (wait.kind == PACE_PAUSE && pace_now_ns(waiter->plan) < round->now_ns + wait.ns)
        rte_pause();
    return wait;
}

void pace_waiter_leave(struct pace_waiter *waiter, struct pace_wait wait)
{
    pace_plan_check_wait(waiter->plan, wait);
    if (!waiter->timed_out)
        waiter->left_ns = pace_now_ns(waiter->plan);
    if (waiter->in_busy_period)
        end_busy_period(waiter, waiter->left_ns);
    waiter->cycle.wait = wait;
}

void pace_waiter_block(struct pace_waiter *waiter, int timeout_ms)
{
    if (waiter->timer_every_ns != 0)
        set_timer(waiter);
    bool raised = await_interrupt(waiter, timeout_ms < 0 && waiter->may_miss ? LONGEST_NIC_BLOCK_MS
                                                                             : timeout_ms);
    if (waiter->timer_every_ns != 0)
        waiter->cycle.wake_ns = pace_elapsed_ns(waiter->timer_due_ns, pb_now_ns());
    for (unsigned i = 0; !raised && i < waiter->queue_count; i++) {
        if (waiter->queues[i].foreign)
            watch_foreign(waiter, &waiter->queues[i]);
    }
    /* Armed anew through the next round, which then tells a lost interrupt from a quiet link. */
    waiter->timed_out = waiter->may_miss && !raised;
    set_armed(waiter, waiter->timed_out);
}

uint64_t pace_waiter_return(struct pace_waiter *waiter)
{
    waiter->returned_ns = pace_now_ns(waiter->plan);
    if (waiter->left_ns != 0 && !waiter->timed_out)
        end_vacation(waiter);
    return waiter->returned_ns;
}

static void merge_periods(struct pace_periods *total, const struct pace_periods *part)
{
    pb_histogram_merge(&total->vacation, &part->vacation);
    pb_histogram_merge(&total->busy, &part->busy);
}

void pace_waiter_mark(struct pace_waiter *waiter)
{
    memset(&waiter->periods_at_mark, 0, sizeof(waiter->periods_at_mark));
    merge_periods(&waiter->periods_at_mark, &waiter->periods);
    waiter->missed_at_mark = pb_counter_read(&waiter->missed_interrupts);
    if (waiter->series != NULL)
        pb_series_restart(waiter->series);
    if (waiter->plan->policy->mark != NULL)
        waiter->plan->policy->mark(waiter->state, pace_now_ns(waiter->plan));
}

void pace_waiters_report(struct pace_waiter *const waiters[], unsigned count, json_t *report)
{
    if (count == 0)
        return;
    const struct pace_plan *plan = waiters[0]->plan;
    void *states[PACE_MAX_THREADS];
    struct pace_periods total = {0};
    for (unsigned i = 0; i < count; i++) {
        struct pace_periods window = {0};
        merge_periods(&window, &waiters[i]->periods);
        pb_histogram_subtract(&window.vacation, &waiters[i]->periods_at_mark.vacation);
        pb_histogram_subtract(&window.busy, &waiters[i]->periods_at_mark.busy);
        merge_periods(&total, &window);
        states[i] = waiters[i]->state;
        if (waiters[i]->may_miss && waiters[i]->epoll_fd >= 0)
            pb_report_count(report, "missed_interrupts",
                            pb_counter_read(&waiters[i]->missed_interrupts) -
                                waiters[i]->missed_at_mark);
        if (waiters[i]->series != NULL)
            pb_report_series(report, PB_NAME("%s_q%u", plan->traits.name, i), waiters[i]->series);
    }
    pb_report_histogram(report, "vacation", &total.vacation);
    pb_report_histogram(report, "busy_period", &total.busy);
    pace_plan_report(plan, report);
    if (plan->policy->report != NULL)
        plan->policy->report(states, count, pace_now_ns(plan), report);
}
