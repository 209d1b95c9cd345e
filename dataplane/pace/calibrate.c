#include "pace/calibrate.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/report.h"

#define SAMPLES 31
/* Long enough for the CPU to go idle, which is most of the cost in a virtual machine. */
#define WAIT_NS 100000

struct timer {
    int timer_fd;
    int epoll_fd;
};

uint64_t pace_cpu_time_ns(void)
{
    return pb_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static int compare(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static uint64_t median(uint64_t samples[], unsigned count)
{
    qsort(samples, count, sizeof(samples[0]), compare);
    return samples[count / 2];
}

static struct pace_wait_cost measure(void (*wait)(const void *context), const void *context)
{
    uint64_t cpu_ns[SAMPLES];
    uint64_t late_ns[SAMPLES];
    for (unsigned i = 0; i < SAMPLES; i++) {
        uint64_t cpu_before_ns = pace_cpu_time_ns();
        uint64_t due_ns = pb_now_ns() + WAIT_NS;
        wait(context);
        uint64_t now_ns = pb_now_ns();
        cpu_ns[i] = pace_cpu_time_ns() - cpu_before_ns;
        late_ns[i] = now_ns > due_ns ? now_ns - due_ns : 0;
    }
    return (struct pace_wait_cost){median(cpu_ns, SAMPLES), median(late_ns, SAMPLES)};
}

static void sleep_once(const void *sleeper)
{
    pace_sleep(sleeper, WAIT_NS);
}

struct pace_wait_cost pace_measure_sleep(const struct pace_sleeper *sleeper)
{
    /* Threads that this one starts later would take its slack for their default. */
    int slack_ns = prctl(PR_GET_TIMERSLACK);
    pace_sleeper_enter(sleeper);
    struct pace_wait_cost cost = measure(sleep_once, sleeper);
    prctl(PR_SET_TIMERSLACK, (unsigned long)slack_ns);
    return cost;
}

static void wake_once(const void *context)
{
    const struct timer *timer = context;
    struct itimerspec once = {.it_value.tv_nsec = WAIT_NS};
    struct epoll_event event;
    timerfd_settime(timer->timer_fd, 0, &once, NULL);
    epoll_wait(timer->epoll_fd, &event, 1, -1);
}

/* A timer's interrupt stands in for the port's: its time is known, and a packet's is not. */
int pace_measure_wake(struct pace_wait_cost *cost, struct pb_error *error)
{
    struct timer timer = {timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
                          epoll_create1(EPOLL_CLOEXEC)};
    struct epoll_event event = {.events = EPOLLIN};
    int status = epoll_ctl(timer.epoll_fd, EPOLL_CTL_ADD, timer.timer_fd, &event);
    if (status == 0)
        *cost = measure(wake_once, &timer);
    else
        pb_fail_lab(error, "raise the limit on open files (ulimit -n)", "cannot time a wake-up: %s",
                    strerror(errno));
    close(timer.timer_fd);
    close(timer.epoll_fd);
    return status;
}

int pace_measure_costs(const struct pace_sleeper *sleeper, unsigned rounds,
                       struct pace_costs *costs, struct pb_error *error)
{
    uint64_t ns[4][PACE_MAX_ROUNDS];
    for (unsigned i = 0; i < rounds; i++) {
        struct pace_costs round = {.sleep = pace_measure_sleep(sleeper)};
        if (pace_measure_wake(&round.wake, error) < 0)
            return -1;
        ns[0][i] = round.sleep.cpu_ns;
        ns[1][i] = round.sleep.late_ns;
        ns[2][i] = round.wake.cpu_ns;
        ns[3][i] = round.wake.late_ns;
    }
    *costs = (struct pace_costs){{median(ns[0], rounds), median(ns[1], rounds)},
                                 {median(ns[2], rounds), median(ns[3], rounds)}};
    return 0;
}

int pace_given_costs(struct pace_costs *costs, struct pb_error *error)
{
    const char *given = getenv(PACE_COSTS_VARIABLE);
    if (given == NULL)
        return 0;
    uint64_t ns[4];
    const char *text = given;
    for (unsigned i = 0; i < 4; i++) {
        char *end = NULL;
        ns[i] = strtoull(text, &end, 10);
        if (!isdigit((unsigned char)*text) || ns[i] > PACE_MAX_SLEEP_NS ||
            *end != (i < 3 ? ',' : '\0'))
            return pb_fail_input(error, "give four times of up to 1 s, as in 9000,4000,9000,5000",
                                 PACE_COSTS_VARIABLE " cannot be '%s'", given);
        text = end + 1;
    }
    *costs = (struct pace_costs){{ns[0], ns[1]}, {ns[2], ns[3]}};
    return 1;
}

void pace_report_costs(json_t *report, const struct pace_costs *costs, bool with_wake)
{
    pb_report_value(report, "sleep_cost_us", (double)costs->sleep.cpu_ns / 1e3);
    pb_report_value(report, "sleep_overshoot_us", (double)costs->sleep.late_ns / 1e3);
    if (!with_wake)
        return;
    pb_report_value(report, "wake_cost_us", (double)costs->wake.cpu_ns / 1e3);
    pb_report_value(report, "wake_latency_us", (double)costs->wake.late_ns / 1e3);
}
