#include "apps/generator/run.h"

#include <errno.h>
#include <sched.h>
#include <sys/eventfd.h>

#include "apps/generator/results.h"
#include "common/control.h"
#include "common/unmap_guard.h"

static bool is_over(const struct run *run)
{
    return atomic_load_explicit(&run->over, memory_order_relaxed);
}

/* On the worker, so that the time taken to wake it does not count as a stall. */
static void start_halves(struct run *run)
{
    struct run_setup *setup = &run->setup;
    receiver_start(&run->receiver, setup, &run->sender);
    setup->window_ticks =
        rte_rdtsc() + (uint64_t)((double)setup->trial->warmup_ns / setup->tick_ns);
    run->receiver.setup = *setup;
    sender_start(&run->sender, setup);
    atomic_store(&run->started, true);
}

static int send_loop(void *argument)
{
    struct run *run = argument;
    bool receive = run->setup.trial->receive;
    bool receive_here = receive && run->lcores[1] == RTE_MAX_LCORE;
    start_halves(run);
    while (!is_over(run)) {
        pb_unmap_guard_enter();
        if (sender_turn(&run->sender, atomic_load_explicit(&run->end_tail, memory_order_relaxed))) {
            eventfd_write(run->phase_changed, 1);
            if (!receive && atomic_load(&run->sender.phase) == PHASE_DRAIN)
                atomic_store(&run->over, true);
        }
        if (receive_here && receiver_turn(&run->receiver))
            atomic_store(&run->over, true);
    }
    pb_unmap_guard_leave();
    return eventfd_write(run->phase_changed, 1);
}

static int receive_loop(void *argument)
{
    struct run *run = argument;
    while (!atomic_load(&run->started))
        sched_yield();
    while (!is_over(run)) {
        pb_unmap_guard_enter();
        if (receiver_turn(&run->receiver))
            atomic_store(&run->over, true);
    }
    pb_unmap_guard_leave();
    return 0;
}

/* Returns false if the run was cancelled first. */
static bool wait_for_phase(struct run *run, enum phase phase)
{
    eventfd_t changes;
    while (!atomic_load(&run->cancelled) &&
           !(atomic_load(&run->started) && atomic_load(&run->sender.phase) >= phase))
        eventfd_read(run->phase_changed, &changes);
    return !atomic_load(&run->cancelled);
}

/* rte_eal_wait_lcore spins, perhaps on the worker's own CPU, so it comes last. */
static void wait_for_workers(struct run *run)
{
    eventfd_t changes;
    while (!atomic_load(&run->over))
        eventfd_read(run->phase_changed, &changes);
    for (unsigned i = 0; i < RTE_DIM(run->lcores) && run->lcores[i] != RTE_MAX_LCORE; i++) {
        while (rte_eal_get_lcore_state(run->lcores[i]) == RUNNING)
            usleep(20);
        rte_eal_wait_lcore(run->lcores[i]);
    }
}

static void *supervise(void *argument)
{
    struct run *run = argument;
    if (wait_for_phase(run, PHASE_WINDOW))
        pb_control_send("window_start", NULL);
    if (wait_for_phase(run, PHASE_TAIL))
        pb_control_send("window_end", NULL);
    wait_for_workers(run);
    if (atomic_load(&run->cancelled))
        return NULL;
    uint64_t rx_dropped = rig_rx_dropped(run->setup.rig);
    /* A virtual port's counters may start again when its peer does. */
    if (rx_dropped >= run->rx_dropped_before)
        rx_dropped -= run->rx_dropped_before;
    pb_control_send("run", results_report(&run->sender, &run->receiver, rx_dropped));
    return NULL;
}

int run_start(struct run *run, struct rig *rig, struct trial *trial, struct pb_error *error)
{
    run->setup = (struct run_setup){
        .rig = rig,
        .trial = trial,
        .timeline = &run->timeline,
        .tag = rig_begin_run(rig, &trial->frames),
        .tick_ns = ticks_length_ns(rig->started),
    };
    timeline_reset(&run->timeline, trial->duration_ns, trial->series_interval_ns);
    run->rx_dropped_before = rig_rx_dropped(rig);
    run->lcores[0] = rte_get_next_lcore(-1, true, false);
    run->lcores[1] =
        trial->receive ? rte_get_next_lcore(run->lcores[0], true, false) : RTE_MAX_LCORE;
    run->started = run->over = run->cancelled = run->end_tail = false;

    run->phase_changed = eventfd(0, EFD_CLOEXEC);
    int code =
        run->phase_changed < 0 ? errno : pthread_create(&run->supervisor, NULL, supervise, run);
    if (code != 0)
        return pb_fail_lab(error, "raise the limits on threads and open files",
                           "cannot start a run: %s", strerror(code));
    run->active = true;
    if (run->lcores[1] != RTE_MAX_LCORE)
        rte_eal_remote_launch(receive_loop, run, run->lcores[1]);
    rte_eal_remote_launch(send_loop, run, run->lcores[0]);
    return 0;
}

void run_end_tail(struct run *run)
{
    atomic_store(&run->end_tail, true);
}

void run_wait(struct run *run)
{
    if (!run->active)
        return;
    pthread_join(run->supervisor, NULL);
    close(run->phase_changed);
    run->active = false;
}

void run_cancel(struct run *run)
{
    atomic_store(&run->cancelled, true);
    atomic_store(&run->over, true);
    run_wait(run);
}
