/* Memory for tables. With hugepages it is DPDK's. Without, it is mapped here, so that the EAL's
 * fixed-size heap need not be sized for the functions, and transparent hugepages can back it. */
#include <errno.h>
#include <linux/mempolicy.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "nf/function.h"

#define HUGE_PAGE_BYTES ((size_t)2 << 20)
#define SMALL_BYTES ((size_t)64 << 10)

struct mapping {
    void *start;
    size_t bytes;
};

struct heap {
    char name[24];
    void *start;
    size_t bytes;
};

static void *from_dpdk(const struct nf_setup *setup, size_t bytes)
{
    void *memory = rte_malloc_socket("nf", RTE_MAX(bytes, 1U), RTE_CACHE_LINE_SIZE, setup->socket);
    if (memory == NULL) {
        pb_error_set(setup->error, PB_ERROR_LAB,
                     "reserve more hugepages on that node, raise -m, or use smaller tables",
                     "DPDK has no %zu kB left for a function's table on NUMA node %d", bytes >> 10,
                     setup->socket);
        return NULL;
    }
    memset(memory, 0, bytes);
    return nf_defer(setup, rte_free, memory) < 0 ? NULL : memory;
}

static void unmap(void *resource)
{
    const struct mapping *mapping = resource;
    munmap(mapping->start, mapping->bytes);
}

static int bind_to_node(const struct nf_setup *setup, void *start, size_t bytes)
{
    if (rte_socket_count() < 2 || setup->socket < 0)
        return 0;
    unsigned long nodes = 1UL << setup->socket;
    if (syscall(SYS_mbind, start, bytes, MPOL_BIND, &nodes, 8 * sizeof(nodes), 0) == 0)
        return 0;
    return pb_fail_lab(setup->error, "use hugepages, or allow the mbind system call",
                       "cannot place a table on NUMA node %d: %s", setup->socket, strerror(errno));
}

/* Aligned to a huge page. The slack that allows this is never touched, so it costs nothing. */
static void *reserve(const struct nf_setup *setup, size_t bytes)
{
    struct mapping *mapping = from_dpdk(setup, sizeof(*mapping));
    if (mapping == NULL)
        return NULL;
    mapping->bytes = bytes + HUGE_PAGE_BYTES;
    mapping->start = mmap(NULL, mapping->bytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping->start == MAP_FAILED) {
        pb_error_set(setup->error, PB_ERROR_LAB, "use smaller tables",
                     "cannot map %zu MB for a function's table: %s", bytes >> 20, strerror(errno));
        return NULL;
    }
    char *start = RTE_PTR_ALIGN_CEIL((char *)mapping->start, HUGE_PAGE_BYTES);
    if (nf_defer(setup, unmap, mapping) < 0 || bind_to_node(setup, start, bytes) < 0)
        return NULL;
    madvise(start, bytes, MADV_HUGEPAGE); /* a wish: small pages work too */
    return start;
}

static void *from_kernel(const struct nf_setup *setup, size_t bytes)
{
    char *start = reserve(setup, bytes);
    const size_t page_bytes = (size_t)getpagesize();
    for (size_t offset = 0; start != NULL && offset < bytes; offset += page_bytes)
        ((volatile char *)start)[offset] = 0;
    return start;
}

void *nf_allocate(const struct nf_setup *setup, size_t bytes)
{
    if (rte_eal_has_hugepages() || bytes < SMALL_BYTES)
        return from_dpdk(setup, bytes);
    return from_kernel(setup, bytes);
}

static void remove_heap(void *resource)
{
    const struct heap *heap = resource;
    rte_malloc_heap_memory_remove(heap->name, heap->start, heap->bytes);
    rte_malloc_heap_destroy(heap->name);
}

static int add_heap(const struct nf_setup *setup, size_t bytes,
                    void *(*map)(const struct nf_setup *, size_t))
{
    if (rte_eal_has_hugepages())
        return RTE_MAX(setup->socket, 0);
    struct heap *heap = from_dpdk(setup, sizeof(*heap));
    if (heap == NULL)
        return -1;
    snprintf(heap->name, sizeof(heap->name), "nf%p", (void *)heap);
    heap->bytes = RTE_ALIGN_CEIL(bytes, HUGE_PAGE_BYTES);
    heap->start = map(setup, heap->bytes);
    if (heap->start == NULL || nf_defer(setup, remove_heap, heap) < 0)
        return -1;
    if (rte_malloc_heap_create(heap->name) < 0 ||
        rte_malloc_heap_memory_add(heap->name, heap->start, heap->bytes, NULL, 0, HUGE_PAGE_BYTES) <
            0)
        return pb_fail_lab(setup->error, "use hugepages, or fewer queues",
                           "cannot give DPDK memory for a table: %s", rte_strerror(rte_errno));
    return rte_malloc_heap_get_socket(heap->name);
}

int nf_library_socket(const struct nf_setup *setup, size_t bytes)
{
    return add_heap(setup, bytes, from_kernel);
}

int nf_library_socket_for_up_to(const struct nf_setup *setup, size_t bytes)
{
    return add_heap(setup, bytes, reserve);
}
