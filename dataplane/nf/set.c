/* A set's bookkeeping: what to release, what is shared, and what to report. */
#include "nf/set.h"

#include <rte_cycles.h>
#include <stdlib.h>

#define EVERY_NODE (-2)

struct nf_resource {
    struct nf_resource *next;
    void (*release)(void *resource);
    void *resource;
};

struct nf_shared {
    struct nf_shared *next;
    void *(*build)(const struct nf_setup *);
    int socket;
    void *table;
};

struct nf_reading {
    struct nf_reading *next;
    const char *name;
    const uint64_t *value;
    bool is_level;
    uint64_t at_mark;
};

static void *allocate_record(size_t bytes, struct pb_error *error)
{
    void *record = calloc(1, bytes);
    if (record == NULL)
        pb_error_set(error, PB_ERROR_LAB, "free some memory", "out of memory");
    return record;
}

struct nf_set *nf_set_create(struct pb_options *options, const struct nf_ports *ports,
                             struct pb_error *error)
{
    struct nf_set *set = allocate_record(sizeof(*set), error);
    if (set == NULL)
        return NULL;
    *set = (struct nf_set){.options = options,
                           .ports = *ports,
                           .facts = pb_report_create(),
                           .instances = json_object()};
    /* What turns a function's time per packet into cycles. */
    pb_report_count(set->facts, "tsc_hz", rte_get_tsc_hz());
    return set;
}

int nf_defer(const struct nf_setup *setup, void (*release)(void *resource), void *resource)
{
    struct nf_resource *entry = allocate_record(sizeof(*entry), setup->error);
    if (entry == NULL) {
        release(resource);
        return -1;
    }
    *entry = (struct nf_resource){setup->set->resources, release, resource};
    setup->set->resources = entry;
    return 0;
}

static void *owned_record(const struct nf_setup *setup, size_t bytes)
{
    void *record = allocate_record(bytes, setup->error);
    return record == NULL || nf_defer(setup, free, record) < 0 ? NULL : record;
}

static void *share(const struct nf_setup *setup, void *(*build)(const struct nf_setup *),
                   int socket)
{
    for (const struct nf_shared *entry = setup->set->shared; entry != NULL; entry = entry->next)
        if (entry->build == build && entry->socket == socket)
            return entry->table;
    void *table = build(setup);
    struct nf_shared *entry = table == NULL ? NULL : owned_record(setup, sizeof(*entry));
    if (entry == NULL)
        return NULL;
    *entry = (struct nf_shared){setup->set->shared, build, socket, table};
    setup->set->shared = entry;
    return table;
}

void *nf_per_node(const struct nf_setup *setup, void *(*build)(const struct nf_setup *))
{
    return share(setup, build, setup->socket);
}

void *nf_per_process(const struct nf_setup *setup, void *(*build)(const struct nf_setup *))
{
    return share(setup, build, EVERY_NODE);
}

static int add_reading(const struct nf_setup *setup, const char *name, const uint64_t *value,
                       bool is_level)
{
    struct nf_reading *reading = owned_record(setup, sizeof(*reading));
    if (reading == NULL)
        return -1;
    *reading = (struct nf_reading){setup->set->readings, name, value, is_level, 0};
    setup->set->readings = reading;
    return 0;
}

int nf_report_growth(const struct nf_setup *setup, const char *name, const uint64_t *value)
{
    return add_reading(setup, name, value, false);
}

int nf_report_level(const struct nf_setup *setup, const char *name, const uint64_t *value)
{
    return add_reading(setup, name, value, true);
}

void nf_set_mark(struct nf_set *set)
{
    for (struct nf_reading *reading = set->readings; reading != NULL; reading = reading->next)
        if (!reading->is_level)
            reading->at_mark = pb_counter_read(reading->value);
}

void nf_set_report(const struct nf_set *set, json_t *report)
{
    for (const struct nf_reading *reading = set->readings; reading != NULL; reading = reading->next)
        pb_report_count(report, reading->name, pb_counter_read(reading->value) - reading->at_mark);
    json_object_update_recursive(report, set->facts);
}

struct pb_error *nf_release_error(const struct nf_setup *setup)
{
    return &setup->set->release_error;
}

int nf_set_destroy(struct nf_set *set, struct pb_error *error)
{
    if (set == NULL)
        return 0;
    while (set->resources != NULL) {
        struct nf_resource *entry = set->resources;
        set->resources = entry->next;
        entry->release(entry->resource);
        free(entry);
    }
    struct pb_error failure = set->release_error;
    json_decref(set->facts);
    json_decref(set->instances);
    free(set);
    if (failure.kind == PB_ERROR_NONE)
        return 0;
    pb_error_set(error, failure.kind, failure.fix, "%s", failure.cause);
    return -1;
}
