/* The forwarder's own options. pace and nf read theirs from the same store. */
#ifndef FORWARDER_SETTINGS_H
#define FORWARDER_SETTINGS_H

#include <rte_ether.h>

#include "common/options.h"
#include "common/pool.h"
#include "nf/nf.h"

#define MAX_QUEUES 32
#define MAX_SPEC_BYTES 1024

/* What serves one queue number, on every port. */
struct queue_settings {
    char chain[MAX_SPEC_BYTES];
    uint64_t throttle_pps; /* 0 for no limit */
    int state_node;        /* SOCKET_ID_ANY for that of the thread */
};

struct settings {
    uint16_t port_count;
    uint16_t queue_count;
    struct queue_settings queues[MAX_QUEUES];
    bool own_threads; /* each queue has threads of its own */
    bool split_ports;
    const char *finish_chain; /* the pipeline's second stage; NULL without one */
    unsigned pipeline_ring_size;
    uint16_t ring_size;
    unsigned max_frame_bytes;
    enum pb_pool_kind pool_kind;
    unsigned mbufs; /* 0 for as many as can be in flight */
    bool footprint;
    unsigned link_timeout_ms;
    struct rte_ether_addr peer_macs[NF_MAX_PORTS];
};

int settings_read(struct settings *settings, struct pb_options *options, uint16_t port_count,
                  struct pb_error *error);
extern const char settings_declaration[];

#endif
