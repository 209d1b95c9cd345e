/* The table of functions, and chains of them. */
#include <limits.h>
#include <string.h>

#include "nf/dedup_store.h"
#include "nf/exact_match.h"
#include "nf/flow_export.h"
#include "nf/routes.h"
#include "nf/rules.h"
#include "nf/set.h"

#ifdef RTE_LIB_CRYPTODEV
#include "nf/keys.h"
#endif

#define MAX_STAGES 8

extern const struct nf_ops nf_l2, nf_l3, nf_l3_em, nf_l4, nf_monitor, nf_firewall, nf_acl, nf_dedup,
    nf_dedup_decode, nf_ipsec, nf_ipsec_in, nf_synthetic, nf_aes, nf_crc;

/* clang-format off */
static const struct nf_ops *const functions[] = {
    &nf_l2, &nf_l3, &nf_l3_em, &nf_l4, &nf_monitor, &nf_firewall,
#ifdef RTE_LIB_ACL
    &nf_acl,
#endif
    &nf_dedup, &nf_dedup_decode,
#ifdef RTE_LIB_IPSEC
    &nf_ipsec, &nf_ipsec_in,
#endif
    &nf_synthetic,
#ifdef RTE_LIB_CRYPTODEV
    &nf_aes,
#endif
    &nf_crc,
};
/* The options that several functions take. */
static const char *const groups[] = {
    nf_routes_declaration, nf_flows_declaration, nf_rules_declaration, nf_dedup_declaration,
#ifdef RTE_LIB_CRYPTODEV
    nf_tunnels_declaration, nf_crypto_declaration,
#endif
    nf_export_declaration,
};
/* clang-format on */

/* Those that are not among the functions above were left out of this build. */
static const struct {
    const char *function;
    const char *library;
} optional[] = {{"acl", "acl"}, {"ipsec", "ipsec"}, {"ipsec-in", "ipsec"}, {"aes", "cryptodev"}};

struct nf_chain {
    unsigned length;
    struct {
        uint16_t (*process)(void *, struct rte_mbuf **, uint16_t, struct nf_drops *);
        void *state;
    } stages[MAX_STAGES + 1];
    struct nf_drops drops;
};

/* One function of a spec, and the text ":key=value..." after its name. */
struct step {
    const struct nf_ops *function;
    const char *settings;
};

struct plan {
    unsigned length;
    struct step steps[MAX_STAGES + 1];
};

static const struct nf_ops *load_function(const char *name, size_t length, struct pb_error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%.*s", (int)length, name);
    const struct nf_ops *function = pb_load_part(path, "nf", error);
    if (function == NULL || (function->declaration && function->create && function->process))
        return function;
    pb_fail_input(error, "set all three", "the function lacks .declaration, .create or .process");
    return NULL;
}

static bool is_named(const char *known, const char *name, size_t length)
{
    return strlen(known) == length && memcmp(known, name, length) == 0;
}

static const struct nf_ops *find_function(const char *name, size_t length, struct pb_error *error)
{
    if (memchr(name, '/', length) != NULL)
        return load_function(name, length, error);
    char fix[sizeof(error->fix)] = "join any of these with +:";
    for (unsigned kind = 0; kind < RTE_DIM(functions); kind++) {
        char known[PB_PART_NAME_BYTES];
        pb_declared_name(functions[kind]->declaration, known);
        if (is_named(known, name, length))
            return functions[kind];
        snprintf(fix + strlen(fix), sizeof(fix) - strlen(fix), " %s", known);
    }
    for (unsigned i = 0; i < RTE_DIM(optional); i++) {
        if (is_named(optional[i].function, name, length)) {
            pb_fail_lab(error, "build against a DPDK that has it",
                        "%s needs DPDK's %s library, which this build's DPDK lacks",
                        optional[i].function, optional[i].library);
            return NULL;
        }
    }
    pb_fail_input(error, fix, "there is no network function '%.*s'", (int)length, name);
    return NULL;
}

static int parse_spec(const char *spec, bool keeps_port, struct plan *plan, struct pb_error *error)
{
    bool picks_port = false;
    const char *name = spec;
    do {
        size_t length = strcspn(name, "+:");
        const struct nf_ops *function = find_function(name, length, error);
        if (function == NULL)
            return -1;
        if (plan->length == MAX_STAGES)
            return pb_fail_input(error, "shorten the chain", "'%s' has more than %d functions",
                                 spec, MAX_STAGES);
        plan->steps[plan->length++] = (struct step){function, name + length};
        picks_port |= function->picks_port;
        name += strcspn(name, "+");
    } while (*name++ == '+');
    if (picks_port && keeps_port)
        return pb_fail_input(error, "move l2, l3, l3-em or l4 to the first stage",
                             "'%s' picks a port, which a pipeline's second stage cannot", spec);
    if (!picks_port && !keeps_port)
        plan->steps[plan->length++] = (struct step){&nf_l2, ""};
    return 0;
}

static struct pb_options *parse_settings(const char *text, struct pb_error *error)
{
    struct pb_options *settings = pb_options_from_string("", error);
    while (settings != NULL && *text++ == ':') {
        const int length = (int)strcspn(text, "+:");
        const int key_length = (int)strcspn(text, "+:=");
        const int value_start = RTE_MIN(key_length + 1, length);
        pb_option_set(settings, PB_NAME("%.*s", key_length, text),
                      PB_NAME("%.*s", length - value_start, text + value_start));
        text += length;
    }
    return settings;
}

static void *create_instance(struct nf_setup *setup, const struct step *step)
{
    const struct nf_ops *function = step->function;
    char name[PB_PART_NAME_BYTES];
    pb_declared_name(function->declaration, name);
    setup->instance = (unsigned)json_integer_value(json_object_get(setup->set->instances, name));
    json_object_set_new(setup->set->instances, name, json_integer(setup->instance + 1));
    setup->settings = parse_settings(step->settings, setup->error);
    if (setup->settings == NULL)
        return NULL;
    void *state = function->create(setup);
    if (state == NULL)
        pb_fail_input(setup->error, "return its state, or set setup->error", "%s gave no state",
                      name);
    struct pb_error refusal = {0};
    if (pb_options_finish(setup->settings, &refusal) < 0)
        pb_error_set(setup->error, PB_ERROR_INPUT,
                     "give those that it declares, as in synthetic:reads=50:ops=10",
                     "in the settings of %s: %s", name, refusal.cause);
    pb_options_free(setup->settings);
    const bool refused = refusal.kind != PB_ERROR_NONE;
    return pb_options_check(setup->options, setup->error) < 0 || refused ? NULL : state;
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
    struct nf_setup setup = {.set = set,
                             .options = set->options,
                             .ports = &set->ports,
                             .rx_port = rx_port,
                             .socket = socket,
                             .facts = set->facts,
                             .error = error};
    struct plan plan = {0};
    if (parse_spec(spec, rx_port == NF_KEEP_PORT, &plan, error) < 0)
        return NULL;
    struct nf_chain *chain = nf_allocate(&setup, sizeof(*chain));
    if (chain == NULL)
        return NULL;
    unsigned reasons = 0;
    chain->length = plan.length;
    for (unsigned i = 0; i < plan.length; i++) {
        const struct step *step = &plan.steps[i];
        void *state = create_instance(&setup, step);
        if (state == NULL)
            return NULL;
        chain->stages[i].process = step->function->process;
        chain->stages[i].state = state;
        reasons |= step->function->drop_reasons;
    }
    return report_drops(&setup, &chain->drops, reasons) < 0 ? NULL : chain;
}

uint16_t nf_chain_process(struct nf_chain *chain, struct rte_mbuf **packets, uint16_t count)
{
    for (unsigned i = 0; i < chain->length && count > 0; i++)
        count = chain->stages[i].process(chain->stages[i].state, packets, count, &chain->drops);
    return count;
}

void nf_print_declarations(FILE *out, pb_declaration_printer *print)
{
    for (unsigned i = 0; i < RTE_DIM(functions); i++)
        print(out, functions[i]->declaration);
    for (unsigned i = 0; i < RTE_DIM(groups); i++)
        print(out, groups[i]);
}
