/* Network functions, chained: a burst goes in, and its survivors come out with their egress port.
 * Only nf_chain_process() is for worker threads; everything else is for the control thread. */
#ifndef POLLBENCH_NF_H
#define POLLBENCH_NF_H

#include <jansson.h>
#include <rte_ether.h>
#include <rte_mbuf.h>
#include <stdint.h>
#include <stdio.h>

#include "common/declaration.h"

#define NF_MAX_PORTS 8
#define NF_MAX_BURST 256
/* In place of an Rx port, for a chain that gets packets whose egress port has been picked. */
#define NF_KEEP_PORT UINT16_MAX

/* A port is named by its index in these arrays, which need not be its ethdev id. */
struct nf_ports {
    uint16_t count;
    struct rte_ether_addr mac[NF_MAX_PORTS];
    struct rte_ether_addr peer_mac[NF_MAX_PORTS];
};

/* All the chains of a process, and the read-only tables that those on one NUMA node share. */
struct nf_set;
/* The functions that serve one Rx queue, with their private state. */
struct nf_chain;

/* The options must outlive the set. NULL on failure, as with nf_chain_create(). */
struct nf_set *nf_set_create(struct pb_options *options, const struct nf_ports *ports,
                             struct pb_error *error);

/* Builds a chain such as "l3+monitor+firewall" for one Rx queue of port `rx_port`, with all its
 * memory on NUMA node `socket` and touched. Each function reads its own options; some take
 * settings for this one instance too, as in "synthetic:reads=50:ops=10". A function may also
 * be the path of a library that pollbench-cc built. A chain in which no function picks a port ends
 * in l2. */
struct nf_chain *nf_chain_create(struct nf_set *set, const char *spec, uint16_t rx_port, int socket,
                                 struct pb_error *error);

/* Runs up to NF_MAX_BURST packets through the chain; one thread at a time per chain. Drops are
 * freed and counted. Returns the number of survivors, which are at the front of `packets`, in
 * order, each with the index of its egress port in its `port` field. */
uint16_t nf_chain_process(struct nf_chain *chain, struct rte_mbuf **packets, uint16_t count);

/* Starts a window, and reports on it, summed over the chains. Workers may be running. */
void nf_set_mark(struct nf_set *set);
void nf_set_report(const struct nf_set *set, json_t *report);

/* Writes what remains of the monitor's export and frees every chain. Workers must have stopped.
 * Returns -1 if the export could not be written. */
int nf_set_destroy(struct nf_set *set, struct pb_error *error);

void nf_print_declarations(FILE *out, pb_declaration_printer *print);

#endif
