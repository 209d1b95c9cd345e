#include "pace/preload/account.h"

#include <errno.h>
#include <pthread.h>
#include <rte_telemetry.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/report.h"

/* A thread that polls for less, as one does that empties the queues at the start, is not paced. */
#define BRIEF_NS UINT64_C(50000000)

static const struct remark {
    const char *reading;
    const char *text;
} remarks[] = {
    {"budget_too_tight", "no wait on this host was short enough for the budget, so it spun"},
    {"ring_limits_sleep", "the Rx rings, not the budget, limited the sleeps; to save more, deepen "
                          "them or state the most that may arrive (PACE_PEAK_RATE_PPS, or "
                          "--peak-rate)"},
    {"slow_wakeups", "wake-ups on this host were too slow for the budget"},
    {"host_stalls", "the budget was missed, since the host stalled the thread even while it spun"},
    {"overloaded", "more packets came than the program could take"},
};

static struct {
    const char *report_path;
    _Atomic pid_t process;
    atomic_uint unseen_work_threads;
    pthread_mutex_t lock; /* of the rest */
    struct pace_seat seats[PACE_MAX_THREADS];
    uint64_t mark_ns;
} account = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void vacate(struct pace_seat *seat)
{
    pace_waiter_free(seat->waiter);
    seat->waiter = NULL;
}

static bool counts(const struct pace_seat *seat)
{
    if (seat->waiter == NULL)
        return false;
    uint64_t now_ns = pace_now_ns(seat->waiter->plan);
    uint64_t last_ns = seat->last_ns;
    return pace_elapsed_ns(RTE_MAX(seat->first_ns, account.mark_ns), RTE_MIN(last_ns, now_ns)) >=
           RTE_MIN(BRIEF_NS, pace_elapsed_ns(account.mark_ns, now_ns) / 2);
}

/* An empty one, or else the oldest that is retired: there are as many seats as threads. */
static struct pace_seat *free_seat(void)
{
    struct pace_seat *oldest = NULL;
    for (struct pace_seat *seat = account.seats; seat < account.seats + PACE_MAX_THREADS; seat++) {
        if (seat->waiter == NULL)
            return seat;
        if (seat->waiter->closed && (oldest == NULL || seat->first_ns < oldest->first_ns))
            oldest = seat;
    }
    RTE_VERIFY(oldest != NULL);
    vacate(oldest);
    return oldest;
}

struct pace_seat *pace_account_seat(struct pace_waiter *waiter, const void *thread)
{
    pthread_mutex_lock(&account.lock);
    struct pace_seat *seat = free_seat();
    seat->waiter = waiter;
    seat->thread = thread;
    seat->last_ns = seat->first_ns = pace_now_ns(waiter->plan);
    pthread_mutex_unlock(&account.lock);
    return seat;
}

void pace_account_retire(struct pace_seat *seat)
{
    pthread_mutex_lock(&account.lock);
    pace_waiter_close(seat->waiter);
    if (!counts(seat))
        vacate(seat);
    pthread_mutex_unlock(&account.lock);
}

void pace_account_unseen_work(void)
{
    account.unseen_work_threads++;
    fputs("pace: a thread has work besides the queues that pace can see; it now waits only once "
          "that work has paused too, and never for an interrupt\n",
          stderr);
}

static json_t *make_report(void)
{
    json_t *report = pb_report_create();
    struct pace_waiter *waiters[PACE_MAX_THREADS];
    const void *threads[PACE_MAX_THREADS];
    unsigned count = 0;
    unsigned thread_count = 0;
    pthread_mutex_lock(&account.lock);
    for (const struct pace_seat *seat = account.seats; seat < account.seats + PACE_MAX_THREADS;
         seat++) {
        if (!counts(seat))
            continue;
        bool known = false;
        for (unsigned i = 0; i < count; i++)
            known |= threads[i] == seat->thread;
        thread_count += !known;
        threads[count] = seat->thread;
        waiters[count++] = seat->waiter;
    }
    pb_report_count(report, "paced_threads", thread_count);
    pb_report_count(report, "unseen_work_threads", account.unseen_work_threads);
    pace_waiters_report(waiters, count, report);
    pthread_mutex_unlock(&account.lock);
    return report;
}

/* It takes the report over. */
static int write_report(json_t *report)
{
    int status = account.report_path == NULL ? -1 : json_dump_file(report, account.report_path, 0);
    json_decref(report);
    return status;
}

static int on_mark(const char *command __rte_unused, const char *parameters __rte_unused,
                   struct rte_tel_data *reply)
{
    pthread_mutex_lock(&account.lock);
    for (struct pace_seat *seat = account.seats; seat < account.seats + PACE_MAX_THREADS; seat++) {
        if (seat->waiter == NULL)
            continue;
        pace_waiter_mark(seat->waiter);
        account.mark_ns = pace_now_ns(seat->waiter->plan);
    }
    pthread_mutex_unlock(&account.lock);
    return rte_tel_data_string(reply, "marked");
}

/* Histograms would not fit in a reply. */
static int on_report(const char *command __rte_unused, const char *parameters __rte_unused,
                     struct rte_tel_data *reply)
{
    return write_report(make_report()) == 0 ? rte_tel_data_string(reply, "written") : -1;
}

static bool says(const json_t *report, const char *name)
{
    return json_integer_value(json_object_get(json_object_get(report, "values"), name)) != 0;
}

/* The program's threads may still be running, so nothing is freed. */
static void close_policies(void)
{
    pthread_mutex_lock(&account.lock);
    for (unsigned i = 0; i < PACE_MAX_THREADS; i++) {
        if (account.seats[i].waiter != NULL)
            pace_waiter_close_policy(account.seats[i].waiter);
    }
    pthread_mutex_unlock(&account.lock);
}

static void finish(void)
{
    json_t *report = make_report();
    if (!says(report, "paced_threads"))
        fputs("pace: no thread was paced: none kept finding its Rx queues empty, on ports that "
              "this process started\n",
              stderr);
    for (size_t i = 0; i < RTE_DIM(remarks); i++) {
        if (says(report, remarks[i].reading))
            fprintf(stderr, "pace: %s\n", remarks[i].text);
    }
    write_report(report);
    close_policies();
}

void pace_account_finish(void)
{
    /* A second caller waits, or its exit would cut the report short. */
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    /* A forked child inherits the exit handler, but not the threads. */
    if (getpid() == account.process)
        pthread_once(&once, finish);
}

void pace_account_own(bool owns)
{
    account.process = owns ? getpid() : 0;
}

int pace_account_open(const char *path, struct pb_error *error)
{
    account.report_path = path;
    if (path != NULL && write_report(make_report()) != 0)
        return pb_fail_input(error, "set PACE_REPORT to a file that this user may write",
                             "cannot write %s: %s", path, strerror(errno));
    rte_telemetry_register_cmd("/pace/mark", on_mark, "Starts a new window for the report.");
    rte_telemetry_register_cmd("/pace/report", on_report, "Writes the report to PACE_REPORT.");
    pace_account_own(true);
    atexit(pace_account_finish);
    return 0;
}
