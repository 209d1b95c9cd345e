/* Which threads serve which queues. */
#ifndef FORWARDER_LAYOUT_H
#define FORWARDER_LAYOUT_H

#include "lane.h"
#include "workers.h"

#define MAX_LANES (MAX_QUEUES * NF_MAX_PORTS)

struct layout {
    int queue_sockets[MAX_QUEUES]; /* the NUMA node of each queue's first thread */
    unsigned team_count;
    struct pace_team teams[2 * MAX_QUEUES];
    unsigned lane_count;
    struct lane *lanes[MAX_LANES]; /* by queue, then by port */
    struct pace_lane receive[MAX_LANES];
    struct pace_lane finish[MAX_LANES];
};

/* Shares out the threads. It comes before the ports, whose pools go where the threads are. */
int layout_plan(struct layout *layout, const struct settings *settings,
                const struct workers *workers, struct pb_error *error);
/* Creates the lanes that the teams of the plan point to. */
int layout_build(struct layout *layout, const struct settings *settings, const struct ports *ports,
                 struct nf_set *functions, struct pb_error *error);

#endif
