/* A window's counters, histograms and series. */
#include "common/counter.h"
#include "common/report.h"
#include "pace/instance.h"

static const char *const names[PACE_COUNTERS] = {
    [PACE_RX_PACKETS] = "rx_packets",
    [PACE_TX_PACKETS] = "tx_packets",
    [PACE_TX_BURSTS] = "tx_bursts",
    [PACE_DROPS_TX_FULL] = "drops_tx_full",
    [PACE_DROPS_RING_FULL] = "drops_ring_full",
    [PACE_DROPS_NO_PORT] = "drops_no_port",
    [PACE_POLLS] = "polls",
    [PACE_EMPTY_POLLS] = "empty_polls",
    [PACE_WAKEUPS] = "wakeups",
    [PACE_FAILED_LOCKS] = "failed_locks",
};

static uint64_t total(const struct pace *pace, unsigned counter)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < pace->thread_count; i++)
        sum += pb_counter_read(&pace->threads[i].counts[counter]);
    return sum;
}

static uint64_t since_mark(const struct pace *pace, unsigned counter)
{
    return total(pace, counter) - pace->counts_at_mark[counter];
}

void pace_mark(struct pace *pace)
{
    for (unsigned i = 0; i < pace->station_count; i++) {
        pace_waiter_mark(pace->stations[i].waiter);
        if (pace->stations[i].batch_series != NULL)
            pb_series_restart(pace->stations[i].batch_series);
    }
    pace->mark_ns = pace_now_ns(&pace->plan);
    for (unsigned counter = 0; counter < PACE_COUNTERS; counter++)
        pace->counts_at_mark[counter] = total(pace, counter);
}

void pace_report(struct pace *pace, json_t *report)
{
    double useful_ns = (double)since_mark(pace, PACE_USEFUL_NS);
    double window_ns = (double)pace_elapsed_ns(pace->mark_ns, pace_now_ns(&pace->plan));
    for (unsigned counter = 0; counter < PACE_COUNTERS; counter++) {
        if (names[counter] != NULL)
            pb_report_count(report, names[counter], since_mark(pace, counter));
    }
    pb_report_value(report, "useful_cores", useful_ns / window_ns);
    pb_report_value(report, "useful_cycle_share", useful_ns / window_ns / pace->station_count);
    if (pace->batching.flush_polls > 0)
        pb_report_count(report, "tx_flush_polls", pace->batching.flush_polls);

    struct pace_waiter *waiters[PACE_MAX_THREADS];
    for (unsigned i = 0; i < pace->station_count; i++) {
        waiters[i] = pace->stations[i].waiter;
        if (pace->stations[i].batch_series != NULL)
            pb_report_series(report, PB_NAME("batcher_q%u", i), pace->stations[i].batch_series);
    }
    pace_waiters_report(waiters, pace->station_count, report);
}

char *pace_counters_json(struct pace *pace)
{
    json_t *report = pb_report_create();
    pace_report(pace, report);
    char *text = json_dumps(report, JSON_COMPACT);
    json_decref(report);
    return text;
}
