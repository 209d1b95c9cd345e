/* acl: firewall's rules and answers, from DPDK's classifier. */
#include <rte_acl.h>
#include <rte_errno.h>

#include "nf/flow.h"
#include "nf/rules.h"

static const char declaration[] =
    PB_DECLARATION({
    "function": "acl",
    "help": "filters as firewall does, by rte_acl",
    "traits": ["classifies"],
    "uses": ["rules"]
});

/* The protocol, up to four words of each address, and two ports. */
#define MAX_FIELDS 11
#define WORD_BITS 32
/* Overlapping rules multiply the tries' nodes. Beyond this, rte_acl splits them further. */
#define BASE_BYTES ((size_t)64 << 20)
#define RULE_BYTES ((size_t)16 << 10)
#define VERSIONS 2

RTE_ACL_RULE_DEF(acl_rule, MAX_FIELDS);

/* rte_acl answers 0 where no rule matches. */
enum answer {
    ALLOW = 1,
    DENY
};

struct classifiers {
    struct rte_acl_ctx *by_version[VERSIONS]; /* NULL for one that no rule applies to */
};

static size_t address_words(bool is_ipv6)
{
    return is_ipv6 ? 4 : 1;
}

/* Fields that share four bytes of the input share an index. */
static void add_field(struct rte_acl_config *config, uint8_t type, uint8_t bytes, size_t offset)
{
    const uint32_t index = config->num_fields++;
    const bool shares = offset == offsetof(struct nf_flow, destination_port);
    config->defs[index] = (struct rte_acl_field_def){type, bytes, (uint8_t)index,
                                                     (uint8_t)(index - shares), (uint32_t)offset};
}

static struct rte_acl_config layout_of(bool is_ipv6)
{
    _Static_assert(RTE_BYTE_ORDER == RTE_LITTLE_ENDIAN, "the protocol's first byte is its low one");
    const size_t addresses[NF_ENDS] = {offsetof(struct nf_flow, source),
                                       offsetof(struct nf_flow, destination)};
    struct rte_acl_config config = {.num_categories = 1};
    add_field(&config, RTE_ACL_FIELD_TYPE_BITMASK, 1, offsetof(struct nf_flow, protocol));
    for (unsigned end = NF_SOURCE; end < NF_ENDS; end++)
        for (size_t word = 0; word < address_words(is_ipv6); word++)
            add_field(&config, RTE_ACL_FIELD_TYPE_MASK, 4, addresses[end] + 4 * word);
    add_field(&config, RTE_ACL_FIELD_TYPE_RANGE, 2, offsetof(struct nf_flow, source_port));
    add_field(&config, RTE_ACL_FIELD_TYPE_RANGE, 2, offsetof(struct nf_flow, destination_port));
    return config;
}

static uint32_t word_of(nf_address address, size_t index)
{
    return (uint32_t)(address << index * WORD_BITS >> (NF_ADDRESS_BITS - WORD_BITS));
}

static struct acl_rule translate(const struct nf_rule *rule, bool is_ipv6, size_t priority)
{
    struct acl_rule made = {.data = {.category_mask = 1,
                                     .priority = (int32_t)priority,
                                     .userdata = rule->denies ? DENY : ALLOW}};
    struct rte_acl_field *field = made.field;
    *field++ = (struct rte_acl_field){.value.u8 = rule->protocol & rule->protocol_mask,
                                      .mask_range.u8 = rule->protocol_mask};
    for (unsigned end = NF_SOURCE; end < NF_ENDS; end++)
        for (size_t word = 0; word < address_words(is_ipv6); word++)
            *field++ = (struct rte_acl_field){
                .value.u32 = word_of(rule->networks[end].address, word),
                .mask_range.u32 = __builtin_popcount(word_of(rule->networks[end].mask, word))};
    for (unsigned end = NF_SOURCE; end < NF_ENDS; end++)
        *field++ = (struct rte_acl_field){.value.u16 = rule->ports[end].first,
                                          .mask_range.u16 = rule->ports[end].last};
    return made;
}

static void free_classifier(void *classifier)
{
    rte_acl_free(classifier);
}

static int refuse(const struct nf_setup *setup, size_t count, int code)
{
    return pb_fail_lab(setup->error, "reserve more hugepages, use fewer rules, or nf=firewall",
                       "rte_acl cannot hold these %zu rules: %s", count, rte_strerror(code));
}

static int build_version(const struct nf_setup *setup, const struct nf_rules *rules, bool is_ipv6,
                         struct rte_acl_ctx **built)
{
    size_t count = 0;
    for (size_t i = 0; i < rules->count; i++)
        count += rules->list[i].applies_to[is_ipv6];
    if (count == 0)
        return 0;
    struct rte_acl_config config = layout_of(is_ipv6);
    config.max_size = BASE_BYTES + count * RULE_BYTES;
    const int socket = nf_library_socket_for_up_to(setup, 2 * config.max_size);
    if (socket < 0)
        return -1;
    *built = rte_acl_create(&(struct rte_acl_param){
        PB_NAME("%p", (void *)built), socket, RTE_ACL_RULE_SZ(config.num_fields), (uint32_t)count});
    if (*built == NULL)
        return refuse(setup, count, ENOMEM);
    if (nf_defer(setup, free_classifier, *built) < 0)
        return -1;
    int status = 0;
    for (size_t i = 0; i < rules->count && status == 0; i++) {
        const struct acl_rule rule = translate(&rules->list[i], is_ipv6, rules->count - i);
        if (rules->list[i].applies_to[is_ipv6])
            status = rte_acl_add_rules(*built, (const struct rte_acl_rule *)&rule, 1);
    }
    if (status == 0)
        status = rte_acl_build(*built, &config);
    return status == 0 ? 0 : refuse(setup, count, -status);
}

static void *build(const struct nf_setup *setup)
{
    const struct nf_rules *rules = nf_per_node(setup, nf_rules_build);
    struct classifiers *classifiers = rules ? nf_allocate(setup, sizeof(*classifiers)) : NULL;
    for (unsigned is_ipv6 = 0; classifiers != NULL && is_ipv6 < VERSIONS; is_ipv6++)
        if (build_version(setup, rules, is_ipv6, &classifiers->by_version[is_ipv6]) < 0)
            return NULL;
    return classifiers;
}

static void *create(const struct nf_setup *setup)
{
    return nf_per_node(setup, build);
}

static uint16_t process(void *state, struct rte_mbuf **packets, uint16_t count,
                        struct nf_drops *drops)
{
    const struct classifiers *classifiers = state;
    struct nf_flow flows[NF_MAX_BURST];
    count = nf_parse_burst(packets, count, drops, flows);

    uint32_t answers[VERSIONS][NF_MAX_BURST];
    for (unsigned is_ipv6 = 0; is_ipv6 < VERSIONS; is_ipv6++) {
        const uint8_t *inputs[NF_MAX_BURST];
        unsigned asked = 0;
        for (unsigned i = 0; i < count; i++)
            if (flows[i].is_ipv6 == is_ipv6)
                inputs[asked++] = (const uint8_t *)&flows[i];
        memset(answers[is_ipv6], 0, asked * sizeof(answers[0][0]));
        if (asked > 0 && classifiers->by_version[is_ipv6] != NULL)
            rte_acl_classify(classifiers->by_version[is_ipv6], inputs, answers[is_ipv6], asked, 1);
    }
    const uint32_t *ipv4 = answers[0], *ipv6 = answers[1];
    uint16_t kept = 0;
    for (unsigned i = 0; i < count; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): each was asked for above
        const uint32_t answer = flows[i].is_ipv6 ? *ipv6++ : *ipv4++;
        if (nf_survives(drops, packets[i], answer == DENY ? NF_DROP_FIREWALL : NF_PASS))
            packets[kept++] = packets[i];
    }
    return kept;
}

const struct nf_ops nf_acl = {
    .declaration = declaration,
    .drop_reasons = NF_PARSE_REASONS | NF_REASON(FIREWALL),
    .create = create,
    .process = process,
};
