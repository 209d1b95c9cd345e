/* The keys and end points of ESP tunnels, from a file or generated. */
#ifndef POLLBENCH_NF_KEYS_H
#define POLLBENCH_NF_KEYS_H

#include "nf/address.h"
#include "nf/crypto.h"

extern const char nf_tunnels_declaration[];

#define NF_MAX_TUNNELS NF_CRYPTO_MAX_SESSIONS
#define NF_AES_KEY_BYTES 16
#define NF_GCM_SALT_BYTES 4

struct nf_esp_suite {
    const char *name;
    enum rte_crypto_auth_algorithm hmac; /* none for GCM */
    uint16_t hmac_key_bytes;
    uint16_t icv_bytes;
};

/* It carries packets of its end points' IP version. */
struct nf_tunnel {
    uint32_t spi;
    const struct nf_esp_suite *suite;
    struct nf_prefix source;
    struct nf_prefix destination;
    uint8_t key[NF_AES_KEY_BYTES + NF_GCM_SALT_BYTES];
    uint8_t hmac_key[32];
};

struct nf_tunnels {
    size_t count;
    struct nf_tunnel list[NF_MAX_TUNNELS];
};

/* Reads --ipsec-keys-file or --ipsec-cipher, once per process. */
const struct nf_tunnels *nf_tunnels_load(const struct nf_setup *setup);

static inline bool nf_suite_is_gcm(const struct nf_esp_suite *suite)
{
    return suite->hmac_key_bytes == 0;
}

#endif
