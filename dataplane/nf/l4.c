/* l4: switches by five-tuple and leaves the IP packet as it is, as in Tang et al.'s experiments. */
#include "nf/exact_match.h"

const struct nf_ops nf_l4 = {
    .name = "l4",
    .help = "switch by exact five-tuple; options as for l3-em",
    .picks_port = true,
    .drop_reasons = NF_PARSE_REASONS | NF_REASON(NO_FLOW),
    .create = nf_exact_match_create,
    .process = nf_exact_match_forward,
};
