/* aes: the cipher of a cable head end's pipeline. AES-128-CBC with a fixed test key and a zero IV
 * encrypts the whole blocks that follow the stamp, in place. */
#include "nf/crypto.h"
#include "nf/flow.h"

static const char declaration[] = PB_DECLARATION({
    "function": "aes",
    "help": "encrypts payloads with AES-128-CBC",
    "defaults": {"frame_check": "port"},
    "uses": ["crypto"],
    "readings": {"aes_bytes": {"help": "bytes encrypted"}}
});

struct cipher {
    struct nf_crypto *crypto;
    void *session;
    uint16_t op_count;
    uint64_t bytes;
};

static void *create(const struct nf_setup *setup)
{
    static const uint8_t key[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    struct rte_crypto_sym_xform transform = {
        .type = RTE_CRYPTO_SYM_XFORM_CIPHER,
        .cipher = {.op = RTE_CRYPTO_CIPHER_OP_ENCRYPT,
                   .algo = RTE_CRYPTO_CIPHER_AES_CBC,
                   .key = {key, sizeof(key)},
                   .iv = {NF_CRYPTO_IV_OFFSET, NF_AES_BLOCK_BYTES}},
    };
    struct cipher *cipher = nf_allocate(setup, sizeof(*cipher));
    if (cipher == NULL || nf_report_growth(setup, "aes_bytes", &cipher->bytes) < 0)
        return NULL;
    cipher->crypto = nf_crypto_open(setup);
    if (cipher->crypto != NULL)
        cipher->session = nf_crypto_session(setup, cipher->crypto, &transform);
    return cipher->session == NULL ? NULL : cipher;
}

static inline enum nf_verdict prepare(void *state, struct rte_mbuf *packet)
{
    struct cipher *cipher = state;
    struct nf_flow flow;
    struct nf_layout layout;
    const enum nf_verdict verdict = nf_parse_payload(packet, &flow, &layout);
    if (verdict != NF_PASS || layout.end - layout.payload < NF_AES_BLOCK_BYTES)
        return verdict;
    struct rte_crypto_op *op = cipher->crypto->ops[cipher->op_count++];
    op->status = RTE_CRYPTO_OP_STATUS_NOT_PROCESSED;
    rte_crypto_op_attach_sym_session(op, cipher->session);
    op->sym->m_src = packet;
    op->sym->cipher.data.offset = layout.payload;
    op->sym->cipher.data.length = RTE_ALIGN_FLOOR(layout.end - layout.payload, NF_AES_BLOCK_BYTES);
    return NF_PASS;
}

static uint16_t process(void *state, struct rte_mbuf **packets, uint16_t count,
                        struct nf_drops *drops)
{
    struct cipher *cipher = state;
    cipher->op_count = 0;
    count = nf_for_each(cipher, packets, count, drops, prepare);
    nf_crypto_run(cipher->crypto, cipher->op_count);
    uint16_t kept = 0;
    for (unsigned i = 0, next_op = 0; i < count; i++) {
        enum nf_verdict verdict = NF_PASS;
        if (next_op < cipher->op_count && cipher->crypto->ops[next_op]->sym->m_src == packets[i]) {
            const struct rte_crypto_op *op = cipher->crypto->ops[next_op++];
            if (op->status == RTE_CRYPTO_OP_STATUS_SUCCESS)
                pb_counter_add(&cipher->bytes, op->sym->cipher.data.length);
            else
                verdict = NF_DROP_CRYPTO_FAILED;
        }
        if (nf_survives(drops, packets[i], verdict))
            packets[kept++] = packets[i];
    }
    return kept;
}

const struct nf_ops nf_aes = {
    .declaration = declaration,
    .drop_reasons = NF_PAYLOAD_REASONS | NF_REASON(CRYPTO_FAILED),
    .create = create,
    .process = process,
};
