/* The monitor's records, and the CSV file that they are exported to. */
#ifndef POLLBENCH_NF_FLOW_EXPORT_H
#define POLLBENCH_NF_FLOW_EXPORT_H

#include "nf/flow.h"

extern const char nf_export_declaration[];

struct nf_flow_record {
    uint64_t packets; /* 0 while the record is free */
    uint64_t bytes;
    uint64_t first_cycles;
    uint64_t last_cycles;
};

/* Opens --monitor-export, for every monitor of the process. Without it, records are discarded. */
struct nf_flow_export *nf_flow_export_open(const struct nf_setup *setup);
/* Any thread may call it. */
void nf_flow_export_write(const struct nf_flow_export *export, const struct nf_flow *flow,
                          const struct nf_flow_record *record, const char *end_reason);

#endif
