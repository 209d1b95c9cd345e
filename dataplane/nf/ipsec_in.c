/* ipsec-in: takes packets out of ESP tunnels, and drops all else. */
#include <rte_esp.h>

#include "nf/esp.h"

static const char declaration[] =
    PB_DECLARATION({
    "function": "ipsec-in",
    "help": "leaves an ESP tunnel",
    "traits": ["leaves_tunnel"],
    "uses": ["tunnels", "crypto"]
});

#define GCM_IV_BYTES 8
#define GCM_ALIGN_BYTES 4
#define SCRATCH_BYTES 16 /* which the library takes from the tailroom */

struct inbound {
    struct nf_crypto *crypto;
    size_t count;
    uint32_t spis[NF_MAX_TUNNELS];
    const struct nf_esp_sa *associations[NF_MAX_TUNNELS];
};

static void *create(const struct nf_setup *setup)
{
    const struct nf_tunnels *tunnels = nf_tunnels_load(setup);
    struct inbound *inbound = tunnels == NULL ? NULL : nf_allocate(setup, sizeof(*inbound));
    if (inbound == NULL)
        return NULL;
    inbound->crypto = nf_crypto_open(setup);
    if (inbound->crypto == NULL)
        return NULL;
    inbound->count = tunnels->count;
    for (size_t i = 0; i < tunnels->count; i++) {
        inbound->spis[i] = tunnels->list[i].spi;
        inbound->associations[i] = nf_esp_sa_create(setup, inbound->crypto, &tunnels->list[i],
                                                    RTE_SECURITY_IPSEC_SA_DIR_INGRESS);
        if (inbound->associations[i] == NULL)
            return NULL;
    }
    return inbound;
}

static bool is_fragment(const uint8_t *frame)
{
    return !nf_is_ipv6(frame) && (nf_load_be16(frame + NF_IPV4_FRAGMENT) &
                                  (RTE_IPV4_HDR_OFFSET_MASK | RTE_IPV4_HDR_MF_FLAG)) != 0;
}

/* Whether what follows the ESP header is an IV, whole blocks of ciphertext and an ICV. */
static bool has_valid_length(const struct nf_esp_suite *suite, unsigned bytes)
{
    const bool is_gcm = nf_suite_is_gcm(suite);
    const unsigned overhead = (is_gcm ? GCM_IV_BYTES : NF_AES_BLOCK_BYTES) + suite->icv_bytes;
    return bytes > overhead &&
           (bytes - overhead) % (is_gcm ? GCM_ALIGN_BYTES : NF_AES_BLOCK_BYTES) == 0;
}

static enum nf_verdict admit(void *state, struct rte_mbuf *packet, const struct nf_esp_sa **sa)
{
    const struct inbound *inbound = state;
    const uint8_t *frame = nf_frame(packet);
    const bool is_ipv6 = nf_is_ipv6(frame);
    if (!is_ipv6 && !nf_ipv4_checksum_holds(frame, nf_ipv4_header_bytes(frame)))
        return NF_DROP_BAD_CHECKSUM;
    if (frame[is_ipv6 ? NF_IPV6_NEXT_HEADER : NF_IPV4_PROTOCOL] != IPPROTO_ESP)
        return NF_DROP_NO_SA;
    const unsigned header = is_ipv6 ? NF_IPV6_END : NF_IP + nf_ipv4_header_bytes(frame);
    const unsigned body = header + sizeof(struct rte_esp_hdr);
    if (is_fragment(frame) || body > packet->data_len)
        return NF_DROP_BAD_ESP;
    const uint32_t spi = rte_be_to_cpu_32(nf_load32(frame + header));
    size_t at = 0;
    while (at < inbound->count && inbound->spis[at] != spi)
        at++;
    if (at == inbound->count || inbound->associations[at]->tunnel->source.is_ipv6 != is_ipv6)
        return NF_DROP_NO_SA;
    *sa = inbound->associations[at];
    if (!has_valid_length((*sa)->tunnel->suite, packet->data_len - body))
        return NF_DROP_BAD_ESP;
    packet->l3_len = header - NF_IP;
    return rte_pktmbuf_tailroom(packet) < SCRATCH_BYTES ? NF_DROP_NO_ROOM : NF_PASS;
}

/* The library gives one result for several faults. It strips a packet only if that is authentic
 * and well formed, and only then finds out that it repeats one of the same burst. */
static enum nf_verdict finish(const struct nf_esp_sa *sa, struct rte_mbuf *packet)
{
    if (packet->ol_flags & RTE_MBUF_F_RX_SEC_OFFLOAD_FAILED)
        return NF_DROP_FORGED;
    const uint8_t *outer = nf_frame(packet);
    if (rte_ipsec_pkt_process(&sa->session, &packet, 1) == 0)
        return nf_frame(packet) == outer ? NF_DROP_BAD_ESP : NF_DROP_REPLAYED;
    memcpy(rte_pktmbuf_prepend(packet, NF_IP), outer, NF_IP);
    return nf_check_ip(packet);
}

static uint16_t decapsulate(void *state, const struct nf_esp_sa *sa, struct rte_mbuf **packets,
                            uint16_t count, struct nf_drops *drops)
{
    const struct inbound *inbound = state;
    /* After admit(), only the replay window makes it refuse a packet, which it moves to the end. */
    const uint16_t fresh =
        rte_ipsec_pkt_crypto_prepare(&sa->session, packets, inbound->crypto->ops, count);
    nf_esp_run_crypto(inbound->crypto, fresh);
    uint16_t kept = 0;
    for (unsigned i = 0; i < count; i++)
        if (nf_survives(drops, packets[i], i < fresh ? finish(sa, packets[i]) : NF_DROP_REPLAYED))
            packets[kept++] = packets[i];
    return kept;
}

static uint16_t process(void *state, struct rte_mbuf **packets, uint16_t count,
                        struct nf_drops *drops)
{
    static const struct nf_esp_direction direction = {admit, decapsulate};
    return nf_esp_process(&direction, state, packets, count, drops);
}

const struct nf_ops nf_ipsec_in = {
    .declaration = declaration,
    .drop_reasons = NF_ESP_REASONS | NF_REASON(BAD_CHECKSUM) | NF_REASON(NO_ROOM) |
                    NF_REASON(BAD_ESP) | NF_REASON(FORGED) | NF_REASON(REPLAYED),
    .create = create,
    .process = process,
};
