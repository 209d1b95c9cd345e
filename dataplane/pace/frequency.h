/* The calling thread's CPU frequency, through rte_power. Each call does nothing where it cannot be
 * scaled, or where DPDK lacks that library. */
#ifndef PACE_FREQUENCY_H
#define PACE_FREQUENCY_H

#include <stdatomic.h>
#include <stdbool.h>

#include "common/declaration.h"

/* The group of options that a policy "uses" if it scales the frequency. */
extern const char pace_frequency_declaration[];

struct pace_frequency {
    unsigned lcore;
    atomic_bool scalable;
    bool wanted; /* and not yet taken over */
};

void pace_frequency_read(struct pace_frequency *frequency, struct pb_options *options);
/* Opens it, once, if the options want that. Only the polling thread knows its CPU. */
void pace_frequency_take(struct pace_frequency *frequency);
void pace_frequency_report(const struct pace_frequency *frequency, json_t *report);

/* Takes over the CPU's governor, until pace_frequency_close gives it back. */
void pace_frequency_open(struct pace_frequency *frequency);
void pace_frequency_close(struct pace_frequency *frequency);
void pace_frequency_step_down(const struct pace_frequency *frequency);
void pace_frequency_step_up(const struct pace_frequency *frequency);
void pace_frequency_highest(const struct pace_frequency *frequency);

#endif
