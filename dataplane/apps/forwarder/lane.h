/* What happens to the packets of one lane, between pace's receive and its send. */
#ifndef FORWARDER_LANE_H
#define FORWARDER_LANE_H

#include "footprint.h"
#include "pace/pace.h"
#include "ports.h"
#include "throttle.h"

/* Queue `queue` of `port_count` ports from `first_port` on. */
struct lane_place {
    uint16_t queue;
    uint16_t first_port;
    uint16_t port_count;
    int socket;
};

struct lane {
    uint64_t packets;
    struct nf_chain *chains[NF_MAX_PORTS]; /* by Rx port */
    bool counts_footprint;
    struct footprint footprint;
    struct throttle throttle;

    uint16_t queue;
    uint64_t marked_packets;
    struct pace_source ports[NF_MAX_PORTS];
    struct pace_source ring;
    struct pace_lane receive;
    struct pace_lane finish; /* the second stage, in a pipeline */
};

struct lane *lane_create(const struct lane_place *place, const struct settings *settings,
                         const struct ports *ports, struct nf_set *functions,
                         struct pb_error *error);
void lane_mark(struct lane *lane);
void lane_report(const struct lane *lane, json_t *report);

#endif
