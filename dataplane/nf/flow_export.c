#include "nf/flow_export.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <rte_cycles.h>

#include "common/clock.h"

const char nf_export_declaration[] =
    PB_DECLARATION({
    "group": "export",
    "help": "For records of flows",
    "options": {
        "monitor_export": {"unit": "text", "help": "path on the DUT for the flows, as CSV"}
    }
});

struct nf_flow_export {
    const char *path;
    FILE *file;
    struct pb_error *error;
    /* One moment on both clocks. */
    uint64_t start_cycles;
    double start_unix_s;
};

static void close_export(void *resource)
{
    struct nf_flow_export *export = resource;
    const bool failed_before = ferror(export->file);
    if (fclose(export->file) != 0 || failed_before)
        pb_error_set(export->error, PB_ERROR_LAB, "make room on its file system",
                     "the monitor's export %s is incomplete: %s", export->path, strerror(errno));
}

static void *open_export(const struct nf_setup *setup)
{
    struct nf_flow_export *export = nf_allocate(setup, sizeof(*export));
    if (export == NULL)
        return NULL;
    export->path = pb_get_text(setup->options, nf_export_declaration, "monitor_export");
    if (export->path == NULL)
        return export;
    export->file = fopen(export->path, "we");
    if (export->file == NULL) {
        pb_error_set(setup->error, PB_ERROR_INPUT, "name a file in a folder that you can write to",
                     "cannot write the monitor's export to %s: %s", export->path, strerror(errno));
        return NULL;
    }
    export->error = nf_release_error(setup);
    export->start_cycles = rte_rdtsc();
    export->start_unix_s = (double)pb_clock_ns(CLOCK_REALTIME) / PB_NS_PER_S;
    fputs("protocol,source,source_port,destination,destination_port,packets,bytes,"
          "first_unix_s,last_unix_s,end_reason\n",
          export->file);
    return nf_defer(setup, close_export, export) < 0 ? NULL : export;
}

struct nf_flow_export *nf_flow_export_open(const struct nf_setup *setup)
{
    return nf_per_process(setup, open_export);
}

static double unix_s(const struct nf_flow_export *export, uint64_t cycles)
{
    return export->start_unix_s +
           (double)(cycles - export->start_cycles) / (double)rte_get_tsc_hz();
}

void nf_flow_export_write(const struct nf_flow_export *export, const struct nf_flow *flow,
                          const struct nf_flow_record *record, const char *end_reason)
{
    if (export->file == NULL)
        return;
    const int family = flow->is_ipv6 ? AF_INET6 : AF_INET;
    char source[INET6_ADDRSTRLEN];
    char destination[INET6_ADDRSTRLEN];
    fprintf(export->file, "%u,%s,%u,%s,%u,%" PRIu64 ",%" PRIu64 ",%.6f,%.6f,%s\n", flow->protocol,
            inet_ntop(family, flow->source, source, sizeof(source)), be16toh(flow->source_port),
            inet_ntop(family, flow->destination, destination, sizeof(destination)),
            be16toh(flow->destination_port), record->packets, record->bytes,
            unix_s(export, record->first_cycles), unix_s(export, record->last_cycles), end_reason);
}
