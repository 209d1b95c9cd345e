/* A host for policy auto to run on, where every packet's true latency is known. */
#ifndef PACE_TESTS_SIMULATED_HOST_H
#define PACE_TESTS_SIMULATED_HOST_H

#include <math.h>

#include "common/histogram.h"
#include "pace/tests/subject.h"

#define SECOND (1000 * MS)
#define POLL_NS 500
#define SLEEP_COST_NS (25 * US)
#define WAKE_COST_NS (15 * US)

enum pattern {
    CONSTANT,
    POISSON,
    BURSTS, /* of burst_ns, at ten times the rate */
    DAY,    /* Poisson, from nothing up to the rate and back in each second */
    PATTERNS,
};

static struct host {
    void *policy;
    uint64_t now_ns;
    uint64_t cpu_ns;
    uint64_t overshoot_ns;
    uint64_t wake_ns;
    uint64_t packet_ns;
    uint16_t burst;
    unsigned late_every; /* that many waits, one ends late_ns later still */
    uint64_t late_ns;
    uint64_t stall_every_ns; /* it loses the CPU for stall_ns, whatever it is doing */
    uint64_t stall_ns;
    enum pattern pattern;
    double burst_ns;

    double gap_ns;
    double arrival_ns; /* of the next packet */
    unsigned short seed[3];
    unsigned waits_taken;
    uint64_t timer_ns;
    uint64_t stalled_ns;

    /* Of the latest run. */
    struct pb_histogram latencies;
    uint64_t longest_vacation_ns;
    double cpu_cores;
} host;

static uint64_t cpu_time_ns(void)
{
    return host.cpu_ns;
}

static void start(uint32_t depth, bool has_interrupts, const char *settings)
{
    free(host.policy);
    host = (struct host){.now_ns = SECOND,
                         .cpu_ns = 1,
                         .overshoot_ns = 30 * US,
                         .wake_ns = 40 * US,
                         .packet_ns = 50,
                         .burst = 32,
                         .burst_ns = MS,
                         .seed = {1, 2, 3}};
    struct pace_site site = {
        .costs = {{SLEEP_COST_NS, host.overshoot_ns}, {WAKE_COST_NS, host.wake_ns}},
        .depth = depth,
        .line_rate_pps = 14.88e6,
        .has_interrupts = has_interrupts,
        .now_ns = host.now_ns,
        .cpu_time_ns = cpu_time_ns,
    };
    host.policy = open_policy(&pace_auto, site, settings);
}

static void next_arrival(void)
{
    if (isinf(host.gap_ns) || host.pattern == CONSTANT) {
        host.arrival_ns += host.gap_ns;
    } else if (host.pattern == BURSTS) {
        host.arrival_ns += host.gap_ns / 10;
        if (fmod(host.arrival_ns, 10 * host.burst_ns) > host.burst_ns)
            host.arrival_ns = ceil(host.arrival_ns / (10 * host.burst_ns)) * 10 * host.burst_ns;
    } else {
        do
            host.arrival_ns -= host.gap_ns * log(1 - erand48(host.seed));
        while (host.pattern == DAY &&
               erand48(host.seed) > pow(sin(M_PI * host.arrival_ns / SECOND), 4));
    }
}

static uint16_t poll_once(void)
{
    if (host.stall_every_ns != 0 && host.now_ns > host.stalled_ns + host.stall_every_ns) {
        host.stalled_ns = host.now_ns;
        host.now_ns += host.stall_ns;
    }
    double arrivals_ns[PACE_MAX_BURST];
    uint16_t packets = 0;
    for (; host.arrival_ns <= (double)host.now_ns && packets < host.burst; next_arrival())
        arrivals_ns[packets++] = host.arrival_ns;
    host.now_ns += POLL_NS + packets * host.packet_ns;
    host.cpu_ns += POLL_NS + packets * host.packet_ns;
    for (uint16_t i = 0; i < packets; i++)
        pb_histogram_record(&host.latencies, host.now_ns - (uint64_t)arrivals_ns[i]);
    return packets;
}

static struct pace_cycle take_vacation(struct pace_wait wait)
{
    struct pace_cycle cycle = {.wait = wait};
    bool late = host.late_every != 0 && ++host.waits_taken % host.late_every == 0;
    uint64_t extra_ns = late ? host.late_ns : 0;
    if (wait.kind == PACE_SLEEP) {
        cycle.vacation_ns = wait.ns + host.overshoot_ns + extra_ns;
        if (cycle.vacation_ns > host.longest_vacation_ns)
            host.longest_vacation_ns = cycle.vacation_ns;
        host.cpu_ns += SLEEP_COST_NS;
    } else {
        if (host.timer_ns <= host.now_ns)
            host.timer_ns = host.now_ns + wait.ns;
        double raised_ns = fmax((double)host.now_ns, fmin(host.arrival_ns, (double)host.timer_ns));
        uint64_t woke_ns = (uint64_t)raised_ns + host.wake_ns + extra_ns;
        cycle.vacation_ns = woke_ns - host.now_ns;
        cycle.wake_ns = woke_ns > host.timer_ns ? woke_ns - host.timer_ns : 0;
        host.cpu_ns += WAKE_COST_NS;
    }
    host.now_ns += cycle.vacation_ns;
    return cycle;
}

static void run(double rate_pps, uint64_t duration_ns)
{
    uint64_t start_ns = host.now_ns;
    uint64_t cpu_before_ns = host.cpu_ns;
    if (host.gap_ns != 1e9 / rate_pps) {
        host.gap_ns = 1e9 / rate_pps;
        host.arrival_ns = (double)host.now_ns;
        next_arrival();
    }
    host.latencies = (struct pb_histogram){0};
    host.longest_vacation_ns = 0;
    pace_auto.mark(host.policy, host.now_ns);

    struct pace_cycle cycle = {0};
    for (uint64_t woke_ns = 0; woke_ns != 0 || host.now_ns < start_ns + duration_ns;) {
        uint16_t packets = poll_once();
        struct pace_round round = {host.now_ns, packets,    packets == 0, 1,
                                   packets,     host.burst, false};
        cycle.packets += packets;
        if (woke_ns != 0 && (pace_drained(&round) || host.now_ns > start_ns + 2 * duration_ns)) {
            cycle.busy_ns = host.now_ns - woke_ns;
            pace_auto.cycle(host.policy, &cycle);
            woke_ns = 0;
        }
        struct pace_wait wait = pace_auto.next(host.policy, &round);
        if (wait.kind == PACE_POLL_AGAIN || host.now_ns >= start_ns + duration_ns)
            continue;
        cycle = take_vacation(wait);
        woke_ns = host.now_ns;
    }
    host.cpu_cores = (double)(host.cpu_ns - cpu_before_ns) / (double)(host.now_ns - start_ns);
}

#endif
