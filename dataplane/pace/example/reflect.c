/* Sends every frame back where it came from, waiting for frames as pace's settings say.
 *
 *     cc reflect.c -o reflect $(pkg-config --cflags --libs pace)
 *     ./reflect -l 0-2 -a 0000:3b:00.0 -- --policy=metronome --tx-batch=adaptive
 */
#include <pace.h>
#include <rte_ethdev.h>
#include <signal.h>
#include <stdlib.h>

static struct pace *pace;

static uint16_t reflect(void *context __rte_unused, struct rte_mbuf **packets, uint16_t count)
{
    for (uint16_t i = 0; i < count; i++) {
        struct rte_ether_hdr *header = rte_pktmbuf_mtod(packets[i], struct rte_ether_hdr *);
        struct rte_ether_addr sender = header->src_addr;
        header->src_addr = header->dst_addr;
        header->dst_addr = sender;
    }
    return count;
}

static void start_port(uint16_t port)
{
    int socket = (int)rte_socket_id();
    struct rte_mempool *pool =
        rte_pktmbuf_pool_create("packets", 8191, 256, 0, RTE_MBUF_DEFAULT_BUF_SIZE, socket);
    if (pool == NULL || rte_eth_dev_configure(port, 1, 1, &(struct rte_eth_conf){0}) != 0 ||
        rte_eth_rx_queue_setup(port, 0, 2048, socket, NULL, pool) != 0 ||
        rte_eth_tx_queue_setup(port, 0, 2048, socket, NULL) != 0 || rte_eth_dev_start(port) != 0)
        rte_exit(EXIT_FAILURE, "cannot start port %u\n", port);
}

static int run(void *unused __rte_unused)
{
    pace_run(pace, (unsigned)rte_lcore_index(-1));
    return 0;
}

static void stop(int signal_number __rte_unused)
{
    pace_stop(pace);
}

int main(int argc, char **argv)
{
    int taken = rte_eal_init(argc, argv);
    if (taken < 0)
        rte_exit(EXIT_FAILURE, "cannot start the EAL\n");
    start_port(0);

    struct pace_source source = {.port = 0, .queue = 0};
    struct pace_lane lane = {.sources = &source, .source_count = 1, .burst = reflect};
    struct pace_team team = {.lanes = &lane, .lane_count = 1, .thread_count = rte_lcore_count()};
    char message[512];
    pace = pace_create(&team, 1, (const char *const *)&argv[taken + 1], message, sizeof(message));
    if (pace == NULL)
        rte_exit(EXIT_FAILURE, "%s\n", message);

    sigaction(SIGINT, &(struct sigaction){.sa_handler = stop}, NULL);
    rte_eal_mp_remote_launch(run, NULL, CALL_MAIN);
    rte_eal_mp_wait_lcore();

    char *counters = pace_counters_json(pace);
    puts(counters);
    free(counters);
    pace_destroy(pace);
    rte_eth_dev_stop(0);
    return rte_eal_cleanup();
}
