#include "layout.h"

static unsigned lanes_per_queue(const struct settings *settings)
{
    return settings->split_ports ? settings->port_count : 1;
}

static void plan_shared_threads(struct layout *layout, const struct settings *settings,
                                const struct workers *workers)
{
    layout->teams[layout->team_count++] = (struct pace_team){
        .lanes = layout->receive,
        .lane_count = settings->queue_count * lanes_per_queue(settings),
        .thread_count = workers->count,
    };
    for (unsigned queue = 0; queue < settings->queue_count; queue++)
        layout->queue_sockets[queue] =
            workers->each[queue * lanes_per_queue(settings) % workers->count].socket;
}

/* Threads go to queue 0's first stage, then its second, then queue 1's first, and so on. */
static int plan_own_threads(struct layout *layout, const struct settings *settings,
                            const struct workers *workers, struct pb_error *error)
{
    unsigned stages = settings->finish_chain == NULL ? 1 : 2;
    unsigned teams = settings->queue_count * stages;
    if (workers->count % teams != 0)
        return pb_fail_input(error, "give each the same number of worker lcores, one or more",
                             "%u worker lcores cannot be shared out among %u %s", workers->count,
                             teams, stages == 1 ? "chains" : "pipeline stages");
    unsigned threads_each = workers->count / teams;
    for (size_t queue = 0; queue < settings->queue_count; queue++) {
        layout->queue_sockets[queue] = workers->each[queue * stages * threads_each].socket;
        for (unsigned stage = 0; stage < stages; stage++) {
            struct pace_lane *lanes = stage == 0 ? layout->receive : layout->finish;
            layout->teams[layout->team_count++] = (struct pace_team){
                .lanes = &lanes[queue * lanes_per_queue(settings)],
                .lane_count = lanes_per_queue(settings),
                .thread_count = threads_each,
            };
        }
    }
    return 0;
}

int layout_plan(struct layout *layout, const struct settings *settings,
                const struct workers *workers, struct pb_error *error)
{
    if (settings->own_threads)
        return plan_own_threads(layout, settings, workers, error);
    plan_shared_threads(layout, settings, workers);
    return 0;
}

int layout_build(struct layout *layout, const struct settings *settings, const struct ports *ports,
                 struct nf_set *functions, struct pb_error *error)
{
    unsigned per_queue = lanes_per_queue(settings);
    for (unsigned i = 0; i < settings->queue_count * per_queue; i++) {
        struct lane_place place = {
            .queue = i / per_queue,
            .first_port = i % per_queue,
            .port_count = settings->port_count / per_queue,
            .socket = layout->queue_sockets[i / per_queue],
        };
        struct lane *lane = lane_create(&place, settings, ports, functions, error);
        if (lane == NULL)
            return -1;
        layout->lanes[layout->lane_count++] = lane;
        layout->receive[i] = lane->receive;
        layout->finish[i] = lane->finish;
    }
    return 0;
}
