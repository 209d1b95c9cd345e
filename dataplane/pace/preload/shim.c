/* libpace-preload.so: stands in front of a few DPDK calls.
 *
 * It links nothing of DPDK. So it is harmless in the shells and helpers that inherit LD_PRELOAD,
 * and never brings a second DPDK into a program that has another. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/error.h"
#include "pace/pace.h"
#include "pace/preload/hooks.h"

/* DPDK starts a new ABI each November, and numbers it after the next year. */
#define DPDK_ABI (RTE_VER_YEAR + (RTE_VER_MONTH == 11))

PACE_API int rte_eal_init(int argc, char **argv);
PACE_API pace_configure_fn rte_eth_dev_configure;
PACE_API pace_port_fn rte_eth_dev_start, rte_eth_dev_stop;
PACE_API int rte_eth_rx_queue_setup(uint16_t port, uint16_t queue, uint16_t descriptors,
                                    unsigned socket, const void *conf, void *pool);

static const struct pace_hooks *hooks;

/* To run on unpaced would pass busy polling off as the policy that was asked for. */
#define refuse(status, format, ...)                                                                \
    (fprintf(stderr, "pace: %s " format "\n", program_invocation_short_name, ##__VA_ARGS__),       \
     _exit(status))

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

__attribute__((constructor)) static void refuse_static_dpdk(void)
{
    int found = 0;
    dl_iterate_phdr(holds_eal, &found);
    if (found)
        refuse(PB_ERROR_INPUT,
               "has DPDK linked in statically, where a preloaded library cannot reach it; link it "
               "with DPDK's shared libraries (pkg-config --libs libdpdk, without --static)");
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

static const struct pace_hooks *load_hooks(void)
{
    Dl_info self = {.dli_fname = ""};
    dladdr((void *)load_hooks, &self);
    const char *slash = strrchr(self.dli_fname, '/');
    int folder_length = slash == NULL ? 0 : (int)(slash + 1 - self.dli_fname);
    char path[4096];
    snprintf(path, sizeof(path), "%.*s" PACE_SONAME, folder_length, self.dli_fname);

    void *library = dlopen(path, RTLD_NOW);
    const struct pace_hooks *found = library == NULL ? NULL : dlsym(library, "pace_preload_hooks");
    if (found == NULL)
        refuse(PB_ERROR_LAB, "cannot be paced (%s); keep " PACE_SONAME " beside libpace-preload.so",
               dlerror());
    return found;
}

int rte_eal_init(int argc, char **argv)
{
    int (*eal_init)(int, char **) = next(__func__);
    check_abi((void *)eal_init);
    int taken = eal_init(argc, argv);
    if (taken >= 0) {
        hooks = load_hooks();
        hooks->eal_started();
    }
    return taken;
}

int rte_eth_dev_configure(uint16_t port, uint16_t rx_queues, uint16_t tx_queues,
                          const struct rte_eth_conf *conf)
{
    pace_configure_fn *configure = next(__func__);
    if (hooks == NULL)
        return configure(port, rx_queues, tx_queues, conf);
    return hooks->configure(configure, port, rx_queues, tx_queues, conf);
}

int rte_eth_rx_queue_setup(uint16_t port, uint16_t queue, uint16_t descriptors, unsigned socket,
                           const void *conf, void *pool)
{
    __typeof__(rte_eth_rx_queue_setup) *set_up = next(__func__);
    int status = set_up(port, queue, descriptors, socket, conf, pool);
    if (hooks != NULL && status == 0)
        hooks->rx_queue_set_up(port, queue, descriptors);
    return status;
}

int rte_eth_dev_start(uint16_t port)
{
    pace_port_fn *start = next(__func__);
    return hooks == NULL ? start(port) : hooks->start(start, port);
}

int rte_eth_dev_stop(uint16_t port)
{
    pace_port_fn *stop = next(__func__);
    return hooks == NULL ? stop(port) : hooks->stop(stop, port);
}
