/* libpace-static.so: finds the ports of a program whose calls cannot be intercepted, by looking. */
#include <pthread.h>
#include <rte_ethdev.h>
#include <unistd.h>

#include "pace/preload/account.h"
#include "pace/preload/hooks.h"
#include "pace/preload/poller.h"
#include "pace/preload/signals.h"

/* It may share a CPU with a paced thread, so it looks less often once the ports are up. */
#define EAGER_LOOK_US 10000
#define EAGER_LOOKS 300
#define LATER_LOOK_US 250000

static struct port {
    uint16_t watched; /* queues, whose callbacks stay through a stop and a start */
    struct pace_queue queues[RTE_MAX_QUEUES_PER_PORT];
} ports[RTE_MAX_ETHPORTS];

static void (*tell_of_pacing)(void);
static atomic_bool pacing;

/* Stopped ports share one dummy list of callbacks. This table, unlike a device's own data, can be
 * read while the program configures or closes the port. */
static bool is_started(uint16_t id)
{
    const void *callbacks = rte_eth_fp_ops[id].rxq.clbk;
    for (uint16_t other = 0; other < RTE_MAX_ETHPORTS; other++) {
        if (other != id && (const void *)rte_eth_fp_ops[other].rxq.clbk == callbacks)
            return false;
    }
    return callbacks != NULL && rte_eth_dev_is_valid_port(id);
}

/* Until ethdev refuses, which it does past the last queue. */
static void add_callbacks(uint16_t id)
{
    struct port *port = &ports[id];
    for (; port->watched < RTE_MAX_QUEUES_PER_PORT; port->watched++) {
        struct pace_queue *queue = &port->queues[port->watched];
        queue->source = (struct pace_source){.port = id, .queue = port->watched};
        if (rte_eth_add_rx_callback(id, port->watched, pace_poller_after_poll, queue) == NULL)
            return;
    }
}

static void *watch(void *unused __rte_unused)
{
    for (uint64_t looks = 0;; looks += pacing) {
        for (uint16_t id = 0; id < RTE_MAX_ETHPORTS; id++) {
            if (!is_started(id))
                continue;
            if (!atomic_exchange(&pacing, true)) {
                pace_pollers_start();
                pace_account_own(true);
                tell_of_pacing();
            }
            add_callbacks(id);
        }
        usleep(looks < EAGER_LOOKS ? EAGER_LOOK_US : LATER_LOOK_US);
    }
    return NULL;
}

static void start_watching(void)
{
    if (pace_start_deaf_thread(watch, "pace-watch") != 0)
        fputs("pace: cannot start a thread to find the ports, so nothing is paced\n", stderr);
}

/* A daemon forks before it starts DPDK, and a thread does not follow a fork. */
static void after_fork(void)
{
    if (pacing)
        return;
    pace_account_own(true);
    start_watching();
}

static void after_fork_in_parent(void)
{
    pace_account_own(pacing);
}

static void load(void (*on_pacing)(void))
{
    tell_of_pacing = on_pacing;
    pace_pollers_load(false);
    pthread_atfork(NULL, after_fork_in_parent, after_fork);
    start_watching();
}

PACE_API const struct pace_hooks pace_preload_hooks = {.load = load, .finish = pace_account_finish};
