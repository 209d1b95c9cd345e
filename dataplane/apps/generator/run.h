/* One run at a time, in the background, so that the control thread can go on reading requests. */
#ifndef POLLBENCH_GENERATOR_RUN_H
#define POLLBENCH_GENERATOR_RUN_H

#include <pthread.h>

#include "apps/generator/receiver.h"

/* Start it zeroed. */
struct run {
    struct sender sender;
    struct receiver receiver;
    struct timeline timeline;
    struct run_setup setup;
    unsigned lcores[2]; /* the second is RTE_MAX_LCORE if one does both halves */
    uint64_t rx_dropped_before;
    int phase_changed; /* an eventfd */
    pthread_t supervisor;
    bool active;
    atomic_bool started;
    atomic_bool end_tail;
    atomic_bool over;
    atomic_bool cancelled;
};

/* Sends the events window_start, window_end and run as they happen. */
int run_start(struct run *run, struct rig *rig, struct trial *trial, struct pb_error *error);
void run_end_tail(struct run *run);
/* Each returns once no run is active. A cancelled one sends no more events. */
void run_wait(struct run *run);
void run_cancel(struct run *run);

#endif
