/* ESP security associations on rte_ipsec and cryptodev, for either direction. */
#ifndef POLLBENCH_NF_ESP_H
#define POLLBENCH_NF_ESP_H

#include <rte_ipsec.h>

#include "nf/keys.h"
#include "nf/packet.h"

#define NF_ESP_REASONS (NF_PAYLOAD_REASONS | NF_REASON(NO_SA))

struct nf_esp_sa {
    struct rte_ipsec_session session;
    const struct nf_tunnel *tunnel;
};

struct nf_esp_sa *nf_esp_sa_create(const struct nf_setup *setup, const struct nf_crypto *crypto,
                                   const struct nf_tunnel *tunnel,
                                   enum rte_security_ipsec_sa_direction direction);

/* What a direction does. Admitting a packet finds its association; `transform` then gets runs of
 * packets that share one, and is like nf_ops' process. */
struct nf_esp_direction {
    enum nf_verdict (*admit)(void *state, struct rte_mbuf *packet, const struct nf_esp_sa **sa);
    uint16_t (*transform)(void *state, const struct nf_esp_sa *sa, struct rte_mbuf **packets,
                          uint16_t count, struct nf_drops *drops);
};

/* Admits only whole IP packets in one segment, and cuts off their Ethernet padding first. */
uint16_t nf_esp_process(const struct nf_esp_direction *direction, void *state,
                        struct rte_mbuf **packets, uint16_t count, struct nf_drops *drops);

/* Carries out prepared operations, and flags the packets whose operation failed. */
void nf_esp_run_crypto(struct nf_crypto *crypto, uint16_t count);

#endif
