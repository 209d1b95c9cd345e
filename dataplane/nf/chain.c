/* The table of functions, and chains of them. */
#include <string.h>

#include "nf/set.h"

#define MAX_STAGES 8

extern const struct nf_ops nf_l2, nf_l3;

static const struct nf_ops *const functions[] = {
    &nf_l2,
    &nf_l3,
};
_Static_assert(RTE_DIM(functions) <= NF_MAX_KINDS, "raise NF_MAX_KINDS");

struct nf_chain {
    unsigned length;
    struct {
        uint16_t (*process)(void *, struct rte_mbuf **, uint16_t, struct nf_drops *);
        void *state;
    } stages[MAX_STAGES + 1];
    struct nf_drops drops;
};

/* A spec as positions in the table of functions. */
struct plan {
    unsigned length;
    unsigned kinds[MAX_STAGES + 1];
};

static int find_function(const char *name, size_t length, struct pb_error *error)
{
    char fix[sizeof(error->fix)] = "join any of these with +:";
    for (unsigned kind = 0; kind < RTE_DIM(functions); kind++) {
        const char *known = functions[kind]->name;
        if (strlen(known) == length && memcmp(known, name, length) == 0)
            return (int)kind;
        snprintf(fix + strlen(fix), sizeof(fix) - strlen(fix), " %s", known);
    }
    return pb_fail_input(error, fix, "there is no network function '%.*s'", (int)length, name);
}

static int parse_spec(const char *spec, struct plan *plan, struct pb_error *error)
{
    bool picks_port = false;
    const char *name = spec;
    do {
        size_t length = strcspn(name, "+");
        int kind = find_function(name, length, error);
        if (kind < 0)
            return -1;
        if (plan->length == MAX_STAGES)
            return pb_fail_input(error, "shorten the chain", "'%s' has more than %d functions",
                                 spec, MAX_STAGES);
        plan->kinds[plan->length++] = (unsigned)kind;
        picks_port |= functions[kind]->picks_port;
        name += length;
    } while (*name++ == '+');
    if (!picks_port)
        plan->kinds[plan->length++] = (unsigned)find_function("l2", strlen("l2"), error);
    return 0;
}

static int report_drops(const struct nf_setup *setup, const struct nf_drops *drops,
                        unsigned reasons)
{
    for (unsigned reason = NF_PASS + 1; reason < NF_VERDICTS; reason++) {
        const uint64_t *count = &drops->by_reason[reason];
        if (nf_report_growth(setup, "nf_drops", count) < 0)
            return -1;
        if ((reasons >> reason & 1) &&
            nf_report_growth(setup, nf_drop_counter_name(reason), count) < 0)
            return -1;
    }
    return 0;
}

struct nf_chain *nf_chain_create(struct nf_set *set, const char *spec, uint16_t rx_port, int socket,
                                 struct pb_error *error)
{
    struct nf_setup setup = {set, set->options, &set->ports, rx_port, socket, 0, set->facts, error};
    struct plan plan = {0};
    if (parse_spec(spec, &plan, error) < 0)
        return NULL;
    struct nf_chain *chain = nf_allocate(&setup, sizeof(*chain));
    if (chain == NULL)
        return NULL;
    unsigned reasons = 0;
    for (; chain->length < plan.length; chain->length++) {
        unsigned kind = plan.kinds[chain->length];
        setup.instance = set->instances[kind]++;
        void *state = functions[kind]->create(&setup);
        if (pb_options_check(set->options, error) < 0 || state == NULL)
            return NULL;
        chain->stages[chain->length].process = functions[kind]->process;
        chain->stages[chain->length].state = state;
        reasons |= functions[kind]->drop_reasons;
    }
    return report_drops(&setup, &chain->drops, reasons) < 0 ? NULL : chain;
}

uint16_t nf_chain_process(struct nf_chain *chain, struct rte_mbuf **packets, uint16_t count)
{
    for (unsigned i = 0; i < chain->length && count > 0; i++)
        count = chain->stages[i].process(chain->stages[i].state, packets, count, &chain->drops);
    return count;
}

void nf_print_help(FILE *out)
{
    fputs("Network functions, which chain with + (l3+monitor+firewall):\n", out);
    for (unsigned kind = 0; kind < RTE_DIM(functions); kind++)
        fprintf(out, "  %-13s %s\n", functions[kind]->name, functions[kind]->help);
}
