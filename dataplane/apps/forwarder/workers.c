#include "workers.h"

#include <rte_launch.h>
#include <rte_lcore.h>

#include "common/clock.h"
#include "common/report.h"

int workers_find(struct workers *workers, struct pb_error *error)
{
    unsigned lcore = 0;
    RTE_LCORE_FOREACH_WORKER (lcore) {
        if (workers->count == PACE_MAX_THREADS)
            return pb_fail_input(error, "name fewer lcores with -l or --lcores",
                                 "there are more than %d worker lcores", PACE_MAX_THREADS);
        workers->each[workers->count++] = (struct worker){
            .all = workers,
            .lcore = lcore,
            .socket = (int)rte_lcore_to_socket_id(lcore),
        };
    }
    return 0;
}

static int work(void *argument)
{
    struct worker *worker = argument;
    struct workers *all = worker->all;
    pthread_getcpuclockid(pthread_self(), &worker->cpu_clock);
    pthread_barrier_wait(&all->started);
    pace_run(all->pace, (unsigned)(worker - all->each));
    return 0;
}

void workers_start(struct workers *workers, struct pace *pace)
{
    workers->pace = pace;
    pthread_barrier_init(&workers->started, NULL, workers->count + 1);
    for (unsigned i = 0; i < workers->count; i++)
        rte_eal_remote_launch(work, &workers->each[i], workers->each[i].lcore);
    pthread_barrier_wait(&workers->started);
}

void workers_mark(struct workers *workers)
{
    for (unsigned i = 0; i < workers->count; i++)
        workers->each[i].marked_cpu_ns = pb_clock_ns(workers->each[i].cpu_clock);
    workers->marked_process_cpu_ns = pb_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

void workers_report(const struct workers *workers, uint64_t elapsed_ns, json_t *report)
{
    uint64_t total_ns = 0;
    for (unsigned i = 0; i < workers->count; i++) {
        const struct worker *worker = &workers->each[i];
        uint64_t cpu_ns = pb_clock_ns(worker->cpu_clock) - worker->marked_cpu_ns;
        pb_report_value(report, PB_NAME("thread%u_cpu_cores", i),
                        (double)cpu_ns / (double)elapsed_ns);
        total_ns += cpu_ns;
    }
    /* Second, since reading a running thread's clock is what brings its share of this up to date.
     */
    uint64_t process_ns = pb_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - workers->marked_process_cpu_ns;
    pb_report_value(report, "worker_cpu_s", (double)total_ns / PB_NS_PER_S);
    pb_report_value(report, "cpu_cores", (double)process_ns / (double)elapsed_ns);
}

void workers_stop(struct workers *workers)
{
    pace_stop(workers->pace);
    rte_eal_mp_wait_lcore();
    pthread_barrier_destroy(&workers->started);
}
