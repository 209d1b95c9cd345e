/* The receive loop. */
#include <rte_random.h>
#include <sys/eventfd.h>

#include "common/counter.h"
#include "pace/instance.h"

static bool stopping(const struct pace *pace)
{
    return atomic_load_explicit(&pace->stopping, memory_order_relaxed);
}

static void flush(struct pace_station *station, uint64_t counts[])
{
    for (unsigned i = 0; i < station->inlet_count; i++)
        pace_outlet_flush(station->inlets[i].outlet, counts);
    station->polls_since_flush = 0;
}

/* Returns the pairs' thresholds, averaged by their packets. */
static double set_thresholds(struct pace_station *station)
{
    uint64_t packets = 0;
    uint64_t weighted = 0;
    for (unsigned i = 0; i < station->inlet_count; i++) {
        struct pace_inlet *inlet = &station->inlets[i];
        for (uint16_t port = 0; port < inlet->outlet->port_limit; port++) {
            uint64_t queued = inlet->pairs[port].queued;
            pace_batcher_end_window(&inlet->pairs[port], inlet->rounds);
            packets += queued;
            weighted += queued * inlet->pairs[port].threshold;
        }
        inlet->rounds = 0;
        inlet->batched = station->batched;
    }
    return packets == 0 ? PACE_MIN_THRESHOLD : (double)weighted / (double)packets;
}

static void end_batch_window(const struct pace *pace, struct pace_station *station, uint64_t now_ns)
{
    double utilisation =
        (double)station->window_useful_ns / (double)(now_ns - station->window_start_ns);
    station->batched = pace_batcher_batches(&pace->batching, station->batched, utilisation);
    double threshold = set_thresholds(station);
    pb_series_add(station->batch_series, (double[]){utilisation, station->batched, threshold});
    station->window_start_ns = now_ns;
    station->window_useful_ns = 0;
}

/* Polls each source in turn. Reading the clock costs as much as forwarding a packet, so while the
 * bursts are full it goes on without. */
static struct pace_round poll_rounds(const struct pace *pace, struct pace_station *station,
                                     uint64_t counts[])
{
    struct pace_round round = {0};
    bool full = true;
    for (; full && round.rounds < PACE_UNTOLD_ROUNDS; round.rounds++) {
        unsigned packets = 0;
        full = false;
        round.fullest = 0;
        for (unsigned i = 0; i < station->inlet_count; i++) {
            struct pace_poll poll = pace_inlet_poll(&station->inlets[i], counts);
            packets += poll.packets;
            full |= poll.packets == poll.asked;
            if (poll.packets >= round.fullest) {
                round.fullest = poll.packets;
                round.burst = poll.asked;
            }
        }
        round.packets += packets;
        round.empty = packets == 0;
        if (pace->batching.flush_polls > 0) {
            station->polls_since_flush += station->inlet_count;
            if (station->polls_since_flush >= pace->batching.flush_polls)
                flush(station, counts);
        }
    }
    round.now_ns = pace_now_ns(&pace->plan);
    return round;
}

/* Polls until the policy gives up the CPU, and leaves nothing in the Tx buffers. */
static struct pace_wait serve(const struct pace *pace, struct pace_station *station,
                              uint64_t counts[])
{
    struct pace_wait wait = {.kind = PACE_POLL_AGAIN};
    uint64_t last_ns = pace_waiter_return(station->waiter);
    while (!pace_leaves_cpu(wait) && !stopping(pace)) {
        struct pace_round round = poll_rounds(pace, station, counts);
        if (round.packets > 0) {
            uint64_t useful_ns = pace_elapsed_ns(last_ns, round.now_ns);
            pb_counter_add(&counts[PACE_USEFUL_NS], useful_ns);
            station->window_useful_ns += useful_ns;
        }
        if (pace->batching.adapts_tx &&
            round.now_ns >= station->window_start_ns + pace->batching.window_ns)
            end_batch_window(pace, station, round.now_ns);
        wait = pace_waiter_tell(station->waiter, &round);
        last_ns = wait.kind == PACE_PAUSE ? round.now_ns + wait.ns : round.now_ns;
    }
    flush(station, counts);
    pace_waiter_leave(station->waiter, wait);
    return wait;
}

void pace_run(struct pace *pace, unsigned thread)
{
    RTE_VERIFY(thread < pace->thread_count);
    struct pace_thread *self = &pace->threads[thread];
    struct pace_station *station = &self->stations[self->first_station];
    pace_plan_enter(&pace->plan);

    while (!stopping(pace)) {
        struct pace_wait wait = {.kind = PACE_SLEEP};
        if (rte_spinlock_trylock(&station->lock)) {
            wait = serve(pace, station, self->counts);
            rte_spinlock_unlock(&station->lock);
        } else {
            /* The winner stays, so no station is ever left without a thread. */
            pb_counter_add(&self->counts[PACE_FAILED_LOCKS], 1);
            wait.ns = pace->plan.policy->lost_race_ns(station->waiter->state);
            station = &self->stations[rte_rand_max(self->station_count)];
        }
        if (stopping(pace))
            break;
        if (wait.kind == PACE_SLEEP)
            pace_sleep(&pace->plan.sleeper, wait.ns);
        else
            pace_waiter_block(station->waiter, -1);
        pb_counter_add(&self->counts[PACE_WAKEUPS], 1);
    }
}

void pace_stop(struct pace *pace)
{
    atomic_store(&pace->stopping, true);
    eventfd_write(pace->stop_fd, 1);
}
