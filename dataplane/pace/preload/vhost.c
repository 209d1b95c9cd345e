#include "pace/preload/vhost.h"

#include <dlfcn.h>

#include "pace/preload/poller.h"

#ifdef RTE_LIB_VHOST
#include <rte_vhost.h>
#endif

/* The library's limits. Untouched pages of the table cost nothing. */
#define MAX_DEVICES 1024
#define MAX_RINGS 256
#define QEMU_DEFAULT_DEPTH 256

static struct pace_queue queues[MAX_DEVICES][MAX_RINGS];

/* Looked up, so that libpace.so does not need that library. */
static uint32_t depth_of(int device __rte_unused, uint16_t queue __rte_unused)
{
#ifdef RTE_LIB_VHOST
    __typeof__(rte_vhost_get_vhost_vring) *get = dlsym(RTLD_DEFAULT, "rte_vhost_get_vhost_vring");
    struct rte_vhost_vring ring;
    if (get != NULL && get(device, queue, &ring) == 0 && ring.size != 0)
        return ring.size;
#endif
    return QEMU_DEFAULT_DEPTH;
}

void pace_vhost_polled(int device, uint16_t queue, uint16_t count, uint16_t asked)
{
    if (device < 0 || device >= MAX_DEVICES || queue >= MAX_RINGS)
        return;
    struct pace_queue *polled = &queues[device][queue];
    /* The next guest may have the same number and another ring. */
    if (pace_poller_note(polled, count, asked) || !polled->foreign)
        *polled = (struct pace_queue){.source.depth = depth_of(device, queue), .foreign = true};
}
