/* The text files that hold routes, flows, rules and keys: one entry per line, in fields. */
#ifndef POLLBENCH_NF_TABLE_FILE_H
#define POLLBENCH_NF_TABLE_FILE_H

#include <stddef.h>

#include "common/error.h"
#include "nf/address.h"

#define NF_MAX_FIELDS 32
/* What a parser returns for a line that is well formed and adds nothing. */
#define NF_NO_ENTRY 1

struct nf_line {
    const char *path;
    const struct nf_format *format;
    struct pb_error *error;
    unsigned number;
    bool is_cut; /* only its start was read */
    bool is_dialect;
    unsigned field_count;
    const char *fields[NF_MAX_FIELDS];
};

/* Another tool's way to write an entry. Its lines may have any length and any number of fields. */
struct nf_dialect {
    bool (*recognises)(const struct nf_line *line);
    int (*parse)(const struct nf_line *line, void *entry, void *context);
};

struct nf_format {
    const char *entries; /* what they are called, in the plural */
    const char *fix;     /* how to write a line */
    unsigned min_fields;
    unsigned max_fields;
    size_t max_entries;
    size_t entry_bytes;
    /* Fills in an entry, which starts zeroed, or returns nf_line_fail(). */
    int (*parse)(const struct nf_line *line, void *entry, void *context);
    const struct nf_dialect *dialects; /* NULL, or ending with one that is zeroed */
};

/* Returns at least one entry, to be freed with free(); or NULL, with the error set. */
void *nf_read_table(const char *path, const struct nf_format *format, void *context, size_t *count,
                    struct pb_error *error);

/* Sets an input error that names the file and the line, and returns -1. */
int nf_line_fail(const struct nf_line *line, const char *cause_format, ...)
    __attribute__((format(printf, 2, 3)));

/* Each parses one field, or returns nf_line_fail(). Numbers are decimal, or hexadecimal with 0x. */
int nf_parse_number(const struct nf_line *line, const char *text, const char *what, uint32_t max,
                    uint32_t *number);
int nf_parse_address(const struct nf_line *line, const char *text, struct nf_prefix *host);
/* ADDRESS/LENGTH, or an address alone for one host. */
int nf_parse_prefix(const struct nf_line *line, const char *text, struct nf_prefix *prefix);
int nf_parse_protocol(const struct nf_line *line, const char *text, uint8_t *protocol);
int nf_parse_egress_port(const struct nf_line *line, const char *text, unsigned port_count,
                         uint16_t *port);

#endif
