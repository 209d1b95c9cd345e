/* Tells the program's user what pace did: at exit, and on request over DPDK's telemetry. */
#ifndef PACE_PRELOAD_ACCOUNT_H
#define PACE_PRELOAD_ACCOUNT_H

#include "common/error.h"

/* The report goes to `path`, unless that is NULL. A first, empty one shows that pace is loaded. */
int pace_account_open(const char *path, struct pb_error *error);

#endif
