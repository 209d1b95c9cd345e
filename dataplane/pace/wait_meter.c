#include "pace/wait_meter.h"

#include <math.h>

/* Reading the thread's CPU time is a system call. */
#define WAITS_PER_CPU_READING 16
#define GAIN 0.1
/* Timed wake-ups are rare, so each must count for more. */
#define WAKE_GAIN 0.5

void pace_track_quantile(double *estimate, double sample, double quantile, double gain)
{
    if (sample > *estimate)
        *estimate = fmin(sample, fmax(1, *estimate) * (1 + gain * quantile));
    else
        *estimate = fmax(sample, *estimate * (1 - gain * (1 - quantile)));
}

void pace_wait_meter_open(struct pace_wait_meter *meter, const struct pace_site *site,
                          double quantile)
{
    *meter = (struct pace_wait_meter){
        .overshoot_ns = (double)site->costs.sleep.late_ns,
        .wake_ns = (double)site->costs.wake.late_ns,
        .sleep_cpu_ns = (double)site->costs.sleep.cpu_ns,
        .wake_cpu_ns = (double)site->costs.wake.cpu_ns,
        .quantile = quantile,
        .cpu_time_ns = site->cpu_time_ns,
    };
}

void pace_wait_meter_before(struct pace_wait_meter *meter)
{
    meter->cpu_before_ns = meter->waits % WAITS_PER_CPU_READING == 0 ? meter->cpu_time_ns() : 0;
}

void pace_wait_meter_after(struct pace_wait_meter *meter, const struct pace_cycle *cycle)
{
    bool slept = cycle->wait.kind == PACE_SLEEP;
    meter->waits++;
    if (slept)
        pace_track_quantile(&meter->overshoot_ns,
                            fmax(0, (double)cycle->vacation_ns - (double)cycle->wait.ns),
                            meter->quantile, GAIN);
    else if (cycle->wake_ns != 0)
        pace_track_quantile(&meter->wake_ns, (double)cycle->wake_ns, 0.5, WAKE_GAIN);
    if (meter->cpu_before_ns == 0)
        return;
    double cpu_ns = (double)(meter->cpu_time_ns() - meter->cpu_before_ns) - (double)cycle->busy_ns;
    /* More time awake than on the CPU means that another thread had it. */
    if (cpu_ns > 0)
        pace_track_quantile(slept ? &meter->sleep_cpu_ns : &meter->wake_cpu_ns, cpu_ns, 0.5, GAIN);
}
