/* Fuzzes the packet paths. An input is a byte that picks a chain, then one burst: for each packet
 * a byte of tailroom, two of length (big-endian) and the frame. */
#include "nf/fuzz/harness.h"
#include "nf/packet.h"

#define MAX_PACKETS 40
/* Fast paths may read the headers of a frame that is too short to have them. */
#define MIN_ROOM_BYTES 64U

static const struct {
    const char *spec;
    bool restores_packets;
} CHAINS[] = {
    {"l2", true},
    {"l3", false},
    {"l3-em", false},
    {"l4+monitor", true},
    {"monitor+firewall+acl+synthetic", true},
    {"dedup+dedup-decode", true},
    {"dedup-decode", false},
    {"ipsec+ipsec-in", true},
    {"ipsec-in", false},
    {"crc+aes", false},
};

static struct nf_set *set;
static struct nf_chain *chains[RTE_DIM(CHAINS)];
static struct rte_mempool *pool;

struct burst {
    uint16_t count;
    struct rte_mbuf *packets[MAX_PACKETS];
    const uint8_t *originals[MAX_PACKETS];
    void *buffers[MAX_PACKETS];
};

int LLVMFuzzerInitialize(int *argc __rte_unused, char ***argv __rte_unused)
{
    start_dpdk();
    static struct pb_error error;
    struct pb_options *options = pb_options_from_string(
        "--routes=5000 --rules=8 --monitor-capacity=16 --monitor-idle-ns=1000000 "
        "--monitor-export=/dev/null --dedup-store-bytes=65536 --dedup-fingerprints=64 "
        "--synthetic-array-bytes=4096 --ipsec-stamp=1",
        &error);
    set = nf_set_create(options, &PORTS, &error);
    for (size_t i = 0; i < RTE_DIM(CHAINS); i++)
        REQUIRE((chains[i] = nf_chain_create(set, CHAINS[i].spec, 0, 0, &error)) != NULL);
    pool = rte_pktmbuf_pool_create("fuzz", MAX_PACKETS, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, 0);
    REQUIRE(pool != NULL);
    return 0;
}

/* Its data is in a buffer from malloc(), whose ends AddressSanitizer guards. */
static void add_packet(struct burst *burst, const uint8_t *frame, unsigned bytes, unsigned tailroom)
{
    struct rte_mbuf *packet = rte_pktmbuf_alloc(pool);
    packet->buf_len = (uint16_t)(RTE_PKTMBUF_HEADROOM + RTE_MAX(bytes + tailroom, MIN_ROOM_BYTES));
    packet->buf_addr = calloc(1, packet->buf_len);
    packet->data_off = RTE_PKTMBUF_HEADROOM;
    packet->hash.usr = burst->count;
    memcpy(rte_pktmbuf_append(packet, (uint16_t)bytes), frame, bytes);
    burst->originals[burst->count] = frame;
    burst->buffers[burst->count] = packet->buf_addr;
    burst->packets[burst->count++] = packet;
}

static json_int_t drops_since_mark(void)
{
    json_t *report = pb_report_create();
    nf_set_report(set, report);
    json_int_t drops =
        json_integer_value(json_object_get(json_object_get(report, "values"), "nf_drops"));
    json_decref(report);
    return drops;
}

static void require_restored(const struct rte_mbuf *packet, const uint8_t *original)
{
    const uint8_t *frame = nf_frame(packet);
    for (unsigned at = NF_ETHER_TYPE; at < packet->data_len; at++) {
        /* dedup may turn an IPv4 checksum of 0xffff into its equivalent, 0. */
        const bool is_checksum = (at & ~1U) == NF_IPV4_CHECKSUM && !nf_is_ipv6(frame);
        REQUIRE(frame[at] == original[at] ||
                (is_checksum && nf_load16(original + NF_IPV4_CHECKSUM) == 0xffff));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const size_t chain = data[0] % RTE_DIM(CHAINS);
    struct burst burst = {0};
    for (size_t at = 1; at + 3 <= size && burst.count < MAX_PACKETS;) {
        const unsigned bytes = RTE_MIN((size_t)nf_load_be16(data + at + 1) % 16384, size - at - 3);
        add_packet(&burst, data + at + 3, bytes, data[at]);
        at += 3 + bytes;
    }
    const bool counts_drops = size % 8 == 0; /* a report is slow */
    nf_set_mark(set);
    const uint16_t kept = nf_chain_process(chains[chain], burst.packets, burst.count);
    REQUIRE(!counts_drops || drops_since_mark() == burst.count - kept);
    REQUIRE(rte_mempool_in_use_count(pool) == kept);
    for (unsigned i = 0; i < kept; i++) {
        const struct rte_mbuf *packet = burst.packets[i];
        REQUIRE(i == 0 || packet->hash.usr > burst.packets[i - 1]->hash.usr);
        REQUIRE(packet->port < PORTS.count && packet->pkt_len == packet->data_len);
        REQUIRE(packet->data_off + packet->data_len <= packet->buf_len);
        if (CHAINS[chain].restores_packets)
            require_restored(packet, burst.originals[packet->hash.usr]);
    }
    rte_pktmbuf_free_bulk(burst.packets, kept);
    for (unsigned i = 0; i < burst.count; i++)
        free(burst.buffers[i]);
    return 0;
}
