#include "nf/rules.h"

#include <stdlib.h>
#include <strings.h>

#include "common/random.h"
#include "nf/flow.h"
#include "nf/table_file.h"

const char nf_rules_declaration[] = PB_DECLARATION({
    "group": "rules",
    "help": "For filtering by rules",
    "options": {
        "rules_file": {"unit": "file", "help": "firewall rules to load"},
        "rules": {
            "unit": "count", "range": [1, 100e3], "default": 1000, "when": {"rules_file": [null]},
            "help": "rules to generate"
        }
    }
});

static bool is_any(const char *text)
{
    return strcasecmp(text, "any") == 0;
}

static int parse_network(const struct nf_line *line, const char *text, struct nf_rule *rule,
                         unsigned end)
{
    struct nf_prefix prefix;
    if (is_any(text))
        return 0;
    if (nf_parse_prefix(line, text, &prefix) < 0)
        return -1;
    if (!rule->applies_to[prefix.is_ipv6])
        return nf_line_fail(line, "one address is IPv4 and the other IPv6");
    rule->applies_to[!prefix.is_ipv6] = false;
    rule->networks[end].address = prefix.address;
    rule->networks[end].mask = nf_prefix_mask(prefix.length);
    return 0;
}

static int set_ports(const struct nf_line *line, struct nf_rule *rule, unsigned end, uint32_t first,
                     uint32_t last)
{
    if (first > last)
        return nf_line_fail(line, "the range of ports %u-%u runs backwards", first, last);
    rule->ports[end].first = (uint16_t)first;
    rule->ports[end].last = (uint16_t)last;
    return 0;
}

static int parse_ports(const struct nf_line *line, const char *text, struct nf_rule *rule,
                       unsigned end)
{
    uint32_t first = 0;
    uint32_t last = UINT16_MAX;
    if (!is_any(text)) {
        if (rule->protocol_mask == 0 || !nf_protocol_has_ports(rule->protocol))
            return nf_line_fail(line, "only tcp, udp and sctp have ports; write any");
        const char *dash = strchrnul(text, '-');
        if (nf_parse_number(line, PB_NAME("%.*s", (int)(dash - text), text), "port", UINT16_MAX,
                            &first) < 0 ||
            nf_parse_number(line, *dash == '-' ? dash + 1 : text, "port", UINT16_MAX, &last) < 0)
            return -1;
    }
    return set_ports(line, rule, end, first, last);
}

static int parse_rule(const struct nf_line *line, void *entry, void *context __rte_unused)
{
    const char *const *field = line->fields;
    struct nf_rule *rule = entry;
    *rule = (struct nf_rule){.denies = strcasecmp(field[0], "deny") == 0,
                             .protocol_mask = is_any(field[1]) ? 0 : UINT8_MAX,
                             .applies_to = {true, true}};
    if (!rule->denies && strcasecmp(field[0], "allow") != 0)
        return nf_line_fail(line, "the action '%.40s' is neither allow nor deny", field[0]);
    if (rule->protocol_mask != 0 && nf_parse_protocol(line, field[1], &rule->protocol) < 0)
        return -1;
    for (unsigned end = NF_SOURCE; end < NF_ENDS; end++)
        if (parse_network(line, field[2 + 2 * end], rule, end) < 0 ||
            parse_ports(line, field[3 + 2 * end], rule, end) < 0)
            return -1;
    return 0;
}

static bool is_classbench(const struct nf_line *line)
{
    return strchr("@R", line->fields[0][0]) != NULL && strchr(line->fields[0], '/') != NULL;
}

/* @SOURCE DESTINATION FIRST : LAST FIRST : LAST PROTOCOL/MASK denies, as in l3fwd-acl, and R in
 * place of @, with a port at the end, allows. ClassBench's own lines end in FLAGS/MASK and have no
 * action. They allow, since their last rule often matches everything. */
static int parse_classbench(const struct nf_line *line, void *entry, void *context __rte_unused)
{
    uint32_t numbers[8];
    unsigned count = 0;
    for (unsigned i = 2; i < line->field_count; i++) {
        char *field = strdupa(line->fields[i]);
        for (char *part = NULL; (part = strsep(&field, ":/")) != NULL;) {
            if (*part == '\0')
                continue;
            if (count == RTE_DIM(numbers))
                return nf_line_fail(line, "more fields than ClassBench has");
            const bool is_protocol = count == 4 || count == 5;
            if (nf_parse_number(line, part, is_protocol ? "protocol" : "port",
                                is_protocol ? UINT8_MAX : UINT16_MAX, &numbers[count++]) < 0)
                return -1;
        }
    }
    const bool is_route = line->fields[0][0] == 'R';
    if (count < 6 || (count == 7) != is_route)
        return nf_line_fail(line, "not a rule as ClassBench or l3fwd-acl write them");
    struct nf_rule *rule = entry;
    *rule = (struct nf_rule){.protocol = (uint8_t)numbers[4],
                             .protocol_mask = (uint8_t)numbers[5],
                             .applies_to = {true, true},
                             .denies = count == 6};
    for (size_t end = NF_SOURCE; end < NF_ENDS; end++)
        if (parse_network(line, line->fields[end] + (end == NF_SOURCE), rule, end) < 0 ||
            set_ports(line, rule, end, numbers[2 * end], numbers[2 * end + 1]) < 0)
            return -1;
    return 0;
}

/* Each denies one source network in 10.0.0.0/8 or 2001:db8::/32, where no test traffic starts, so
 * that every test packet is checked against them all. */
static struct nf_rule generate_rule(size_t index)
{
    const bool is_ipv6 = index % 4 == 3;
    const uint32_t network = (uint32_t)pb_random_at(0, index) & 0xffff;
    const nf_address source = is_ipv6 ? nf_address_from_ipv4(0x20010db8) | (nf_address)network << 80
                                      : nf_address_from_ipv4(0x0a000000 | network << 8);
    return (struct nf_rule){
        .networks[NF_SOURCE] = {source, nf_prefix_mask(is_ipv6 ? 48 : 24)},
        .ports = {{0, UINT16_MAX}, {0, UINT16_MAX}},
        .applies_to = {!is_ipv6, is_ipv6},
        .denies = true,
    };
}

void *nf_rules_build(const struct nf_setup *setup)
{
    const struct nf_format format = {
        .entries = "rules",
        .fix = "write each rule as allow|deny PROTOCOL SOURCE PORTS DESTINATION PORTS, such as: "
               "deny tcp 10.0.0.0/8 any any 20-23; or as ClassBench or l3fwd-acl do",
        .min_fields = 6,
        .max_fields = 6,
        .max_entries = pb_declared_limit(nf_rules_declaration, "rules"),
        .entry_bytes = sizeof(struct nf_rule),
        .parse = parse_rule,
        .dialects = (const struct nf_dialect[]){{is_classbench, parse_classbench}, {0}},
    };
    const char *path = pb_get_text(setup->options, nf_rules_declaration, "rules_file");
    struct nf_rule *read = NULL;
    size_t count = 0;
    if (path == NULL)
        count = pb_get_uint(setup->options, nf_rules_declaration, "rules");
    else if ((read = nf_read_table(path, &format, NULL, &count, setup->error)) == NULL)
        return NULL;
    struct nf_rules *rules = nf_allocate(setup, sizeof(*rules) + count * sizeof(*read));
    for (size_t i = 0; rules != NULL && i < count; i++)
        rules->list[rules->count++] = read != NULL ? read[i] : generate_rule(i);
    free(read);
    return rules;
}
