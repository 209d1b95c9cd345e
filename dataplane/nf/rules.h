/* Firewall rules, from a file or generated. The first that matches decides, and a packet that
 * matches none passes. */
#ifndef POLLBENCH_NF_RULES_H
#define POLLBENCH_NF_RULES_H

#include "nf/address.h"
#include "nf/function.h"

extern const char nf_rules_declaration[];

enum {
    NF_SOURCE,
    NF_DESTINATION,
    NF_ENDS
};

struct nf_rule {
    struct {
        nf_address address;
        nf_address mask;
    } networks[NF_ENDS];
    struct {
        uint16_t first;
        uint16_t last;
    } ports[NF_ENDS];
    uint8_t protocol;
    uint8_t protocol_mask;
    bool applies_to[2]; /* IPv4, IPv6 */
    bool denies;
};

struct nf_rules {
    size_t count;
    struct nf_rule list[];
};

/* Reads --rules or --rules-file into a struct nf_rules. For nf_per_node(). */
void *nf_rules_build(const struct nf_setup *setup);

#endif
