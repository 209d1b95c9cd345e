/* The worker lcores: one packet thread each, and the CPU time that they use. */
#ifndef FORWARDER_WORKERS_H
#define FORWARDER_WORKERS_H

#include <jansson.h>
#include <pthread.h>
#include <time.h>

#include "common/error.h"
#include "pace/pace.h"

struct worker {
    struct workers *all;
    unsigned lcore;
    int socket;
    clockid_t cpu_clock;
    uint64_t marked_cpu_ns;
};

struct workers {
    unsigned count;
    struct worker each[PACE_MAX_THREADS]; /* in the order of their lcores */
    struct pace *pace;
    pthread_barrier_t started;
    uint64_t marked_process_cpu_ns;
};

int workers_find(struct workers *workers, struct pb_error *error);
void workers_start(struct workers *workers, struct pace *pace);
void workers_mark(struct workers *workers);
void workers_report(const struct workers *workers, uint64_t elapsed_ns, json_t *report);
void workers_stop(struct workers *workers);

#endif
