/* Counts the distinct buffers that packets arrive in, and the cache lines that they fill there:
 * the memory that a pool cycles through. */
#ifndef FORWARDER_FOOTPRINT_H
#define FORWARDER_FOOTPRINT_H

#include <jansson.h>
#include <rte_mbuf.h>

#include "common/error.h"

/* One thread at a time records, and no two footprints share a pool. */
struct footprint {
    int visit_offset;        /* of the record kept in each mbuf */
    uint64_t window;         /* written by the control thread */
    uint64_t counted_window; /* the one that the counts below belong to */
    uint64_t buffers;
    uint64_t bytes;
};

int footprint_init(struct footprint *footprint, struct pb_error *error);
void footprint_record(struct footprint *footprint, struct rte_mbuf *const *packets, uint16_t count);
void footprint_mark(struct footprint *footprint);
void footprint_report(const struct footprint *footprint, json_t *report);

#endif
