/* The reply to a run. */
#ifndef POLLBENCH_GENERATOR_RESULTS_H
#define POLLBENCH_GENERATOR_RESULTS_H

#include "apps/generator/receiver.h"

/* Both halves must have stopped. */
json_t *results_report(const struct sender *sender, struct receiver *receiver, uint64_t rx_dropped);

#endif
