/* Why a packet was dropped. The XDP router counts by the same list, so this includes nothing. */
#ifndef POLLBENCH_NF_DROPS_H
#define POLLBENCH_NF_DROPS_H

enum nf_verdict {
    NF_PASS,
    NF_DROP_TRUNCATED,
    NF_DROP_NOT_IP,
    NF_DROP_BAD_HEADER,
    NF_DROP_BAD_CHECKSUM,
    NF_DROP_TTL_EXPIRED,
    NF_DROP_NO_ROUTE,
    NF_DROP_NO_FLOW,
    NF_DROP_FIREWALL,
    NF_DROP_SEGMENTED,
    NF_DROP_NO_ROOM,
    NF_DROP_UNDECODABLE,
    NF_DROP_CRYPTO_FAILED,
    NF_DROP_NO_SA,
    NF_DROP_BAD_ESP,
    NF_DROP_FORGED,
    NF_DROP_REPLAYED,
    NF_VERDICTS
};

/* Sets of reasons, by which a function says which ones to report. */
#define NF_REASON(name) (1U << NF_DROP_##name)
#define NF_PARSE_REASONS (NF_REASON(TRUNCATED) | NF_REASON(NOT_IP) | NF_REASON(BAD_HEADER))
#define NF_ROUTER_REASONS (NF_PARSE_REASONS | NF_REASON(BAD_CHECKSUM) | NF_REASON(TTL_EXPIRED))
#define NF_PAYLOAD_REASONS (NF_PARSE_REASONS | NF_REASON(SEGMENTED))

static inline const char *nf_drop_counter_name(unsigned verdict)
{
    static const char *const names[NF_VERDICTS] = {
        [NF_DROP_TRUNCATED] = "drops_truncated",
        [NF_DROP_NOT_IP] = "drops_not_ip",
        [NF_DROP_BAD_HEADER] = "drops_bad_header",
        [NF_DROP_BAD_CHECKSUM] = "drops_bad_checksum",
        [NF_DROP_TTL_EXPIRED] = "drops_ttl_expired",
        [NF_DROP_NO_ROUTE] = "drops_no_route",
        [NF_DROP_NO_FLOW] = "drops_no_flow",
        [NF_DROP_FIREWALL] = "drops_firewall",
        [NF_DROP_SEGMENTED] = "drops_segmented",
        [NF_DROP_NO_ROOM] = "drops_no_room",
        [NF_DROP_UNDECODABLE] = "drops_undecodable",
        [NF_DROP_CRYPTO_FAILED] = "drops_crypto_failed",
        [NF_DROP_NO_SA] = "drops_no_sa",
        [NF_DROP_BAD_ESP] = "drops_bad_esp",
        [NF_DROP_FORGED] = "drops_forged",
        [NF_DROP_REPLAYED] = "drops_replayed",
    };
    return names[verdict];
}

#endif
