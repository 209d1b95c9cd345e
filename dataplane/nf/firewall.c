/* firewall: rules searched in sequence, as in Dobrescu et al. */
#include "nf/flow.h"
#include "nf/rules.h"

static const char declaration[] =
    PB_DECLARATION({
    "function": "firewall",
    "help": "searches rules in sequence",
    "uses": ["rules"],
    "readings": {"firewall_rules_checked": {"help": "comparisons of a packet with a rule"}}
});

struct firewall {
    const struct nf_rules *rules;
    uint64_t rules_checked;
};

static void *create(const struct nf_setup *setup)
{
    struct firewall *firewall = nf_allocate(setup, sizeof(*firewall));
    if (firewall == NULL ||
        nf_report_growth(setup, "firewall_rules_checked", &firewall->rules_checked) < 0)
        return NULL;
    firewall->rules = nf_per_node(setup, nf_rules_build);
    return firewall->rules == NULL ? NULL : firewall;
}

static inline bool matches(const struct nf_rule *rule, const struct nf_flow *flow,
                           const nf_address addresses[NF_ENDS])
{
    for (unsigned end = NF_SOURCE; end < NF_ENDS; end++)
        if (likely((addresses[end] & rule->networks[end].mask) != rule->networks[end].address))
            return false;
    const uint16_t ports[NF_ENDS] = {be16toh(flow->source_port), be16toh(flow->destination_port)};
    for (unsigned end = NF_SOURCE; end < NF_ENDS; end++)
        if (ports[end] < rule->ports[end].first || ports[end] > rule->ports[end].last)
            return false;
    return rule->applies_to[flow->is_ipv6] &&
           ((rule->protocol ^ flow->protocol) & rule->protocol_mask) == 0;
}

static inline enum nf_verdict filter(void *state, struct rte_mbuf *packet)
{
    struct firewall *firewall = state;
    const struct nf_rules *rules = firewall->rules;
    struct nf_flow flow;
    struct nf_layout layout;
    const enum nf_verdict verdict = nf_parse(packet, &flow, &layout);
    if (verdict != NF_PASS)
        return verdict;
    const nf_address addresses[NF_ENDS] = {nf_address_load(flow.source),
                                           nf_address_load(flow.destination)};
    size_t at = 0;
    while (at < rules->count && !matches(&rules->list[at], &flow, addresses))
        at++;
    pb_counter_add(&firewall->rules_checked, RTE_MIN(at + 1, rules->count));
    return at < rules->count && rules->list[at].denies ? NF_DROP_FIREWALL : NF_PASS;
}

static uint16_t process(void *state, struct rte_mbuf **packets, uint16_t count,
                        struct nf_drops *drops)
{
    return nf_for_each(state, packets, count, drops, filter);
}

const struct nf_ops nf_firewall = {
    .declaration = declaration,
    .drop_reasons = NF_PARSE_REASONS | NF_REASON(FIREWALL),
    .create = create,
    .process = process,
};
