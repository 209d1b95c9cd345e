#include "calibration.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/report.h"

/* Columns of /proc/stat, counted from 0 after the CPU's name. */
enum {
    IDLE = 3,
    IOWAIT = 4
};

/* NAN if the kernel does not say. A tickless kernel times idleness, and only samples the rest. */
static double idle_ns(int cpu)
{
    FILE *file = fopen("/proc/stat", "re");
    if (file == NULL)
        return NAN;
    const char *name = PB_NAME("cpu%d ", cpu);
    double ticks = NAN;
    char line[256];
    while (isnan(ticks) && fgets(line, sizeof(line), file) != NULL) {
        if (strncmp(line, name, strlen(name)) != 0)
            continue;
        char *next = line + strlen(name);
        double columns[IOWAIT + 1];
        for (unsigned i = 0; i <= IOWAIT; i++)
            columns[i] = strtod(next, &next);
        ticks = columns[IDLE] + columns[IOWAIT];
    }
    fclose(file);
    return ticks * PB_NS_PER_S / (double)sysconf(_SC_CLK_TCK);
}

int calibration_report(const struct pace_sleeper *sleeper, unsigned rounds, json_t *report,
                       struct pb_error *error)
{
    int cpu = sched_getcpu();
    double before_ns = idle_ns(cpu) + (double)pace_cpu_time_ns();
    uint64_t start_ns = pb_now_ns();
    struct pace_costs costs;
    if (pace_measure_costs(sleeper, rounds, &costs, error) < 0)
        return -1;
    double elapsed_ns = (double)(pb_now_ns() - start_ns);
    double idle_or_own_ns = idle_ns(cpu) + (double)pace_cpu_time_ns() - before_ns;
    pace_report_costs(report, &costs, true);
    /* Waking counts as both idle and own time, so a quiet CPU gives a little less than 0. */
    pb_report_value(report, "other_cpu_cores", 1 - idle_or_own_ns / elapsed_ns);
    return 0;
}
