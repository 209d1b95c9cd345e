#include "common/unmap_guard.h"

#include <rte_lcore.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* 0 while outside; otherwise it changes between bursts. */
static struct {
    _Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t turn;
    uint64_t turns;
} lcores[RTE_MAX_LCORE];

void pb_unmap_guard_enter(void)
{
    unsigned id = rte_lcore_id();
    bool was_outside = atomic_load_explicit(&lcores[id].turn, memory_order_relaxed) == 0;
    atomic_store_explicit(&lcores[id].turn, ++lcores[id].turns, memory_order_release);
    /* Pairs with munmap's fence: it sees us inside, or we see that the port is down. */
    if (was_outside)
        atomic_thread_fence(memory_order_seq_cst);
}

void pb_unmap_guard_leave(void)
{
    atomic_store_explicit(&lcores[rte_lcore_id()].turn, 0, memory_order_release);
}

/* Two changes, as the first may have been stored before the port went down. */
static void wait_for_turn(_Atomic uint64_t *turn)
{
    uint64_t first = atomic_load(turn);
    for (uint64_t now = first; now != 0 && now < first + 2; now = atomic_load(turn))
        usleep(100); /* that lcore may need this very CPU */
}

/* The sanitizers' own start-up comes through here, before they can check anything. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved
__attribute__((visibility("default"), no_sanitize("address"))) int munmap(void *start, size_t bytes)
{
    if (rte_lcore_id() == LCORE_ID_ANY) {
        atomic_thread_fence(memory_order_seq_cst);
        for (unsigned id = 0; id < RTE_MAX_LCORE; id++)
            wait_for_turn(&lcores[id].turn);
    }
    return (int)syscall(SYS_munmap, start, bytes);
}
