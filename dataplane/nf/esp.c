#include "nf/esp.h"

#define REPLAY_WINDOW_PACKETS 1024
#define TUNNEL_TTL 64
#define GCM_NONCE_BYTES 12
#define GCM_AAD_BYTES 12 /* the SPI and an extended sequence number */

/* Returns the first of a chain, for which the two are room. */
static struct rte_crypto_sym_xform *fill_transforms(struct rte_crypto_sym_xform transforms[2],
                                                    const struct nf_tunnel *tunnel, bool outbound)
{
    const struct nf_esp_suite *suite = tunnel->suite;
    if (nf_suite_is_gcm(suite)) {
        transforms[0] = (struct rte_crypto_sym_xform){
            .type = RTE_CRYPTO_SYM_XFORM_AEAD,
            .aead = {.op = outbound ? RTE_CRYPTO_AEAD_OP_ENCRYPT : RTE_CRYPTO_AEAD_OP_DECRYPT,
                     .algo = RTE_CRYPTO_AEAD_AES_GCM,
                     .key = {tunnel->key, NF_AES_KEY_BYTES},
                     .iv = {NF_CRYPTO_IV_OFFSET, GCM_NONCE_BYTES},
                     .digest_length = suite->icv_bytes,
                     .aad_length = GCM_AAD_BYTES},
        };
        return transforms;
    }
    transforms[!outbound] = (struct rte_crypto_sym_xform){
        .type = RTE_CRYPTO_SYM_XFORM_CIPHER,
        .cipher = {.op = outbound ? RTE_CRYPTO_CIPHER_OP_ENCRYPT : RTE_CRYPTO_CIPHER_OP_DECRYPT,
                   .algo = RTE_CRYPTO_CIPHER_AES_CBC,
                   .key = {tunnel->key, NF_AES_KEY_BYTES},
                   .iv = {NF_CRYPTO_IV_OFFSET, NF_AES_BLOCK_BYTES}},
    };
    transforms[outbound] = (struct rte_crypto_sym_xform){
        .type = RTE_CRYPTO_SYM_XFORM_AUTH,
        .auth = {.op = outbound ? RTE_CRYPTO_AUTH_OP_GENERATE : RTE_CRYPTO_AUTH_OP_VERIFY,
                 .algo = suite->hmac,
                 .key = {tunnel->hmac_key, suite->hmac_key_bytes},
                 .digest_length = suite->icv_bytes},
    };
    transforms[0].next = &transforms[1];
    return transforms;
}

/* The Ethernet and IP headers of the tunnel's packets. Returns their length. */
static uint8_t fill_outer_headers(uint8_t frame[NF_IPV6_END], const struct nf_tunnel *tunnel)
{
    if (tunnel->source.is_ipv6) {
        nf_store_be16(frame + NF_ETHER_TYPE, RTE_ETHER_TYPE_IPV6);
        frame[NF_IP] = 0x60;
        frame[NF_IPV6_NEXT_HEADER] = IPPROTO_ESP;
        frame[NF_IPV6_HOP_LIMIT] = TUNNEL_TTL;
        nf_address_store(tunnel->source.address, frame + NF_IPV6_SOURCE);
        nf_address_store(tunnel->destination.address, frame + NF_IPV6_DESTINATION);
        return NF_IPV6_END;
    }
    nf_store_be16(frame + NF_ETHER_TYPE, RTE_ETHER_TYPE_IPV4);
    frame[NF_IP] = RTE_IPV4_VHL_DEF;
    frame[NF_IPV4_TTL] = TUNNEL_TTL;
    frame[NF_IPV4_PROTOCOL] = IPPROTO_ESP;
    nf_address_store(tunnel->source.address, frame + NF_IPV4_SOURCE);
    nf_address_store(tunnel->destination.address, frame + NF_IPV4_DESTINATION);
    return NF_IPV4_END;
}

/* Sequence numbers are extended to 64 bits: 32 would run out within a quarter of an hour. */
static struct rte_security_ipsec_xform describe(const struct nf_tunnel *tunnel,
                                                enum rte_security_ipsec_sa_direction direction)
{
    return (struct rte_security_ipsec_xform){
        .spi = tunnel->spi,
        .salt = nf_load32(tunnel->key + NF_AES_KEY_BYTES),
        .options.esn = 1,
        .direction = direction,
        .proto = RTE_SECURITY_IPSEC_SA_PROTO_ESP,
        .mode = RTE_SECURITY_IPSEC_SA_MODE_TUNNEL,
        .tunnel.type = tunnel->source.is_ipv6 ? RTE_SECURITY_IPSEC_TUNNEL_IPV6
                                              : RTE_SECURITY_IPSEC_TUNNEL_IPV4,
        .replay_win_sz = REPLAY_WINDOW_PACKETS,
    };
}

struct nf_esp_sa *nf_esp_sa_create(const struct nf_setup *setup, const struct nf_crypto *crypto,
                                   const struct nf_tunnel *tunnel,
                                   enum rte_security_ipsec_sa_direction direction)
{
    struct rte_crypto_sym_xform transforms[2];
    uint8_t headers[NF_IPV6_END] = {0};
    const struct rte_ipsec_sa_prm parameters = {
        .ipsec_xform = describe(tunnel, direction),
        .crypto_xform =
            fill_transforms(transforms, tunnel, direction == RTE_SECURITY_IPSEC_SA_DIR_EGRESS),
        .tun = {.hdr = headers,
                .hdr_len = fill_outer_headers(headers, tunnel),
                .hdr_l3_off = NF_IP,
                .next_proto = tunnel->source.is_ipv6 ? IPPROTO_IPV6 : IPPROTO_IPIP},
    };
    const uint32_t bytes = (uint32_t)RTE_MAX(rte_ipsec_sa_size(&parameters), 0);
    struct nf_esp_sa *sa = nf_allocate(setup, sizeof(*sa) + bytes);
    if (sa == NULL)
        return NULL;
    sa->tunnel = tunnel;
    sa->session.sa = (struct rte_ipsec_sa *)(sa + 1);
    sa->session.type = RTE_SECURITY_ACTION_TYPE_NONE;
    sa->session.crypto.ses = nf_crypto_session(setup, crypto, parameters.crypto_xform);
    if (sa->session.crypto.ses == NULL)
        return NULL;
    if (rte_ipsec_sa_init(sa->session.sa, &parameters, bytes) < 0 ||
        rte_ipsec_session_prepare(&sa->session) < 0) {
        pb_error_set(setup->error, PB_ERROR_LAB, "choose another cipher",
                     "DPDK's IPsec library refuses a tunnel with %s", tunnel->suite->name);
        return NULL;
    }
    return sa;
}

static enum nf_verdict trim_to_ip(struct rte_mbuf *packet)
{
    if (!rte_pktmbuf_is_contiguous(packet))
        return NF_DROP_SEGMENTED;
    const enum nf_verdict verdict = nf_check_ip(packet);
    if (verdict == NF_PASS) {
        packet->pkt_len = packet->data_len = (uint16_t)nf_ip_end(nf_frame(packet));
        packet->l2_len = NF_IP;
    }
    return verdict;
}

uint16_t nf_esp_process(const struct nf_esp_direction *direction, void *state,
                        struct rte_mbuf **packets, uint16_t count, struct nf_drops *drops)
{
    const struct nf_esp_sa *associations[NF_MAX_BURST];
    unsigned admitted = 0;
    for (unsigned i = 0; i < count; i++) {
        enum nf_verdict verdict = trim_to_ip(packets[i]);
        if (verdict == NF_PASS)
            verdict = direction->admit(state, packets[i], &associations[admitted]);
        if (nf_survives(drops, packets[i], verdict))
            packets[admitted++] = packets[i];
    }
    uint16_t kept = 0;
    for (unsigned first = 0, end = 0; first < admitted; first = end) {
        while (end < admitted && associations[end] == associations[first])
            end++;
        const uint16_t survivors = direction->transform(state, associations[first], packets + first,
                                                        (uint16_t)(end - first), drops);
        for (unsigned i = 0; i < survivors; i++)
            packets[kept++] = packets[first + i];
    }
    return kept;
}

void nf_esp_run_crypto(struct nf_crypto *crypto, uint16_t count)
{
    nf_crypto_run(crypto, count);
    for (unsigned i = 0; i < count; i++)
        if (unlikely(crypto->ops[i]->status != RTE_CRYPTO_OP_STATUS_SUCCESS))
            crypto->ops[i]->sym->m_src->ol_flags |= RTE_MBUF_F_RX_SEC_OFFLOAD_FAILED;
}
