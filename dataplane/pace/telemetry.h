/* /pace/status and /pace/budget on DPDK's telemetry socket, for policies that keep a budget. */
#ifndef PACE_TELEMETRY_H
#define PACE_TELEMETRY_H

#include "pace/policy.h"

/* The commands speak of every state between these two calls. Other policies are passed over. */
void pace_telemetry_add(const struct pace_policy *policy, void *state);
void pace_telemetry_remove(const void *state);

#endif
