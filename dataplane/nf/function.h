/* What a network function implements, and what it may ask for while it is being created. */
#ifndef POLLBENCH_NF_FUNCTION_H
#define POLLBENCH_NF_FUNCTION_H

#include <stdbool.h>

#include "common/counter.h"
#include "common/report.h"
#include "nf/drops.h"
#include "nf/nf.h"

struct nf_drops {
    uint64_t by_reason[NF_VERDICTS];
};

struct nf_setup {
    struct nf_set *set;
    struct pb_options *options;
    struct pb_options *settings; /* of this instance, from the spec; only create() may use them */
    const struct nf_ports *ports;
    uint16_t rx_port;
    int socket;
    unsigned instance; /* how many of this function the process has made before */
    json_t *facts;     /* a report whose values go into every report, such as a table's size */
    struct pb_error *error;
};

struct nf_ops {
    const char *declaration; /* a PB_DECLARATION */
    bool picks_port;
    unsigned drop_reasons;
    /* Returns the state of one instance, or NULL with setup->error set. */
    void *(*create)(const struct nf_setup *setup);
    /* As nf_chain_process(), with count above 0. */
    uint16_t (*process)(void *state, struct rte_mbuf **packets, uint16_t count,
                        struct nf_drops *drops);
};

/* Everything below belongs to the set, which undoes it in reverse order, so functions have no
 * destructor and no error paths. Failure is NULL or -1, with setup->error set. */

/* Calls release(resource) when the set is destroyed, or at once on failure. */
int nf_defer(const struct nf_setup *setup, void (*release)(void *resource), void *resource);
/* Zeroed, cache-aligned, resident memory on the chain's NUMA node. */
void *nf_allocate(const struct nf_setup *setup, size_t bytes);
/* A socket id from which a DPDK library can allocate this much of such memory; or -1. */
int nf_library_socket(const struct nf_setup *setup, size_t bytes);
/* The same for a library that cannot say beforehand how much it needs, and that writes to all it
 * takes: the rest never becomes resident. */
int nf_library_socket_for_up_to(const struct nf_setup *setup, size_t bytes);
/* What build() returns, calling it once per NUMA node, or once per process. */
void *nf_per_node(const struct nf_setup *setup, void *(*build)(const struct nf_setup *));
void *nf_per_process(const struct nf_setup *setup, void *(*build)(const struct nf_setup *));
/* Reports how much *value grew in the window, or what it is now; summed over instances. */
int nf_report_growth(const struct nf_setup *setup, const char *name, const uint64_t *value);
int nf_report_level(const struct nf_setup *setup, const char *name, const uint64_t *value);
/* Where a release function records a failure, for nf_set_destroy() to return. */
struct pb_error *nf_release_error(const struct nf_setup *setup);

/* Frees and counts the packet unless the verdict is NF_PASS. Returns whether it survives. */
static inline bool nf_survives(struct nf_drops *drops, struct rte_mbuf *packet,
                               enum nf_verdict verdict)
{
    if (likely(verdict == NF_PASS))
        return true;
    pb_counter_add(&drops->by_reason[verdict], 1);
    rte_pktmbuf_free(packet);
    return false;
}

/* The burst loop of a function that takes packets one by one. */
static __rte_always_inline uint16_t nf_for_each(void *state, struct rte_mbuf **packets,
                                                uint16_t count, struct nf_drops *drops,
                                                enum nf_verdict (*visit)(void *, struct rte_mbuf *))
{
    uint16_t kept = 0;
    for (unsigned i = 0; i < count; i++)
        if (nf_survives(drops, packets[i], visit(state, packets[i])))
            packets[kept++] = packets[i];
    return kept;
}

#endif
