#include "nf/table_file.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define MAX_LINE_BYTES 1000
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* With what a spreadsheet puts between and around cells, and the bytes of a no-break space. */
#define SEPARATORS " \t,;\"\xc2\xa0"

struct table {
    char *entries;
    size_t count;
    size_t capacity;
};

int nf_line_fail(const struct nf_line *line, const char *cause_format, ...)
{
    char cause[256];
    va_list arguments;
    va_start(arguments, cause_format);
    // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): started on the line above
    vsnprintf(cause, sizeof(cause), cause_format, arguments);
    va_end(arguments);
    /* The message travels as JSON, which must be valid UTF-8 whatever the file held. */
    for (char *at = cause; *at != '\0'; at++)
        if (*at < ' ' || *at > '~')
            *at = '?';
    return pb_fail_input(line->error, line->format->fix, "%s, line %u: %s", line->path,
                         line->number, cause);
}

/* A spreadsheet's errors look like comments. As in testbed/traffic/sheets.py. */
static int cut_comment(const struct nf_line *line, char *comment)
{
    static const char *const errors[] = {
        "#N/A",  "#N/D",   "#N/B",    "#NV",    "#NAME?",  "#DIV/0!", "#VALUE!", "#REF!",
        "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!", "#WERT!",  "#BEZUG!", "#ZAHL!",
    };
    const size_t length = strcspn(comment, SEPARATORS);
    for (size_t i = 0; i < sizeof(errors) / sizeof(errors[0]); i++)
        if (length == strlen(errors[i]) && memcmp(comment, errors[i], length) == 0)
            return nf_line_fail(line, "%s is a spreadsheet's error", errors[i]);
    *comment = '\0';
    return 1;
}

/* Reads up to LF, CRLF or CR, without the comment. Returns 1, or 0 at the end of the file. */
static int read_line(FILE *file, struct nf_line *line, char text[MAX_LINE_BYTES + 1])
{
    size_t length = 0;
    int byte = getc_unlocked(file);
    if (byte == EOF)
        return 0;
    line->number++;
    line->is_cut = false;
    for (; byte != EOF && byte != '\n' && byte != '\r'; byte = getc_unlocked(file)) {
        if (byte == '\0')
            return pb_fail_input(line->error, "save it as UTF-8 or ASCII text",
                                 "%s, line %u: the file is UTF-16 or binary", line->path,
                                 line->number);
        if (length < MAX_LINE_BYTES)
            text[length++] = (char)byte;
        else
            line->is_cut = true;
    }
    text[length] = '\0';
    if (byte == '\r' && (byte = getc_unlocked(file)) != '\n')
        ungetc(byte, file);
    char *comment = strchr(text, '#');
    line->is_cut &= comment == NULL;
    return comment == NULL ? 1 : cut_comment(line, comment);
}

static void split_fields(struct nf_line *line, char *text)
{
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    char *rest = NULL;
    line->field_count = 0;
    for (char *field = strtok_r(text, SEPARATORS, &rest);
         field != NULL && line->field_count < NF_MAX_FIELDS;
         field = strtok_r(NULL, SEPARATORS, &rest))
        line->fields[line->field_count++] = field;
}

static int parse_line(struct nf_line *line, void *entry, void *context)
{
    const struct nf_format *format = line->format;
    const struct nf_dialect *dialect = line->field_count > 0 ? format->dialects : NULL;
    for (; dialect != NULL && dialect->parse != NULL; dialect++)
        if ((line->is_dialect = dialect->recognises(line)))
            return dialect->parse(line, entry, context);
    if (line->is_cut)
        return nf_line_fail(line, "longer than %d characters", MAX_LINE_BYTES);
    if (line->field_count == 0)
        return NF_NO_ENTRY;
    if (line->field_count > format->max_fields)
        return nf_line_fail(line, "more than %u fields", format->max_fields);
    if (line->field_count < format->min_fields)
        return nf_line_fail(line, "only %u of %u fields", line->field_count, format->min_fields);
    return format->parse(line, entry, context);
}

static int append_entry(struct table *table, struct nf_line *line, void *context)
{
    const struct nf_format *format = line->format;
    if (table->count == format->max_entries && line->field_count > 0)
        return pb_fail_input(line->error, "shorten the file", "%s, line %u: more than %zu %s",
                             line->path, line->number, format->max_entries, format->entries);
    if (table->count == table->capacity) {
        size_t capacity = 2 * table->capacity + 64;
        char *entries = reallocarray(table->entries, capacity, format->entry_bytes);
        if (entries == NULL)
            return pb_fail_lab(line->error, "free some memory", "no memory for %s", line->path);
        *table = (struct table){entries, table->count, capacity};
    }
    void *entry =
        memset(table->entries + table->count * format->entry_bytes, 0, format->entry_bytes);
    const int status = parse_line(line, entry, context);
    table->count += status == 0;
    return status;
}

static int read_entries(FILE *file, struct nf_line *line, struct table *table, void *context)
{
    char text[MAX_LINE_BYTES + 1];
    int status = 0;
    while ((status = read_line(file, line, text)) > 0) {
        split_fields(line, text);
        if (append_entry(table, line, context) < 0)
            return -1;
    }
    if (ferror(file))
        return pb_fail_input(line->error, "name a readable file", "cannot read %s: %s", line->path,
                             strerror(errno));
    if (status == 0 && table->count == 0)
        return pb_fail_input(line->error, line->format->fix, "%s holds no %s", line->path,
                             line->format->entries);
    return status;
}

void *nf_read_table(const char *path, const struct nf_format *format, void *context, size_t *count,
                    struct pb_error *error)
{
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        pb_error_set(error, PB_ERROR_INPUT, "name a readable file", "cannot read %s from %s: %s",
                     format->entries, path, strerror(errno));
        return NULL;
    }
    struct nf_line line = {.path = path, .format = format, .error = error};
    struct table table = {0};
    int status = read_entries(file, &line, &table, context);
    fclose(file);
    if (status < 0) {
        free(table.entries);
        return NULL;
    }
    *count = table.count;
    return table.entries;
}

int nf_parse_number(const struct nf_line *line, const char *text, const char *what, uint32_t max,
                    uint32_t *number)
{
    bool is_hex = strncasecmp(text, "0x", 2) == 0;
    const char *digits = is_hex ? text + 2 : text;
    size_t length = strspn(digits, is_hex ? "0123456789abcdefABCDEF" : "0123456789");
    unsigned long long value = strtoull(digits, NULL, is_hex ? 16 : 10);
    if (length == 0 || digits[length] != '\0' || value > max)
        return nf_line_fail(line, "%s '%.40s' is not a number from 0 to %u", what, text, max);
    *number = (uint32_t)value;
    return 0;
}

int nf_parse_address(const struct nf_line *line, const char *text, struct nf_prefix *host)
{
    uint8_t bytes[16] = {0};
    bool is_ipv6 = strchr(text, ':') != NULL;
    if (inet_pton(is_ipv6 ? AF_INET6 : AF_INET, text, bytes) != 1)
        return nf_line_fail(line, "'%.60s' is not an IPv4 or IPv6 address", text);
    *host = (struct nf_prefix){nf_address_load(bytes), is_ipv6 ? 128 : 32, is_ipv6};
    return 0;
}

int nf_parse_prefix(const struct nf_line *line, const char *text, struct nf_prefix *prefix)
{
    char address[MAX_LINE_BYTES + 1];
    const char *slash = strchrnul(text, '/');
    snprintf(address, sizeof(address), "%.*s", (int)(slash - text), text);
    if (nf_parse_address(line, address, prefix) < 0)
        return -1;
    uint32_t length = prefix->length;
    if (*slash == '/' && nf_parse_number(line, slash + 1, "prefix length", length, &length) < 0)
        return -1;
    prefix->length = (uint8_t)length;
    /* The other tools ignore such bits. */
    if (line->is_dialect)
        prefix->address &= nf_prefix_mask(length);
    if ((prefix->address & ~nf_prefix_mask(length)) != 0)
        return nf_line_fail(line, "'%.60s' has bits set after its first %u", text, length);
    return 0;
}

int nf_parse_protocol(const struct nf_line *line, const char *text, uint8_t *protocol)
{
    static const struct {
        const char *name;
        uint8_t number;
    } known[] = {
        {"tcp", IPPROTO_TCP},   {"udp", IPPROTO_UDP},       {"sctp", IPPROTO_SCTP},
        {"icmp", IPPROTO_ICMP}, {"icmpv6", IPPROTO_ICMPV6}, {"esp", IPPROTO_ESP},
    };
    for (size_t i = 0; i < sizeof(known) / sizeof(known[0]); i++) {
        if (strcasecmp(text, known[i].name) == 0) {
            *protocol = known[i].number;
            return 0;
        }
    }
    if (*text < '0' || *text > '9')
        return nf_line_fail(
            line, "protocol '%.40s' is not tcp, udp, sctp, icmp, icmpv6, esp or a number", text);
    uint32_t number = 0;
    int status = nf_parse_number(line, text, "protocol", UINT8_MAX, &number);
    *protocol = (uint8_t)number;
    return status;
}

int nf_parse_egress_port(const struct nf_line *line, const char *text, unsigned port_count,
                         uint16_t *port)
{
    uint32_t number = 0;
    int status = nf_parse_number(line, text, "egress port", port_count - 1, &number);
    *port = (uint16_t)number;
    return status;
}
