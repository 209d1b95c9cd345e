/* Stands in for ../memory.c, so that AddressSanitizer knows where every table ends. */
#include <stdlib.h>

#include "nf/function.h"

void *nf_allocate(const struct nf_setup *setup, size_t bytes)
{
    void *memory = NULL;
    if (posix_memalign(&memory, RTE_CACHE_LINE_SIZE, bytes) != 0 ||
        nf_defer(setup, free, memory) < 0)
        abort();
    return memset(memory, 0, bytes);
}

int nf_library_socket(const struct nf_setup *setup, size_t bytes __rte_unused)
{
    return setup->socket;
}

int nf_library_socket_for_up_to(const struct nf_setup *setup, size_t bytes __rte_unused)
{
    return setup->socket;
}
