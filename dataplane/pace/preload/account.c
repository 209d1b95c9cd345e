#include "pace/preload/account.h"

#include <errno.h>
#include <rte_telemetry.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/report.h"
#include "pace/preload/poller.h"

static const char *report_path;
static pid_t paced_process;

static void mark(struct pace_waiter *const waiters[], unsigned count, void *unused __rte_unused)
{
    for (unsigned i = 0; i < count; i++)
        pace_waiter_mark(waiters[i]);
}

static void add_to(struct pace_waiter *const waiters[], unsigned count, void *report)
{
    pb_report_count(report, "paced_threads", count);
    pace_waiters_report(waiters, count, report);
}

/* The program's threads may still be running, so nothing is freed. */
static void close_policies(struct pace_waiter *const waiters[], unsigned count,
                           void *unused __rte_unused)
{
    for (unsigned i = 0; i < count && pace_pollers_plan()->policy->close != NULL; i++)
        pace_pollers_plan()->policy->close(waiters[i]->state);
}

static int write_report(void)
{
    if (report_path == NULL)
        return -1;
    json_t *report = pb_report_create();
    pace_pollers_with_waiters(add_to, report);
    int status = json_dump_file(report, report_path, 0);
    json_decref(report);
    return status;
}

static int on_mark(const char *command __rte_unused, const char *parameters __rte_unused,
                   struct rte_tel_data *reply)
{
    pace_pollers_with_waiters(mark, NULL);
    return rte_tel_data_string(reply, "marked");
}

/* Histograms would not fit in a reply. */
static int on_report(const char *command __rte_unused, const char *parameters __rte_unused,
                     struct rte_tel_data *reply)
{
    return write_report() == 0 ? rte_tel_data_string(reply, "written") : -1;
}

static bool says(const json_t *report, const char *name)
{
    return json_integer_value(json_object_get(json_object_get(report, "values"), name)) != 0;
}

static void finish(void)
{
    /* A forked child inherits this handler, but not the threads. */
    if (getpid() != paced_process)
        return;
    json_t *report = pb_report_create();
    pace_pollers_with_waiters(add_to, report);
    if (!says(report, "paced_threads"))
        fputs("pace: no thread was paced: none found its Rx queues empty, on ports that this "
              "process started\n",
              stderr);
    if (says(report, "budget_too_tight"))
        fputs("pace: no wait on this host was short enough for the budget, so it spun\n", stderr);
    if (says(report, "ring_limits_sleep"))
        fputs("pace: the Rx rings, not the budget, limited the sleeps; to save more, deepen them "
              "or state the most that may arrive (PACE_PEAK_RATE_PPS, or --peak-rate)\n",
              stderr);
    json_decref(report);
    write_report();
    pace_pollers_with_waiters(close_policies, NULL);
}

int pace_account_open(const char *path, struct pb_error *error)
{
    report_path = path;
    if (path != NULL && write_report() != 0)
        return pb_fail_input(error, "set PACE_REPORT to a file that this user may write",
                             "cannot write %s: %s", path, strerror(errno));
    rte_telemetry_register_cmd("/pace/mark", on_mark, "Starts a new window for the report.");
    rte_telemetry_register_cmd("/pace/report", on_report, "Writes the report to PACE_REPORT.");
    paced_process = getpid();
    atexit(finish);
    return 0;
}
