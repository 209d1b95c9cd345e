/* The loop on real threads, between ports made of rings whose other ends the test holds. */
#include <pthread.h>
#include <rte_eth_ring.h>
#include <rte_ethdev.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/clock.h"
#include "pace/tests/subject.h"
#include "pace/waiter.h"

#define PORTS 2
#define QUEUES 3
#define RING_SIZE 1024
#define DROP 0xfffe /* as a packet's egress port */
#define PATIENCE_NS (60 * PB_NS_PER_S)

#define wait_until(condition)                                                                      \
    for (uint64_t deadline_ns = pb_now_ns() + PATIENCE_NS; !(condition); usleep(100))              \
    assert_true(pb_now_ns() < deadline_ns)

static struct rte_mempool *pool;
static struct rte_ring *inputs[PORTS][QUEUES], *outputs[PORTS][QUEUES], *stages[2];
static struct pace *pace;
static pthread_t threads[PACE_MAX_THREADS];
static unsigned thread_count;
static atomic_uint inside[QUEUES], threads_running, overlaps, bursts, burst_delay_us;

static uint16_t route(void *in_lane, struct rte_mbuf **packets, uint16_t count)
{
    overlaps += atomic_fetch_add((atomic_uint *)in_lane, 1);
    /* Now and then, lose the CPU in the middle of a busy period. */
    if (++bursts % 16 == 0 || burst_delay_us > 0)
        usleep(burst_delay_us);
    uint16_t kept = 0;
    for (uint16_t i = 0; i < count; i++) {
        packets[i]->port = (uint16_t)packets[i]->hash.sched.queue_id;
        if (packets[i]->port == DROP)
            rte_pktmbuf_free(packets[i]);
        else
            packets[kept++] = packets[i];
    }
    atomic_fetch_sub((atomic_uint *)in_lane, 1);
    return kept;
}

static void *run(void *unused __rte_unused)
{
    pace_run(pace, threads_running++);
    return NULL;
}

static void start_teams(const struct pace_team teams[], unsigned count,
                        const char *const settings[])
{
    char message[512];
    pace = pace_create(teams, count, settings, message, sizeof(message));
    if (pace == NULL)
        fail_msg("%s", message);
    for (unsigned team = 0; team < count; team++) {
        for (unsigned i = 0; i < teams[team].thread_count; i++, thread_count++)
            pthread_create(&threads[thread_count], NULL, run, NULL);
    }
}

static struct pace_team team_on_port_0(unsigned threads_wanted, unsigned queues)
{
    static struct pace_source sources[QUEUES];
    static struct pace_lane lanes[QUEUES];
    for (uint16_t i = 0; i < QUEUES; i++) {
        sources[i] = (struct pace_source){.queue = i};
        lanes[i] = (struct pace_lane){&sources[i], 1, route, &inside[i], i, NULL, false};
    }
    return (struct pace_team){lanes, queues, threads_wanted};
}

#define SETTINGS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define start(threads, queues, ...)                                                                \
    start_teams((struct pace_team[]){team_on_port_0(threads, queues)}, 1, SETTINGS(__VA_ARGS__))

static void drain(struct rte_ring *ring)
{
    for (void *packet = NULL; rte_ring_dequeue(ring, &packet) == 0;)
        rte_pktmbuf_free(packet);
}

/* Fails unless every packet is back in the pool. */
static int stop_all(void **state __rte_unused)
{
    if (pace != NULL)
        pace_stop(pace);
    for (; thread_count > 0; thread_count--)
        pthread_join(threads[thread_count - 1], NULL);
    pace_destroy(pace);
    pace = NULL;
    threads_running = 0;
    for (unsigned i = 0; i < PORTS * QUEUES; i++)
        drain(outputs[i / QUEUES][i % QUEUES]);
    drain(stages[0]);
    drain(stages[1]);
    return rte_mempool_full(pool) ? 0 : -1;
}

/* At most 64, which arrive together. */
static void inject(struct rte_ring *ring, unsigned count, unsigned egress, uint32_t first_number)
{
    struct rte_mbuf *packets[64];
    assert_int_equal(rte_pktmbuf_alloc_bulk(pool, packets, count), 0);
    for (unsigned i = 0; i < count; i++) {
        packets[i]->hash.sched.queue_id = egress;
        *rte_pktmbuf_mtod(packets[i], uint32_t *) = first_number + i;
    }
    assert_int_equal(rte_ring_enqueue_bulk(ring, (void **)packets, count, NULL), count);
}

static json_t *counters(void)
{
    char *text = pace_counters_json(pace);
    json_t *report = json_loads(text, 0, NULL);
    free(text);
    return report;
}

static uint64_t counter(const char *name)
{
    json_t *report = counters();
    double value = value_in(report, name);
    json_decref(report);
    return (uint64_t)value;
}

static uint32_t collect_in_order(struct rte_ring *ring, uint32_t expected)
{
    for (void *packet = NULL; rte_ring_dequeue(ring, &packet) == 0; expected++) {
        assert_int_equal(*rte_pktmbuf_mtod((struct rte_mbuf *)packet, uint32_t *), expected);
        rte_pktmbuf_free(packet);
    }
    return expected;
}

/* Keeps the queues fed with numbered packets for alternate ports, and checks what comes out. */
static void stream(unsigned queues, uint32_t packets)
{
    uint32_t sent[QUEUES][PORTS] = {0};
    uint32_t received[QUEUES][PORTS] = {0};
    uint64_t deadline_ns = pb_now_ns() + PATIENCE_NS;
    for (unsigned done = 0, turn = 0; done < queues * PORTS; turn++, usleep(20)) {
        assert_true(pb_now_ns() < deadline_ns);
        done = 0;
        for (unsigned i = 0; i < queues * PORTS; i++) {
            unsigned queue = i / PORTS;
            unsigned port = i % PORTS;
            uint32_t count = RTE_MIN(1 + (turn + i) % 61, packets - sent[queue][port]);
            if (count > 0 && sent[queue][port] - received[queue][port] < RING_SIZE / 4) {
                inject(inputs[0][queue], count, port, sent[queue][port]);
                sent[queue][port] += count;
            }
            received[queue][port] = collect_in_order(outputs[port][queue], received[queue][port]);
            done += received[queue][port] == packets;
        }
    }
    wait_until(counter("tx_packets") == (uint64_t)queues * PORTS * packets);
    assert_int_equal(counter("rx_packets"), queues * PORTS * packets);
    assert_int_equal(overlaps, 0);
}

UNIT_TEST(threads_never_duplicate_reorder_or_lose)
{
    static const unsigned shapes[][2] = {{1, 1}, {3, 1}, {5, 3}, {3, 3}, {2, 3}};
    static const char *const batches[] = {"--tx-batch=direct", "--tx-batch=24",
                                          "--tx-batch=adaptive"};
    for (size_t i = 0; i < RTE_DIM(shapes); i++) {
        start(shapes[i][0], shapes[i][1], "--policy=metronome", "--vacation-ns=20000",
              "--rx-burst=adaptive", batches[i % RTE_DIM(batches)]);
        stream(shapes[i][1], 5000);
        assert_int_equal(stop_all(NULL), 0);
    }
}

UNIT_TEST(threads_that_find_the_queue_busy_are_counted)
{
    start(3, 1, "--policy=metronome", "--vacation-ns=20000");
    burst_delay_us = 20000;
    while (counter("failed_locks") == 0) {
        inject(inputs[0][0], 1, DROP, 0);
        wait_until(rte_mempool_full(pool));
    }
    burst_delay_us = 0;
    uint64_t wakeups = counter("wakeups");
    wait_until(counter("wakeups") > wakeups + 100);
    json_t *report = counters();
    assert_non_null(json_object_get(json_object_get(report, "histograms"), "vacation"));
    assert_non_null(json_object_get(json_object_get(report, "histograms"), "busy_period"));
    assert_non_null(json_object_get(json_object_get(report, "series"), "metronome_q0"));
    json_decref(report);
    pace_mark(pace);
    assert_int_equal(counter("rx_packets"), 0);
}

UNIT_TEST(nothing_waits_in_a_tx_buffer_during_a_sleep)
{
    static const char *const policies[] = {"--policy=metronome", "--policy=backoff"};
    for (size_t i = 0; i < RTE_DIM(policies); i++) {
        inject(inputs[0][0], 5, 1, 0);
        start(1, 1, policies[i], "--tx-batch=64", "--tx-flush-polls=1000000000");
        wait_until(counter("wakeups") > 0);
        assert_int_equal(rte_ring_count(outputs[1][0]), 5);
        assert_int_equal(stop_all(NULL), 0);
    }
}

UNIT_TEST(a_fixed_batch_waits_for_its_threshold_or_the_flush)
{
    inject(inputs[0][0], 20, 1, 0);
    start(1, 1, "--tx-batch=8", "--tx-flush-polls=1000000000");
    wait_until(counter("empty_polls") > 1000);
    assert_int_equal(rte_ring_count(outputs[1][0]), 16);
    assert_int_equal(counter("tx_bursts"), 2);
    assert_int_equal(stop_all(NULL), 0);

    inject(inputs[0][0], 20, 1, 0);
    start(1, 1, "--tx-batch=8", "--tx-flush-polls=500");
    wait_until(counter("empty_polls") > 1000);
    assert_int_equal(rte_ring_count(outputs[1][0]), 20);
}

static bool batcher_last_said(const char *column, double value)
{
    json_t *report = counters();
    json_t *values =
        json_object_get(json_object_get(json_object_get(report, "series"), "batcher_q0"), column);
    json_t *last = json_array_get(values, json_array_size(values) - 1);
    bool said = last != NULL && json_number_value(last) == value;
    json_decref(report);
    return said;
}

UNIT_TEST(adaptive_batching_starts_under_load_and_ends_with_it)
{
    burst_delay_us = 1000;
    for (unsigned i = 0; i < RING_SIZE / 2; i++)
        inject(inputs[0][0], 1, i % 4 == 0 ? DROP : 1, 0);
    start(1, 1, "--tx-batch=adaptive", "--batch-window-ns=5000000", "--rx-burst=8");
    wait_until(counter("tx_packets") == RING_SIZE / 2 * 3 / 4);
    burst_delay_us = 0;
    wait_until(batcher_last_said("batched", 0));
    json_t *report = counters();
    json_t *series = json_object_get(json_object_get(report, "series"), "batcher_q0");
    /* The second window, since the first includes the time that the thread took to start. */
    assert_between(json_number_value(json_array_get(json_object_get(series, "batched"), 1)), 1, 1);
    assert_between(json_number_value(json_array_get(json_object_get(series, "threshold"), 1)), 6,
                   6);
    json_decref(report);
}

UNIT_TEST(drops_are_counted_by_cause)
{
    start(1, 1, "--policy=metronome");
    inject(inputs[0][0], 3, PORTS, 0);
    inject(inputs[0][0], 2, DROP, 0);
    for (unsigned sent = 0; sent < RING_SIZE + 64; sent += 64) {
        inject(inputs[0][0], 64, 1, 0);
        wait_until(rte_ring_empty(inputs[0][0]));
    }
    wait_until(counter("drops_tx_full") == 65);
    assert_int_equal(counter("tx_packets"), RING_SIZE - 1);
    assert_int_equal(counter("drops_no_port"), 3);
}

/* One packet goes round between two threads, so a single lost wake-up stops it for good. */
UNIT_TEST(no_wake_up_is_lost)
{
    struct pace_source sources[] = {{.ring = stages[0]}, {.ring = stages[1]}};
    struct pace_lane lanes[] = {{&sources[0], 1, route, &inside[0], 0, stages[1], false},
                                {&sources[1], 1, route, &inside[1], 0, stages[0], false}};
    inject(stages[0], 1, 0, 0);
    bursts = 0;
    start_teams((struct pace_team[]){{&lanes[0], 1, 1}, {&lanes[1], 1, 1}}, 2,
                SETTINGS("--policy=interrupt", "--idle-polls=1"));
    wait_until(bursts > 20000);
    assert_true(counter("wakeups") > 0);
}

UNIT_TEST(a_thread_polls_again_between_arming_and_blocking)
{
    struct pb_error error = {0};
    struct pb_options *options =
        pb_options_from_string("--policy=interrupt --idle-polls=1", &error);
    struct pace_doorbell doorbell = {.fd = eventfd(0, 0)};
    struct pace_queue queue = {.source.ring = stages[0], .doorbell = &doorbell};
    struct pace_plan plan;
    assert_int_equal(pace_plan_open(&plan, options, &error), 0);
    struct pace_waiter *waiter = pace_waiter_create(
        &(struct pace_waiter_config){&plan, &queue, 1, 1, -1, 0, false}, options, &error);
    const struct pace_round empty = {.empty = true};

    assert_int_equal(pace_waiter_tell(waiter, &empty).kind, PACE_POLL_AGAIN);
    assert_true(doorbell.armed);
    assert_int_equal(pace_waiter_tell(waiter, &(struct pace_round){.packets = 1}).kind,
                     PACE_POLL_AGAIN);
    assert_false(doorbell.armed);
    assert_int_equal(pace_waiter_tell(waiter, &empty).kind, PACE_POLL_AGAIN);
    assert_int_equal(pace_waiter_tell(waiter, &empty).kind, PACE_AWAIT_INTERRUPT);
    pace_waiter_free(waiter);
    pb_options_free(options);
    close(doorbell.fd);
}

static void check_refusal(unsigned threads_wanted, const char *const settings[], const char *words)
{
    char message[512] = "";
    struct pace_team team = team_on_port_0(threads_wanted, 1);
    assert_null(pace_create(&team, 1, settings, message, sizeof(message)));
    if (strstr(message, words) == NULL)
        fail_msg("%s", message);
}

UNIT_TEST(bad_settings_are_refused_with_the_cause)
{
    check_refusal(1, SETTINGS("--policy=nap"), "one of: busy, metronome");
    check_refusal(1, SETTINGS("--policy=interrupt"), "port 0 has none");
    check_refusal(1, SETTINGS("--vacation-ns=1000"), "does not apply");
    check_refusal(1, SETTINGS("--tx-batch=257"), "1 to 256");
    check_refusal(2, SETTINGS("--policy=busy"), "among 2 threads");
}

static int start_dpdk(void **state __rte_unused)
{
    char *words[] = {"test",           "--no-huge", "--no-pci",     "--no-shconf",
                     "--no-telemetry", "-m64",      "--log-level=4"};
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof(cpus), &cpus);
    assert_true(rte_eal_init(RTE_DIM(words), words) >= 0);
    sched_setaffinity(0, sizeof(cpus), &cpus); /* for the threads to inherit */
    pool = rte_pktmbuf_pool_create("pool", 4095, 0, 0, 256, SOCKET_ID_ANY);
    for (uint16_t port = 0; port < PORTS; port++) {
        stages[port] = rte_ring_create(PB_NAME("stage%u", port), RING_SIZE, SOCKET_ID_ANY, 0);
        for (unsigned i = 0; i < QUEUES; i++) {
            inputs[port][i] =
                rte_ring_create(PB_NAME("in%u%u", port, i), RING_SIZE, SOCKET_ID_ANY, 0);
            outputs[port][i] =
                rte_ring_create(PB_NAME("out%u%u", port, i), RING_SIZE, SOCKET_ID_ANY, 0);
        }
        assert_int_equal(rte_eth_from_rings(PB_NAME("port%u", port), inputs[port], QUEUES,
                                            outputs[port], QUEUES, 0),
                         port);
        assert_int_equal(rte_eth_dev_configure(port, QUEUES, QUEUES, &(struct rte_eth_conf){0}), 0);
        for (uint16_t i = 0; i < QUEUES; i++) {
            assert_int_equal(rte_eth_rx_queue_setup(port, i, RING_SIZE, 0, NULL, pool), 0);
            assert_int_equal(rte_eth_tx_queue_setup(port, i, RING_SIZE, 0, NULL), 0);
        }
        assert_int_equal(rte_eth_dev_start(port), 0);
    }
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(threads_never_duplicate_reorder_or_lose, stop_all),
        cmocka_unit_test_teardown(threads_that_find_the_queue_busy_are_counted, stop_all),
        cmocka_unit_test_teardown(nothing_waits_in_a_tx_buffer_during_a_sleep, stop_all),
        cmocka_unit_test_teardown(a_fixed_batch_waits_for_its_threshold_or_the_flush, stop_all),
        cmocka_unit_test_teardown(adaptive_batching_starts_under_load_and_ends_with_it, stop_all),
        cmocka_unit_test_teardown(drops_are_counted_by_cause, stop_all),
        cmocka_unit_test_teardown(no_wake_up_is_lost, stop_all),
        cmocka_unit_test(a_thread_polls_again_between_arming_and_blocking),
        cmocka_unit_test(bad_settings_are_refused_with_the_cause),
    };
    return cmocka_run_group_tests(tests, start_dpdk, NULL);
}
