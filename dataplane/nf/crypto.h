/* A cryptodev queue pair of one function's own, used synchronously. */
#ifndef POLLBENCH_NF_CRYPTO_H
#define POLLBENCH_NF_CRYPTO_H

#include <rte_cryptodev.h>

#include "nf/function.h"

extern const char nf_crypto_declaration[];

#define NF_CRYPTO_MAX_SESSIONS 256
/* Where an operation keeps its initialisation vector. */
#define NF_CRYPTO_IV_OFFSET (sizeof(struct rte_crypto_op) + sizeof(struct rte_crypto_sym_op))
#define NF_AES_BLOCK_BYTES 16

struct nf_crypto {
    uint8_t device;
    uint16_t queue;
    struct rte_mempool *sessions;
    struct rte_crypto_op *ops[NF_MAX_BURST];
};

struct nf_crypto *nf_crypto_open(const struct nf_setup *setup);
void *nf_crypto_session(const struct nf_setup *setup, const struct nf_crypto *crypto,
                        struct rte_crypto_sym_xform *transforms);
/* Carries out the first `count` of crypto->ops, and returns once each has its status. */
void nf_crypto_run(struct nf_crypto *crypto, uint16_t count);

#endif
