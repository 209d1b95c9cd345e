/* What sleeps and wake-ups cost now: it starts from the calibration, and learns from every wait. */
#ifndef PACE_WAIT_METER_H
#define PACE_WAIT_METER_H

#include "pace/policy.h"

struct pace_wait_meter {
    double overshoot_ns; /* of a sleep, at `quantile` */
    double wake_ns;      /* the median, from an interrupt to the first poll */
    double sleep_cpu_ns;
    double wake_cpu_ns;

    double quantile;
    uint64_t (*cpu_time_ns)(void);
    unsigned waits;
    uint64_t cpu_before_ns; /* 0 unless this wait's CPU time is being read */
};

void pace_wait_meter_open(struct pace_wait_meter *meter, const struct pace_site *site,
                          double quantile);
void pace_wait_meter_before(struct pace_wait_meter *meter);
void pace_wait_meter_after(struct pace_wait_meter *meter, const struct pace_cycle *cycle);

/* Moves a running estimate of a quantile a step towards a sample. A stall moves it no further than
 * any other sample does. */
void pace_track_quantile(double *estimate, double sample, double quantile, double gain);

#endif
