/* A DPDK forwarder with known faults, against which measurements are checked.
 *
 *   faulty-dut EAL-ARGUMENTS -- [--FAULT=N]...
 *
 * It runs on the main lcore, and sends each frame out of the next port, or back if there is one.
 * Times count from the first frame that it receives.
 */
#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_udp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../../dataplane/apps/generator/stamp.h"

#define BURST 32
#define QUEUE_FRAMES 4096
#define MOST_MBUFS 16383
#define TTL_OFFSET 22
#define UDP_PAYLOAD_OFFSET 42

static struct {
    double drop_every, duplicate_every, swap_every, shorten_every;
    double reflect_every, corrupt_every, miscount_every; /* port, payload, IPv4's checksum */
    double deaf_for_ms;                                  /* it drops everything for so long */
    double tag_every, untag_every, translate_every;      /* no faults: what switches and NATs do */
    double delay_us;
    double police_pps, police_burst;   /* a token bucket; what exceeds it is dropped */
    double quota_pps;                  /* the same, but proof against stalls: see within_quota */
    double capacity_pps, queue_frames; /* a server of that speed behind a drop-tail queue */
    double hang_after_ms, hang_for_ms, die_after_ms;
} faults = {.police_burst = 1024, .queue_frames = QUEUE_FRAMES, .hang_for_ms = 1e9};

static struct {
    struct rte_mbuf *frame;
    double due_us;
} queue[QUEUE_FRAMES + 2];
static uint64_t queued, dequeued;
static struct rte_mempool *pool;

static double now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static void read_fault(const char *word)
{
    const struct {
        const char *format;
        double *value;
    } options[] = {
        {"--drop-every=%lf", &faults.drop_every},
        {"--duplicate-every=%lf", &faults.duplicate_every},
        {"--swap-every=%lf", &faults.swap_every},
        {"--shorten-every=%lf", &faults.shorten_every},
        {"--reflect-every=%lf", &faults.reflect_every},
        {"--corrupt-every=%lf", &faults.corrupt_every},
        {"--miscount-every=%lf", &faults.miscount_every},
        {"--tag-every=%lf", &faults.tag_every},
        {"--untag-every=%lf", &faults.untag_every},
        {"--translate-every=%lf", &faults.translate_every},
        {"--deaf-for-ms=%lf", &faults.deaf_for_ms},
        {"--delay-us=%lf", &faults.delay_us},
        {"--police-pps=%lf", &faults.police_pps},
        {"--police-burst=%lf", &faults.police_burst},
        {"--quota-pps=%lf", &faults.quota_pps},
        {"--capacity-pps=%lf", &faults.capacity_pps},
        {"--queue-frames=%lf", &faults.queue_frames},
        {"--hang-after-ms=%lf", &faults.hang_after_ms},
        {"--hang-for-ms=%lf", &faults.hang_for_ms},
        {"--die-after-ms=%lf", &faults.die_after_ms},
    };
    for (size_t i = 0; i < RTE_DIM(options); i++) {
        if (sscanf(word, options[i].format, options[i].value) == 1 &&
            faults.queue_frames <= QUEUE_FRAMES)
            return;
    }
    rte_exit(2, "faulty-dut: bad option %s\n", word);
}

static void start_port(uint16_t port)
{
    const struct rte_eth_conf conf = {0};
    if (rte_eth_dev_configure(port, 1, 1, &conf) < 0 ||
        rte_eth_rx_queue_setup(port, 0, 0, SOCKET_ID_ANY, NULL, pool) < 0 ||
        rte_eth_tx_queue_setup(port, 0, 0, SOCKET_ID_ANY, NULL) < 0 || rte_eth_dev_start(port) < 0)
        rte_exit(3, "faulty-dut: port %u does not start\n", port);
    rte_eth_promiscuous_enable(port);
}

static bool is_nth(uint64_t number, double every)
{
    return every > 0 && number % (uint64_t)every == 0;
}

static bool policer_passes(double time_us)
{
    static double tokens, last_us;
    tokens = RTE_MIN(faults.police_burst, tokens + (time_us - last_us) * faults.police_pps / 1e6);
    last_us = time_us;
    if (tokens < 1)
        return false;
    tokens--;
    return true;
}

/* A bucket that is full at each trial's first frame, goes by the times at which our generator sent
 * its frames, and never overflows. So neither end loses credit while it is off its CPU. */
static bool within_quota(const struct rte_mbuf *frame)
{
    static struct stamp first;
    static double passed;
    const struct stamp *stamp = rte_pktmbuf_mtod_offset(frame, struct stamp *, UDP_PAYLOAD_OFFSET);
    if (!stamp_is_of_run(stamp, stamp_tag(&first) & ~(TAG_DIRECTION | TAG_WINDOW))) {
        first = *stamp;
        passed = 0;
    }
    uint64_t ticks = stamp_age_ticks(&first, stamp->ticks_and_tag >> STAMP_TAG_BITS);
    double trial_s = (double)ticks / (double)rte_get_tsc_hz();
    if (passed + 1 > faults.police_burst + trial_s * faults.quota_pps)
        return false;
    passed++;
    return true;
}

static void enqueue(struct rte_mbuf *frame, double time_us)
{
    static double server_free_us;
    if (faults.capacity_pps > 0) {
        double waiting = (server_free_us - time_us) * faults.capacity_pps / 1e6;
        if (waiting >= faults.queue_frames) {
            rte_pktmbuf_free(frame);
            return;
        }
        time_us = server_free_us = RTE_MAX(server_free_us, time_us) + 1e6 / faults.capacity_pps;
    }
    if (frame == NULL || queued - dequeued == RTE_DIM(queue)) {
        rte_pktmbuf_free(frame);
        return;
    }
    queue[queued % RTE_DIM(queue)].frame = frame;
    queue[queued++ % RTE_DIM(queue)].due_us = time_us + faults.delay_us;
}

/* Both addresses and both ports of untagged UDP over IPv4. */
static void translate(struct rte_mbuf *frame)
{
    struct rte_ipv4_hdr *ip =
        rte_pktmbuf_mtod_offset(frame, struct rte_ipv4_hdr *, RTE_ETHER_HDR_LEN);
    struct rte_udp_hdr *udp = (struct rte_udp_hdr *)(ip + 1);
    ip->src_addr = rte_cpu_to_be_32(RTE_IPV4(192, 0, 2, 1));
    ip->dst_addr = rte_cpu_to_be_32(RTE_IPV4(192, 0, 2, 2));
    udp->src_port = udp->dst_port = rte_cpu_to_be_16(4242);
    ip->hdr_checksum = udp->dgram_cksum = 0;
    udp->dgram_cksum = rte_ipv4_udptcp_cksum(ip, udp);
    ip->hdr_checksum = rte_ipv4_cksum(ip);
}

static void accept_frame(struct rte_mbuf *frame, double time_us)
{
    static uint64_t number;
    static struct rte_mbuf *overtaken;
    number++;
    if (is_nth(number, faults.drop_every) || (faults.police_pps > 0 && !policer_passes(time_us)) ||
        (faults.quota_pps > 0 && !within_quota(frame))) {
        rte_pktmbuf_free(frame);
        return;
    }
    if (is_nth(number, faults.shorten_every))
        rte_pktmbuf_trim(frame, 1);
    if (is_nth(number, faults.reflect_every))
        frame->port = (frame->port + rte_eth_dev_count_avail() - 1) % rte_eth_dev_count_avail();
    if (is_nth(number, faults.corrupt_every))
        *rte_pktmbuf_mtod_offset(frame, uint8_t *, frame->data_len - 1) ^= 1;
    if (is_nth(number, faults.miscount_every))
        *rte_pktmbuf_mtod_offset(frame, uint8_t *, TTL_OFFSET) -= 1;
    if (is_nth(number, faults.translate_every))
        translate(frame);
    if (is_nth(number, faults.tag_every))
        rte_vlan_insert(&frame);
    if (is_nth(number, faults.untag_every))
        rte_vlan_strip(frame);
    if (is_nth(number, faults.swap_every) && overtaken == NULL) {
        overtaken = frame;
        return;
    }
    if (is_nth(number, faults.duplicate_every))
        enqueue(rte_pktmbuf_copy(frame, pool, 0, UINT32_MAX), time_us);
    enqueue(frame, time_us);
    if (overtaken != NULL)
        enqueue(overtaken, time_us);
    overtaken = NULL;
}

/* A full Tx ring is waited for, so that no loss is unplanned. */
static void send_due(uint16_t ports, double time_us)
{
    for (; dequeued < queued && queue[dequeued % RTE_DIM(queue)].due_us <= time_us; dequeued++) {
        struct rte_mbuf *frame = queue[dequeued % RTE_DIM(queue)].frame;
        if (rte_eth_tx_burst((frame->port + 1) % ports, 0, &frame, 1) == 0)
            return;
    }
}

static void fail_on_time(double age_ms)
{
    if (faults.die_after_ms > 0 && age_ms >= faults.die_after_ms) {
        fputs("faulty-dut: dying as asked\n", stderr);
        _exit(1);
    }
    if (faults.hang_after_ms > 0 && age_ms >= faults.hang_after_ms) {
        fputs("faulty-dut: hanging as asked\n", stderr);
        faults.hang_after_ms = 0;
        for (double end_us = now_us() + faults.hang_for_ms * 1e3; now_us() < end_us;)
            usleep(500);
    }
}

static _Noreturn void forward(uint16_t ports)
{
    double first_us = 0;
    for (uint16_t port = 0;; port = (port + 1) % ports) {
        struct rte_mbuf *frames[BURST];
        /* Only the server drops for want of room; otherwise frames wait in the port's ring. */
        bool room = faults.capacity_pps > 0 || queued - dequeued < QUEUE_FRAMES - 2 * BURST;
        uint16_t count = room ? rte_eth_rx_burst(port, 0, frames, BURST) : 0;
        double time_us = now_us();
        if (first_us == 0 && count > 0)
            first_us = time_us;
        if (time_us - first_us < faults.deaf_for_ms * 1e3) {
            rte_pktmbuf_free_bulk(frames, count);
            continue;
        }
        for (uint16_t i = 0; i < count; i++) {
            frames[i]->port = port;
            accept_frame(frames[i], time_us);
        }
        send_due(ports, time_us);
        if (first_us > 0)
            fail_on_time((time_us - first_us) / 1e3);
    }
}

int main(int argc, char *argv[])
{
    int used = rte_eal_init(argc, argv);
    if (used < 0 || rte_eth_dev_count_avail() == 0)
        rte_exit(3, "faulty-dut: no DPDK port\n");
    for (int i = used + 1; i < argc; i++)
        read_fault(argv[i]);
    for (unsigned mbufs = MOST_MBUFS; pool == NULL && mbufs > QUEUE_FRAMES; mbufs /= 2)
        pool = rte_pktmbuf_pool_create("frames", mbufs, 256, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
                                       SOCKET_ID_ANY);
    if (pool == NULL)
        rte_exit(3, "faulty-dut: too little memory; give it -m 64\n");
    uint16_t ports = rte_eth_dev_count_avail();
    for (uint16_t port = 0; port < ports; port++)
        start_port(port);
    forward(ports);
}
