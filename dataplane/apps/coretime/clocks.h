/* What the BPF program keeps for each CPU. */
#ifndef POLLBENCH_CORETIME_CLOCKS_H
#define POLLBENCH_CORETIME_CLOCKS_H

#include <linux/types.h>

/* A clock is one word, so a reader never sees half an update. Stopped, it holds its nanoseconds so
 * far. Running, it holds those minus the monotonic time of its start, which is negative. */
struct core_clocks {
    __s64 busy;
    __s64 softirq;
    /* Reasons for `busy` to run: a task that counts, and each handler or softirq on top of it. */
    __s64 depth;
};

#endif
