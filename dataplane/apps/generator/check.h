/* Finds out whether the links are up, whether frames come back, and on which port. */
#ifndef POLLBENCH_GENERATOR_CHECK_H
#define POLLBENCH_GENERATOR_CHECK_H

#include "apps/generator/rig.h"

/* Runs on the calling lcore, mostly asleep: a DUT that is starting may need the CPU. */
void check_path(struct rig *rig, const struct frames *frames, uint64_t timeout_ns, json_t *reply);
/* Sends the learning frames, and adds "gateways": each side's MAC address, or null. */
void check_learn(struct rig *rig, const struct trial *trial, uint64_t timeout_ns, json_t *reply);

#endif
