/* A guest's kick stands in for the Rx interrupt. A device may go away at any time but while the
 * program polls it, so the waiter only arms a doorbell, and the next poll passes that on. */
#include "pace/preload/vhost.h"

#include <dlfcn.h>

#include "pace/preload/poller.h"

#ifdef RTE_LIB_VHOST

#include <rte_vhost.h>

/* The library's limits. */
#define MAX_DEVICES 1024
#define MAX_RINGS 256

struct ring {
    struct pace_queue queue;
    struct pace_doorbell doorbell;
    bool kicks;
};

/* Untouched pages of it cost nothing. */
static struct ring rings[MAX_DEVICES][MAX_RINGS];
/* Looked up, so that libpace.so does not need that library. */
static _Thread_local __typeof__(rte_vhost_get_vhost_vring) *get_ring;
static _Thread_local __typeof__(rte_vhost_enable_guest_notification) *enable_kicks;

static void describe(struct ring *ring, int device, uint16_t queue)
{
    struct rte_vhost_vring described = {.kickfd = -1};
    get_ring(device, queue, &described);
    ring->doorbell.fd = described.kickfd;
    ring->queue = (struct pace_queue){
        .source.depth = described.size, .doorbell = &ring->doorbell, .foreign = true};
}

uint16_t pace_vhost_dequeue(pace_dequeue_fn *next, int device, uint16_t queue, void *pool,
                            void *packets, uint16_t asked)
{
    if (get_ring == NULL) {
        get_ring = dlsym(RTLD_DEFAULT, "rte_vhost_get_vhost_vring");
        enable_kicks = dlsym(RTLD_DEFAULT, "rte_vhost_enable_guest_notification");
    }
    if (get_ring == NULL || device < 0 || device >= MAX_DEVICES || queue >= MAX_RINGS)
        return next(device, queue, pool, packets, asked);

    struct ring *ring = &rings[device][queue];
    bool armed = atomic_load_explicit(&ring->doorbell.armed, memory_order_relaxed);
    /* The next guest may have the same number and another ring. */
    if (ring->queue.source.depth == 0 || armed != ring->kicks)
        describe(ring, device, queue);
    if (armed != ring->kicks) {
        enable_kicks(device, queue, armed);
        ring->kicks = armed;
        /* Either this poll finds the packet, or the guest finds that it must kick. */
        atomic_thread_fence(memory_order_seq_cst);
    }
    uint16_t count = next(device, queue, pool, packets, asked);
    /* With an event index, leave to kick is for one packet only. */
    if (armed && count > 0) {
        enable_kicks(device, queue, false);
        ring->kicks = false;
    }
    if (pace_poller_note(&ring->queue, count, asked))
        describe(ring, device, queue);
    return count;
}

#else

uint16_t pace_vhost_dequeue(pace_dequeue_fn *next, int device, uint16_t queue, void *pool,
                            void *packets, uint16_t asked)
{
    return next(device, queue, pool, packets, asked);
}

#endif
