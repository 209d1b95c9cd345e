#include "pace/instance.h"

#include <errno.h>
#include <rte_ethdev.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "pace/frequency.h"

static int check_lane(const struct pace_lane *lane, struct pb_error *error)
{
    if (lane->source_count == 0 || lane->burst == NULL)
        return pb_fail_input(error, "give each lane a source and a burst function",
                             "a lane has nothing to do");
    for (unsigned i = 0; i < lane->source_count; i++) {
        const struct pace_source *source = &lane->sources[i];
        struct rte_eth_dev_info info;
        if (source->ring == NULL &&
            (rte_eth_dev_info_get(source->port, &info) != 0 || source->queue >= info.nb_rx_queues))
            return pb_fail_input(error, "configure and start the port first",
                                 "port %u has no Rx queue %u", source->port, source->queue);
    }
    return 0;
}

static int check_team(const struct pace *pace, const struct pace_team *team, struct pb_error *error)
{
    const struct pace_traits *policy = &pace->plan.traits;
    if (team->lane_count == 0 || team->thread_count == 0)
        return pb_fail_input(error, "give each team a lane and a thread", "a team is empty");
    if (team->thread_count > PACE_MAX_THREADS - pace->thread_count)
        return pb_fail_input(error, "use fewer threads", "there are more than %d threads",
                             PACE_MAX_THREADS);
    if (team->thread_count > team->lane_count && !policy->shares_queues)
        return pb_fail_input(error, "use no more threads than queues, or policy metronome",
                             "policy %s cannot share %u queue(s) among %u threads", policy->name,
                             team->lane_count, team->thread_count);
    for (unsigned i = 0; i < team->lane_count; i++) {
        if (check_lane(&team->lanes[i], error) < 0)
            return -1;
    }
    return 0;
}

static int add_lane(struct pace *pace, struct pace_station *station, const struct pace_lane *lane,
                    struct pb_error *error)
{
    struct pace_outlet *outlet = pace_allocate(1, sizeof(*outlet), error);
    if (outlet == NULL)
        return -1;
    pace->outlets[pace->outlet_count++] = outlet;
    for (unsigned i = 0; i < lane->source_count; i++) {
        station->queues[station->inlet_count].source = lane->sources[i];
        pace_inlet_open(&station->inlets[station->inlet_count++], &lane->sources[i], outlet,
                        &pace->batching);
    }
    return pace_outlet_open(outlet, lane, error);
}

/* It gets lanes first, first + stride, and so on. */
static int add_station(struct pace *pace, const struct pace_team *team, unsigned first,
                       unsigned stride, struct pb_error *error)
{
    struct pace_station *station = &pace->stations[pace->station_count++];
    unsigned sources = 0;
    for (unsigned i = first; i < team->lane_count; i += stride)
        sources += team->lanes[i].source_count;
    station->threads = (double)team->thread_count / stride;
    station->inlets = pace_allocate(sources, sizeof(*station->inlets), error);
    station->queues = pace_allocate(sources, sizeof(*station->queues), error);
    if (station->inlets == NULL || station->queues == NULL)
        return -1;
    for (unsigned i = first; i < team->lane_count; i += stride) {
        if (add_lane(pace, station, &team->lanes[i], error) < 0)
            return -1;
    }
    if (!pace->batching.adapts_tx)
        return 0;
    station->window_start_ns = pace_now_ns(&pace->plan);
    station->batch_series =
        pb_series_create((const char *const[]){"utilisation", "batched", "threshold", NULL});
    if (station->batch_series == NULL)
        return pb_fail_lab(error, "free some memory", "no memory for a time series");
    return 0;
}

static int add_team(struct pace *pace, const struct pace_team *team, struct pb_error *error)
{
    if (check_team(pace, team, error) < 0)
        return -1;
    unsigned stations = RTE_MIN(team->thread_count, team->lane_count);
    for (unsigned i = 0; i < team->thread_count; i++) {
        struct pace_thread *thread = &pace->threads[pace->thread_count++];
        thread->stations = &pace->stations[pace->station_count];
        thread->station_count = stations;
        thread->first_station = i % stations;
    }
    for (unsigned i = 0; i < stations; i++) {
        if (add_station(pace, team, i, stations, error) < 0)
            return -1;
    }
    return 0;
}

static int open_eventfd(int *fd, struct pb_error *error)
{
    *fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (*fd >= 0)
        return 0;
    return pb_fail_lab(error, "raise the limit on open files (ulimit -n)",
                       "cannot make an eventfd: %s", strerror(errno));
}

/* Lets the lanes that feed a ring wake its reader. */
static int fit_doorbell(struct pace *pace, struct pace_queue *queue, struct pb_error *error)
{
    for (unsigned i = 0; queue->source.ring != NULL && i < pace->outlet_count; i++) {
        if (pace->outlets[i]->next_ring != queue->source.ring)
            continue;
        if (queue->doorbell == NULL) {
            queue->doorbell = pace_allocate(1, sizeof(*queue->doorbell), error);
            if (queue->doorbell == NULL || open_eventfd(&queue->doorbell->fd, error) < 0)
                return -1;
        }
        pace->outlets[i]->doorbell = queue->doorbell;
    }
    return 0;
}

static int add_waiter(struct pace *pace, struct pace_station *station, struct pb_options *options,
                      struct pb_error *error)
{
    for (unsigned i = 0; i < station->inlet_count; i++) {
        if (pace->plan.traits.interrupts != PACE_INTERRUPTS_UNUSED &&
            fit_doorbell(pace, &station->queues[i], error) < 0)
            return -1;
    }
    struct pace_waiter_config config = {&pace->plan,
                                        station->queues,
                                        station->inlet_count,
                                        station->threads,
                                        pace->stop_fd,
                                        (int)(station - pace->stations),
                                        false};
    station->waiter = pace_waiter_create(&config, options, error);
    return station->waiter == NULL ? -1 : 0;
}

static int build(struct pace *pace, const struct pace_team *teams, unsigned team_count,
                 struct pb_options *options, struct pb_error *error)
{
    pace->batching = pace_batching_read(options);
    if (open_eventfd(&pace->stop_fd, error) < 0 || pace_plan_open(&pace->plan, options, error) < 0)
        return -1;
    if (team_count == 0)
        return pb_fail_input(error, "give at least one team", "there is nothing to poll");
    size_t lanes = 0;
    for (unsigned i = 0; i < team_count; i++)
        lanes += teams[i].lane_count;
    pace->outlets = pace_allocate(lanes, sizeof(struct pace_outlet *), error);
    if (pace->outlets == NULL)
        return -1;
    for (unsigned i = 0; i < team_count; i++) {
        if (add_team(pace, &teams[i], error) < 0)
            return -1;
    }
    for (unsigned i = 0; i < pace->station_count; i++) {
        if (add_waiter(pace, &pace->stations[i], options, error) < 0)
            return -1;
    }
    pace_mark(pace);
    return 0;
}

struct pace *pace_open(const struct pace_team *teams, unsigned team_count,
                       struct pb_options *options, struct pb_error *error)
{
    struct pace *pace = pace_allocate(1, sizeof(*pace), error);
    if (pace == NULL || build(pace, teams, team_count, options, error) == 0)
        return pace;
    pace_destroy(pace);
    return NULL;
}

struct pace *pace_create(const struct pace_team *teams, unsigned team_count,
                         const char *const *settings, char *message, size_t message_size)
{
    int count = 0;
    while (settings != NULL && settings[count] != NULL)
        count++;
    struct pb_error error = {0};
    struct pb_options *options = pb_options_from_words(count, (char *const *)settings, &error);
    struct pace *pace = options == NULL ? NULL : pace_open(teams, team_count, options, &error);
    if (pace == NULL || pb_options_finish(options, &error) < 0) {
        snprintf(message, message_size, "%s; %s", error.cause, error.fix);
        pace_destroy(pace);
        pace = NULL;
    }
    pb_options_free(options);
    return pace;
}

static void close_station(struct pace_station *station)
{
    pace_waiter_free(station->waiter);
    for (unsigned i = 0; i < station->inlet_count; i++) {
        rte_pktmbuf_free_bulk(station->inlets[i].kept, station->inlets[i].kept_count);
        if (station->queues[i].doorbell != NULL)
            close(station->queues[i].doorbell->fd);
        free(station->queues[i].doorbell);
    }
    pb_series_free(station->batch_series);
    free(station->queues);
    free(station->inlets);
}

void pace_destroy(struct pace *pace)
{
    if (pace == NULL)
        return;
    for (unsigned i = 0; i < pace->station_count; i++)
        close_station(&pace->stations[i]);
    for (unsigned i = 0; i < pace->outlet_count; i++) {
        pace_outlet_close(pace->outlets[i]);
        free(pace->outlets[i]);
    }
    free((void *)pace->outlets);
    pace_plan_close(&pace->plan);
    close(pace->stop_fd);
    free(pace);
}

void pace_print_declarations(FILE *out, pb_declaration_printer *print)
{
    pace_print_policies(out, print);
    print(out, pace_sleep_declaration);
    print(out, pace_frequency_declaration);
    print(out, pace_batching_declaration);
}
