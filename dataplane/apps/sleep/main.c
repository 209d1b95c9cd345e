/* Sleeps again and again with one sleep service, and reports what the sleeps took and cost. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "calibration.h"
#include "common/clock.h"
#include "common/control.h"
#include "common/options.h"
#include "common/report.h"
#include "pace/sleep.h"

static const char HELP[] =
    "Usage: pollbench-sleep [--sleep=SERVICE] [--sleep-ns=N | --calibrate=N]\n"
    "Measures a sleep service. Requests and replies are JSON lines on standard input and output.\n"
    "Choose its CPU with taskset.\n\n"
    "  --sleep=SERVICE  nanosleep, nanosleep-precise (the default) or hr_sleep\n"
    "  --sleep-ns=N     the time asked for, from 1 ns to 1 s (10000)\n"
    "  --calibrate=N    instead, report in \"ready\" what a sleep and a wake-up cost, and exit:\n"
    "                   the medians of N rounds of some 8 ms\n";

struct totals {
    struct pb_histogram durations;
    uint64_t early_sleeps;
    uint64_t cpu_ns;
};

struct benchmark {
    struct pace_sleeper sleeper;
    uint64_t sleep_ns;
    clockid_t cpu_clock;
    struct totals live;
    struct totals at_mark;
};

static void *keep_sleeping(void *context)
{
    struct benchmark *benchmark = context;
    pace_sleeper_enter(&benchmark->sleeper);
    for (;;) {
        uint64_t start_ns = pb_now_ns();
        pace_sleep(&benchmark->sleeper, benchmark->sleep_ns);
        uint64_t took_ns = pb_now_ns() - start_ns;
        pb_histogram_record(&benchmark->live.durations, took_ns);
        pb_counter_add(&benchmark->live.early_sleeps, took_ns < benchmark->sleep_ns);
    }
    return NULL;
}

static void read_totals(const struct benchmark *benchmark, struct totals *totals)
{
    memset(totals, 0, sizeof(*totals));
    totals->cpu_ns = pb_clock_ns(benchmark->cpu_clock);
    totals->early_sleeps = pb_counter_read(&benchmark->live.early_sleeps);
    pb_histogram_merge(&totals->durations, &benchmark->live.durations);
}

static int mark(void *context, const json_t *request, json_t *reply, struct pb_error *error)
{
    (void)request, (void)reply, (void)error;
    struct benchmark *benchmark = context;
    read_totals(benchmark, &benchmark->at_mark);
    return 0;
}

static int counters(void *context, const json_t *request, json_t *reply, struct pb_error *error)
{
    (void)request, (void)error;
    const struct benchmark *benchmark = context;
    struct totals now;
    read_totals(benchmark, &now);
    pb_histogram_subtract(&now.durations, &benchmark->at_mark.durations);

    pb_report_count(reply, "sleeps", now.durations.count);
    pb_report_count(reply, "early_sleeps", now.early_sleeps - benchmark->at_mark.early_sleeps);
    pb_report_ratio(reply, "cpu_per_sleep_us",
                    (double)(now.cpu_ns - benchmark->at_mark.cpu_ns) / 1e3,
                    (double)now.durations.count, "no sleep ended in the window");
    pb_report_histogram(reply, "sleep", &now.durations);
    return 0;
}

static int start(struct benchmark *benchmark, struct pb_options *options, struct pb_error *error)
{
    const char *service = pb_get_text(options, pace_sleep_declaration, "sleep");
    benchmark->sleep_ns = pb_option_uint(options, "sleep-ns", 10000, 1, PACE_MAX_SLEEP_NS);
    if (pb_options_finish(options, error) < 0 ||
        pace_sleeper_open(&benchmark->sleeper, service, error) < 0)
        return -1;

    pthread_t thread;
    int failure = pthread_create(&thread, NULL, keep_sleeping, benchmark);
    if (failure == 0)
        failure = pthread_getcpuclockid(thread, &benchmark->cpu_clock);
    if (failure != 0)
        return pb_fail_lab(error, "raise this user's limit on processes",
                           "cannot start a thread: %s", strerror(failure));
    return 0;
}

static int calibrate(struct pb_options *options, struct pb_error *error)
{
    const char *service = pb_get_text(options, pace_sleep_declaration, "sleep");
    unsigned rounds = (unsigned)pb_option_uint(options, "calibrate", 1, 1, PACE_MAX_ROUNDS);
    struct pace_sleeper sleeper;
    json_t *ready = pb_report_create();
    if (pb_options_finish(options, error) < 0 || pace_sleeper_open(&sleeper, service, error) < 0 ||
        calibration_report(&sleeper, rounds, ready, error) < 0)
        pb_control_fail(error);
    pb_control_send("ready", ready);
    pace_sleeper_close(&sleeper);
    pb_options_free(options);
    return EXIT_SUCCESS;
}

int main(int argc, char *argv[])
{
    if (pb_help_wanted(argc, argv))
        return fputs(HELP, stdout) == EOF;
    pb_control_open();

    static struct benchmark benchmark;
    struct pb_error error = {0};
    struct pb_options *options = pb_options_from_words(argc - 1, argv + 1, &error);
    if (options != NULL && pb_option_given(options, "calibrate"))
        return calibrate(options, &error);
    if (options == NULL || start(&benchmark, options, &error) < 0)
        pb_control_fail(&error);
    pb_options_free(options);

    pb_control_send("ready", NULL);
    const struct pb_command commands[] = {{"mark", mark}, {"counters", counters}, {NULL, NULL}};
    pb_control_serve(commands, &benchmark);
    return EXIT_SUCCESS;
}
