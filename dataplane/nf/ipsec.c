/* ipsec: sends every packet into an ESP tunnel of its IP version. */
#include "nf/esp.h"
#include "nf/flow.h"

static const char declaration[] = PB_DECLARATION({
    "function": "ipsec",
    "help": "enters an ESP tunnel",
    "traits": ["enters_tunnel"],
    "uses": ["tunnels", "crypto"],
    "options": {
        "ipsec_stamp": {
            "unit": "flag", "default": false, "internal": true,
            "help": "repeat the generator's stamp after the tunnel's trailer"
        }
    }
});

/* The most that ESP adds: outer IPv6, its header and IV; padding, trailer, ICV and the library's
 * scratch space, which the stamp later takes over. */
#define HEADROOM_BYTES (40 + 8 + 16)
#define TAILROOM_BYTES (15 + 2 + 16 + 16)

struct outbound {
    struct nf_crypto *crypto;
    const struct nf_esp_sa *associations[2]; /* IPv4, IPv6 */
    bool repeats_stamp;
};

/* What is kept of a packet while it is encrypted. */
struct clear_parts {
    uint8_t macs[NF_ETHER_TYPE];
    uint8_t stamp[NF_STAMP_BYTES];
};

/* Queues share no sequence numbers: instance n takes the n-th tunnel of each IP version. */
static int open_tunnels(const struct nf_setup *setup, struct outbound *outbound,
                        const struct nf_tunnels *tunnels)
{
    unsigned seen[2] = {0};
    for (size_t i = 0; i < tunnels->count; i++) {
        const bool is_ipv6 = tunnels->list[i].source.is_ipv6;
        if (seen[is_ipv6]++ != setup->instance)
            continue;
        outbound->associations[is_ipv6] = nf_esp_sa_create(
            setup, outbound->crypto, &tunnels->list[i], RTE_SECURITY_IPSEC_SA_DIR_EGRESS);
        if (outbound->associations[is_ipv6] == NULL)
            return -1;
    }
    for (unsigned version = 0; version < 2; version++)
        if (seen[version] > 0 && outbound->associations[version] == NULL)
            return pb_fail_input(setup->error,
                                 "list a tunnel per Rx queue of every port in the keys file",
                                 "there are more Rx queues than %s tunnels (%u)",
                                 version ? "IPv6" : "IPv4", seen[version]);
    return 0;
}

static void *create(const struct nf_setup *setup)
{
    const struct nf_tunnels *tunnels = nf_tunnels_load(setup);
    struct outbound *outbound = tunnels == NULL ? NULL : nf_allocate(setup, sizeof(*outbound));
    if (outbound == NULL)
        return NULL;
    outbound->repeats_stamp = pb_get_uint(setup->options, declaration, "ipsec_stamp");
    outbound->crypto = nf_crypto_open(setup);
    return outbound->crypto == NULL || open_tunnels(setup, outbound, tunnels) < 0 ? NULL : outbound;
}

static enum nf_verdict admit(void *state, struct rte_mbuf *packet, const struct nf_esp_sa **sa)
{
    const struct outbound *outbound = state;
    *sa = outbound->associations[nf_is_ipv6(nf_frame(packet))];
    if (*sa == NULL)
        return NF_DROP_NO_SA;
    const bool has_room = rte_pktmbuf_headroom(packet) >= HEADROOM_BYTES &&
                          rte_pktmbuf_tailroom(packet) >= TAILROOM_BYTES;
    return has_room ? NF_PASS : NF_DROP_NO_ROOM;
}

static void copy_stamp(const struct rte_mbuf *packet, uint8_t stamp[NF_STAMP_BYTES])
{
    struct nf_flow flow;
    struct nf_layout layout;
    if (nf_parse(packet, &flow, &layout) == NF_PASS &&
        layout.end - layout.payload >= NF_STAMP_BYTES)
        memcpy(stamp, nf_frame(packet) + layout.payload, NF_STAMP_BYTES);
    else
        memset(stamp, 0, NF_STAMP_BYTES);
}

static enum nf_verdict finish(const struct outbound *outbound, const struct nf_esp_sa *sa,
                              struct rte_mbuf *packet, const struct clear_parts *clear)
{
    if (rte_ipsec_pkt_process(&sa->session, &packet, 1) == 0)
        return NF_DROP_CRYPTO_FAILED;
    uint8_t *frame = nf_frame(packet);
    memcpy(frame, clear->macs, sizeof(clear->macs));
    if (!nf_is_ipv6(frame))
        nf_renew_ipv4_checksum(frame);
    if (outbound->repeats_stamp) {
        memcpy(frame + packet->data_len, clear->stamp, NF_STAMP_BYTES);
        packet->pkt_len = packet->data_len += NF_STAMP_BYTES;
    }
    return NF_PASS;
}

static uint16_t encapsulate(void *state, const struct nf_esp_sa *sa, struct rte_mbuf **packets,
                            uint16_t count, struct nf_drops *drops)
{
    const struct outbound *outbound = state;
    struct clear_parts clear[NF_MAX_BURST];
    for (unsigned i = 0; i < count; i++) {
        memcpy(clear[i].macs, nf_frame(packets[i]), sizeof(clear[i].macs));
        if (outbound->repeats_stamp)
            copy_stamp(packets[i], clear[i].stamp);
    }
    /* Only a lack of room makes it refuse a packet, and admit() has ruled that out. */
    const uint16_t prepared =
        rte_ipsec_pkt_crypto_prepare(&sa->session, packets, outbound->crypto->ops, count);
    nf_esp_run_crypto(outbound->crypto, prepared);
    uint16_t kept = 0;
    for (unsigned i = 0; i < count; i++)
        if (nf_survives(drops, packets[i],
                        i < prepared ? finish(outbound, sa, packets[i], &clear[i])
                                     : NF_DROP_NO_ROOM))
            packets[kept++] = packets[i];
    return kept;
}

static uint16_t process(void *state, struct rte_mbuf **packets, uint16_t count,
                        struct nf_drops *drops)
{
    static const struct nf_esp_direction direction = {admit, encapsulate};
    return nf_esp_process(&direction, state, packets, count, drops);
}

const struct nf_ops nf_ipsec = {
    .declaration = declaration,
    .drop_reasons = NF_ESP_REASONS | NF_REASON(NO_ROOM) | NF_REASON(CRYPTO_FAILED),
    .create = create,
    .process = process,
};
