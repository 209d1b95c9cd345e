/* l4: switches by five-tuple and leaves the IP packet as it is, as in Tang et al.'s experiments. */
#include "nf/exact_match.h"

static const char declaration[] =
    PB_DECLARATION({
    "function": "l4",
    "help": "switches by exact five-tuple",
    "uses": ["flows"]
});

const struct nf_ops nf_l4 = {
    .declaration = declaration,
    .picks_port = true,
    .drop_reasons = NF_PARSE_REASONS | NF_REASON(NO_FLOW),
    .create = nf_exact_match_create,
    .process = nf_exact_match_forward,
};
