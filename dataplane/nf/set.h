/* The inside of a set of chains, which only set.c and chain.c see. */
#ifndef POLLBENCH_NF_SET_H
#define POLLBENCH_NF_SET_H

#include "nf/function.h"

struct nf_set {
    struct pb_options *options;
    struct nf_ports ports;
    json_t *facts;
    json_t *instances;             /* how many of each function have been made, by its name */
    struct nf_resource *resources; /* newest first */
    struct nf_shared *shared;
    struct nf_reading *readings;
    struct pb_error release_error;
};

#endif
