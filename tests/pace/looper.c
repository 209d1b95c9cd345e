/* A DPDK program as others write them: one loop over an idle port. With "chores" it also has work
 * that is no port's, 100 us of it each millisecond. With "reraise" it ends as Open vSwitch does. */
#include <rte_cycles.h>
#include <rte_ethdev.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static volatile sig_atomic_t caught;

static void note(int number)
{
    caught = number;
}

int main(int argc, char **argv)
{
    const char *mode = argv[argc - 1];
    if (strcmp(mode, "reraise") == 0 && signal(SIGTERM, note) != SIG_DFL)
        return 1;
    if (rte_eal_init(argc, argv) < 0)
        return 1;
    struct rte_mempool *pool = rte_pktmbuf_pool_create("pool", 1023, 0, 0, 2176, SOCKET_ID_ANY);
    if (rte_eth_dev_configure(0, 1, 1, &(struct rte_eth_conf){0}) != 0 ||
        rte_eth_rx_queue_setup(0, 0, 512, 0, NULL, pool) != 0 ||
        rte_eth_tx_queue_setup(0, 0, 512, 0, NULL) != 0 || rte_eth_dev_start(0) != 0)
        return 1;

    const uint64_t chore_cycles = strcmp(mode, "chores") == 0 ? rte_get_tsc_hz() / 20000 : 0;
    const uint64_t start = rte_rdtsc();
    uint64_t done = 0;
    while (caught == 0) {
        struct rte_mbuf *packets[32];
        rte_eth_rx_burst(0, 0, packets, 32);
        if (chore_cycles != 0 && done < (rte_rdtsc() - start) / chore_cycles) {
            rte_delay_us_block(5);
            done++;
        }
    }
    signal(caught, SIG_DFL);
    return raise(caught);
}
