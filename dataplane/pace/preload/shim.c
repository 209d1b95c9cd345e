/* libpace-preload.so: stands in front of a few DPDK calls.
 *
 * It links nothing of DPDK. So it is harmless in the shells and helpers that inherit LD_PRELOAD,
 * and never brings a second DPDK into a program that has another. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/error.h"
#include "pace/pace.h"
#include "pace/preload/hooks.h"
#include "pace/preload/signals.h"

/* DPDK starts a new ABI each November, and numbers it after the next year. */
#define ABI_OF(year, month) ((year) + ((month) == 11))
#define DPDK_ABI ABI_OF(RTE_VER_YEAR, RTE_VER_MONTH)

PACE_API int rte_eal_init(int argc, char **argv);
PACE_API pace_configure_fn rte_eth_dev_configure;
PACE_API pace_port_fn rte_eth_dev_start, rte_eth_dev_stop;
PACE_API int rte_eth_rx_queue_setup(uint16_t port, uint16_t queue, uint16_t descriptors,
                                    unsigned socket, const void *conf, void *pool);
PACE_API pace_dequeue_fn rte_vhost_dequeue_burst;

#define RELINK "link it with the flags of `pkg-config --static --libs libdpdk`, or without --static"

static const struct pace_hooks *hooks;

/* To run on unpaced would pass busy polling off as the policy that was asked for. */
#define refuse(status, format, ...)                                                                \
    (fprintf(stderr, "pace: %s " format "\n", program_invocation_short_name, ##__VA_ARGS__),       \
     _exit(status))

static bool intercepts(void)
{
    return hooks != NULL && hooks->configure != NULL;
}

static void *next(const char *name)
{
    void *function = dlsym(RTLD_NEXT, name);
    if (function == NULL)
        refuse(PB_ERROR_INPUT,
               "loads DPDK privately, where a preloaded library cannot reach %s; link it with "
               "DPDK's shared libraries",
               name);
    return function;
}

/* The first object is the program. A message of the EAL's gives away a copy of it there, even in a
 * stripped program. */
static int holds_eal(struct dl_phdr_info *program, size_t size, void *found)
{
    (void)size;
    static const char message[] = "Cannot init memzone";
    for (unsigned i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
        const void *start = (const void *)(program->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R &&
            memmem(start, segment->p_filesz, message, sizeof(message) - 1) != NULL)
            *(int *)found = 1;
    }
    return 1;
}

static void check_abi(void *eal_init)
{
    Dl_info eal = {.dli_fname = "an unknown library"};
    dladdr(eal_init, &eal);
    const char *suffix = strstr(eal.dli_fname, "librte_eal.so.");
    if (suffix == NULL || strtol(suffix + strlen("librte_eal.so."), NULL, 10) != DPDK_ABI)
        refuse(PB_ERROR_INPUT,
               "uses another DPDK ABI (%s) than pace was built for (librte_eal.so.%d, DPDK "
               "%d.%02d); build pace against the program's DPDK",
               eal.dli_fname, DPDK_ABI, RTE_VER_YEAR, RTE_VER_MONTH);
}

static void catch_signals(void)
{
    pace_signals_catch(hooks->finish);
}

static void load(const char *name)
{
    Dl_info self = {.dli_fname = ""};
    dladdr((void *)load, &self);
    const char *slash = strrchr(self.dli_fname, '/');
    int folder_length = slash == NULL ? 0 : (int)(slash + 1 - self.dli_fname);
    char path[4096];
    snprintf(path, sizeof(path), "%.*s%s", folder_length, self.dli_fname, name);

    void *library = dlopen(path, RTLD_NOW);
    if (library == NULL && access(path, R_OK) == 0 && strstr(name, "static") != NULL)
        refuse(PB_ERROR_INPUT, "holds a DPDK that lacks what pace needs (%s); %s", dlerror(),
               RELINK);
    hooks = library == NULL ? NULL : dlsym(library, "pace_preload_hooks");
    if (hooks == NULL)
        refuse(PB_ERROR_LAB, "cannot be paced (%s); keep %s beside libpace-preload.so", dlerror(),
               name);
    hooks->load(catch_signals);
}

/* No call of such a program comes here. But DPDK's flags for a static link export its symbols, and
 * stripping leaves those. */
__attribute__((constructor)) static void reach_static_dpdk(void)
{
    int found = 0;
    dl_iterate_phdr(holds_eal, &found);
    if (!found)
        return;
    unsigned (*year)(void) = dlsym(RTLD_DEFAULT, "rte_version_year");
    unsigned (*month)(void) = dlsym(RTLD_DEFAULT, "rte_version_month");
    if (year == NULL || month == NULL)
        refuse(PB_ERROR_INPUT,
               "has DPDK linked in statically and hides its symbols, so a preloaded library cannot "
               "reach it; %s",
               RELINK);
    if (ABI_OF(year(), month()) != DPDK_ABI)
        refuse(PB_ERROR_INPUT,
               "holds another DPDK ABI (%u.%02u) than pace was built for (%d.%02d); build pace "
               "against the program's DPDK",
               year(), month(), RTE_VER_YEAR, RTE_VER_MONTH);
    load("libpace-static.so");
}

int rte_eal_init(int argc, char **argv)
{
    int (*eal_init)(int, char **) = next(__func__);
    check_abi((void *)eal_init);
    int taken = eal_init(argc, argv);
    if (taken >= 0)
        load("libpace.so.0");
    return taken;
}

int rte_eth_dev_configure(uint16_t port, uint16_t rx_queues, uint16_t tx_queues,
                          const struct rte_eth_conf *conf)
{
    pace_configure_fn *configure = next(__func__);
    if (!intercepts())
        return configure(port, rx_queues, tx_queues, conf);
    return hooks->configure(configure, port, rx_queues, tx_queues, conf);
}

int rte_eth_rx_queue_setup(uint16_t port, uint16_t queue, uint16_t descriptors, unsigned socket,
                           const void *conf, void *pool)
{
    __typeof__(rte_eth_rx_queue_setup) *set_up = next(__func__);
    int status = set_up(port, queue, descriptors, socket, conf, pool);
    if (intercepts() && status == 0)
        hooks->rx_queue_set_up(port, queue, descriptors);
    return status;
}

int rte_eth_dev_start(uint16_t port)
{
    pace_port_fn *start = next(__func__);
    return intercepts() ? hooks->start(start, port) : start(port);
}

int rte_eth_dev_stop(uint16_t port)
{
    pace_port_fn *stop = next(__func__);
    return intercepts() ? hooks->stop(stop, port) : stop(port);
}

/* The EAL loads a driver privately, and with it a library that the program does not link. */
static void *vhost_function(const char *name)
{
    char soname[32];
    snprintf(soname, sizeof(soname), "librte_vhost.so.%d", DPDK_ABI);
    void *library = dlopen(soname, RTLD_NOW | RTLD_NOLOAD);
    return library == NULL ? next(name) : dlsym(library, name);
}

/* The polls of DPDK's own vhost driver are seen as its port's. */
static bool is_in_driver(void *caller)
{
    static _Thread_local struct {
        void *caller;
        bool in_driver;
    } known[4];
    static _Thread_local unsigned count;
    for (unsigned i = 0; i < 4; i++) {
        if (known[i].caller == caller)
            return known[i].in_driver;
    }
    Dl_info object = {.dli_fname = ""};
    dladdr(caller, &object);
    known[count % 4].caller = caller;
    return known[count++ % 4].in_driver = strstr(object.dli_fname, "librte_net_vhost") != NULL;
}

/* Open vSwitch serves its vhost-user ports with this, and not as ethdev ports. */
uint16_t rte_vhost_dequeue_burst(int device, uint16_t queue, void *pool, void *packets,
                                 uint16_t asked)
{
    static _Thread_local pace_dequeue_fn *dequeue;
    if (dequeue == NULL)
        dequeue = vhost_function(__func__);
    if (!intercepts() || is_in_driver(__builtin_return_address(0)))
        return dequeue(device, queue, pool, packets, asked);
    return hooks->dequeue(dequeue, device, queue, pool, packets, asked);
}
