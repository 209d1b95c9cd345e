/* DPDK's own rte_power_pmd_mgmt. It waits inside an Rx callback, so to the loop it is busy polling.
 * None of its modes gives up the CPU: what they save is power. */
#include <errno.h>
#include <rte_ethdev.h>
#include <rte_lcore.h>
#include <string.h>
#include <unistd.h>

#include "pace/policy.h"
#include "pace/queue.h"

static const char declaration[] = PB_DECLARATION({
    "policy": "dpdk-pmgmt",
    "help": "DPDK's power management of drivers, which keeps the CPU",
    "traits": ["waits_in_driver"],
    "options": {
        "pmgmt_mode": {
            "choices": ["pause", "monitor", "scale"], "default": "pause",
            "help": "a pause, a wait for the next descriptor's write, or the lowest frequency"
        },
        "pmgmt_empty_polls": {
            "unit": "count", "range": [1, 1e9], "default": 512,
            "help": "empty polls before it acts"
        },
        "pmgmt_pause": {
            "unit": "ns", "range": [1e3, 1e7], "default": 1e3, "when": {"pmgmt_mode": ["pause"]},
            "help": "the pause, in whole microseconds"
        }
    }
});

struct pmgmt {
    const struct pace_queue *queues;
    unsigned queue_count;
    unsigned lcore;
};

#if defined(RTE_LIB_POWER) && !defined(PACE_WITHOUT_POWER)

#include <rte_power_pmd_mgmt.h>

/* In the order of the choices. */
static const struct mode {
    enum rte_power_pmd_mgmt_type type;
    const char *needs;
} modes[] = {
    {RTE_POWER_MGMT_TYPE_PAUSE, "a queue that can be stopped"},
    {RTE_POWER_MGMT_TYPE_MONITOR,
     "a CPU and a driver that can monitor an address, and mostly a thread for each queue"},
    {RTE_POWER_MGMT_TYPE_SCALE, "root, and a cpufreq driver that rte_power knows"},
};

/* The library takes a queue only while all those of its lcore are stopped. A driver that does not
 * tell of its queues counts as stopped, and memif and vhost would lose their peer. */
static void stop_ports(const struct pmgmt *self, bool stopped[RTE_MAX_ETHPORTS])
{
    for (unsigned i = 0; i < self->queue_count; i++) {
        const struct pace_source *source = &self->queues[i].source;
        struct rte_eth_rxq_info info;
        if (source->ring == NULL &&
            rte_eth_rx_queue_info_get(source->port, source->queue, &info) == 0 &&
            info.queue_state != RTE_ETH_QUEUE_STATE_STOPPED)
            stopped[source->port] = rte_eth_dev_stop(source->port) == 0;
    }
}

static int start_ports(const bool stopped[RTE_MAX_ETHPORTS])
{
    int status = 0;
    for (uint16_t port = 0; status == 0 && port < RTE_MAX_ETHPORTS; port++)
        status = stopped[port] ? rte_eth_dev_start(port) : 0;
    return status;
}

static void enable(struct pmgmt *self, struct pb_options *options)
{
    const struct mode *mode = &modes[pb_get_uint(options, declaration, "pmgmt_mode")];
    rte_power_pmd_mgmt_set_emptypoll_max(
        (unsigned)pb_get_uint(options, declaration, "pmgmt_empty_polls"));
    rte_power_pmd_mgmt_set_pause_duration(
        (unsigned)(pb_get_uint(options, declaration, "pmgmt_pause") / 1000));
    bool stopped[RTE_MAX_ETHPORTS] = {0};
    stop_ports(self, stopped);
    for (unsigned i = 0; i < self->queue_count; i++) {
        const struct pace_source *source = &self->queues[i].source;
        int status = source->ring != NULL
                         ? 0
                         : rte_power_ethdev_pmgmt_queue_enable(self->lcore, source->port,
                                                               source->queue, mode->type);
        if (status != 0)
            pb_fail_input(pb_options_error(options), "choose another pmgmt_mode or policy",
                          "DPDK cannot manage the power of port %u (%s); this mode needs %s",
                          source->port, strerror(-status), mode->needs);
    }
    int status = start_ports(stopped);
    if (status != 0)
        pb_fail_input(pb_options_error(options), "choose another policy",
                      "a port that was stopped for rte_power does not start again: %s",
                      strerror(-status));
}

/* Mode scale holds the CPU's governor until this. */
static void pmgmt_close(void *state)
{
    const struct pmgmt *self = state;
    bool stopped[RTE_MAX_ETHPORTS] = {0};
    stop_ports(self, stopped);
    for (unsigned i = 0; i < self->queue_count; i++) {
        const struct pace_source *source = &self->queues[i].source;
        if (source->ring == NULL)
            rte_power_ethdev_pmgmt_queue_disable(self->lcore, source->port, source->queue);
    }
    start_ports(stopped);
}

#else

static void enable(struct pmgmt *self __rte_unused, struct pb_options *options)
{
    pb_fail_input(pb_options_error(options), "build with a fuller DPDK, or choose another policy",
                  "policy dpdk-pmgmt needs DPDK's library power, which this build lacks");
}

static void pmgmt_close(void *state __rte_unused)
{
}

#endif

static void pmgmt_open(void *state, const struct pace_site *site, struct pb_options *options)
{
    struct pmgmt *self = state;
    if (site->thread < 0) {
        pb_fail_input(
            pb_options_error(options), "use the program's own option for it, if it has one",
            "policy dpdk-pmgmt must know each queue's lcore before the port starts, so it "
            "cannot be given to another program");
        return;
    }
    self->queues = site->queues;
    self->queue_count = site->queue_count;
    self->lcore = rte_get_next_lcore(-1, true, false);
    for (int i = 0; i < site->thread; i++)
        self->lcore = rte_get_next_lcore(self->lcore, true, false);
    enable(self, options);
}

static struct pace_wait pmgmt_next(void *state, const struct pace_round *round)
{
    (void)round;
    const struct pmgmt *self = state;
    if (rte_lcore_id() != self->lcore) {
        fputs("pace: policy dpdk-pmgmt needs thread i to run on the i-th worker lcore\n", stderr);
        _exit(PB_ERROR_INPUT);
    }
    return (struct pace_wait){.kind = PACE_POLL_AGAIN};
}

const struct pace_policy pace_dpdk_pmgmt = {
    .declaration = declaration,
    .state_bytes = sizeof(struct pmgmt),
    .open = pmgmt_open,
    .close = pmgmt_close,
    .next = pmgmt_next,
};
