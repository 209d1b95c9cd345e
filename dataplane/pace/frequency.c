#include "pace/frequency.h"

#include <rte_common.h>
#include <rte_lcore.h>
#include <rte_version.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

const char pace_frequency_declaration[] = PB_DECLARATION({
    "group": "frequency",
    "help": "For the policies that set the CPU's frequency",
    "traits": ["scales_frequency"],
    "options": {
        "scale_frequency": {
            "unit": "flag", "default": true,
            "help": "through rte_power, if the host can"
        }
    },
    "readings": {"frequency_scaled_cpus": {"help": "CPUs whose frequency it could set"}}
});

void pace_frequency_read(struct pace_frequency *frequency, struct pb_options *options)
{
    frequency->wanted = pb_get_uint(options, pace_frequency_declaration, "scale_frequency");
}

void pace_frequency_take(struct pace_frequency *frequency)
{
    if (frequency->wanted)
        pace_frequency_open(frequency);
    frequency->wanted = false;
}

void pace_frequency_report(const struct pace_frequency *frequency, json_t *report)
{
    pb_report_count(report, "frequency_scaled_cpus", frequency->scalable);
}

#if defined(RTE_LIB_POWER) && !defined(PACE_WITHOUT_POWER)

#if RTE_VERSION >= RTE_VERSION_NUM(24, 11, 0, 0)
#include <rte_power_cpufreq.h>
#else
#include <rte_power.h>
#endif

/* rte_power once took an lcore's number for its CPU's, and so could scale someone else's CPU. These
 * are the releases known to look the CPU up. */
#define MAPS_LCORES                                                                                \
    (RTE_VERSION >= RTE_VERSION_NUM(24, 11, 0, 0) || (RTE_VER_YEAR == 22 && RTE_VER_MINOR >= 11))

void pace_frequency_open(struct pace_frequency *frequency)
{
    frequency->lcore = rte_lcore_id();
    int cpu = sched_getcpu();
    if (frequency->lcore == LCORE_ID_ANY || (!MAPS_LCORES && (int)frequency->lcore != cpu))
        return;
    /* Asking first spares the log a page of rte_power's failures on hosts without cpufreq. */
    char governor[80];
    snprintf(governor, sizeof(governor), "/sys/devices/system/cpu/cpu%d/cpufreq/scaling_governor",
             cpu);
    frequency->scalable = access(governor, W_OK) == 0 && rte_power_init(frequency->lcore) == 0;
}

void pace_frequency_close(struct pace_frequency *frequency)
{
    if (atomic_exchange(&frequency->scalable, false))
        rte_power_exit(frequency->lcore);
}

void pace_frequency_step_down(const struct pace_frequency *frequency)
{
    if (frequency->scalable)
        rte_power_freq_down(frequency->lcore);
}

void pace_frequency_step_up(const struct pace_frequency *frequency)
{
    if (frequency->scalable)
        rte_power_freq_up(frequency->lcore);
}

void pace_frequency_highest(const struct pace_frequency *frequency)
{
    if (frequency->scalable)
        rte_power_freq_max(frequency->lcore);
}

#else

/* `scalable` stays false, which the policy reports. */
void pace_frequency_open(struct pace_frequency *frequency __rte_unused)
{
}
void pace_frequency_close(struct pace_frequency *frequency __rte_unused)
{
}
void pace_frequency_step_down(const struct pace_frequency *frequency __rte_unused)
{
}
void pace_frequency_step_up(const struct pace_frequency *frequency __rte_unused)
{
}
void pace_frequency_highest(const struct pace_frequency *frequency __rte_unused)
{
}

#endif
