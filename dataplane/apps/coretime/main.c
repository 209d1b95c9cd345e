/* Measures what a DUT costs on each CPU, with the work that the kernel does for it.
 *
 * A process's clock misses kernel threads, and softirqs that interrupt an idle CPU. /proc/stat
 * samples the latter at the tick, which an idle CPU stops, and recent kernels count them as idle.
 *
 * The DUT's tasks are those in this program's UTS namespace: a mark that children inherit, that
 * means the same inside a container, and that changes nothing else about them.
 */
#include <bpf/libbpf.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "apps/coretime/clocks.h"
#include "common/clock.h"
#include "common/control.h"
#include "common/options.h"
#include "common/report.h"

static const char HELP[] =
    "Usage: pollbench-coretime\n"
    "For each CPU that it may run on, reports the share of time spent in interrupt handlers,\n"
    "softirqs, kernel threads and the tasks of its own UTS namespace. Requests and replies are\n"
    "JSON lines on standard input and output. It needs root.\n";

static const unsigned char PROGRAM[] = {
#include "clocks.bpf.h"
};

struct sample {
    uint64_t time_ns;
    struct core_clocks cores[CPU_SETSIZE];
};

struct meter {
    struct bpf_map *map;
    cpu_set_t cpus;
    int possible_cpus;
    struct sample at_mark;
};

static int fail(struct pb_error *error, const char *what)
{
    return pb_fail_lab(error, "run as root, on a kernel with CONFIG_DEBUG_INFO_BTF and BPF_EVENTS",
                       "cannot %s: %s", what, strerror(errno));
}

static int take_sample(const struct meter *meter, struct sample *sample, struct pb_error *error)
{
    uint32_t key = 0;
    size_t bytes = (size_t)meter->possible_cpus * sizeof(sample->cores[0]);
    if (bpf_map__lookup_elem(meter->map, &key, sizeof(key), sample->cores, bytes, 0) < 0)
        return fail(error, "read the CPUs' clocks");
    sample->time_ns = pb_now_ns();
    for (struct core_clocks *core = sample->cores; core < sample->cores + CPU_SETSIZE; core++) {
        core->busy += core->busy < 0 ? (int64_t)sample->time_ns : 0;
        core->softirq += core->softirq < 0 ? (int64_t)sample->time_ns : 0;
    }
    return 0;
}

static int mark(void *context, const json_t *request, json_t *reply, struct pb_error *error)
{
    (void)request, (void)reply;
    struct meter *meter = context;
    return take_sample(meter, &meter->at_mark, error);
}

static int counters(void *context, const json_t *request, json_t *reply, struct pb_error *error)
{
    (void)request;
    const struct meter *meter = context;
    struct sample now = {0};
    if (take_sample(meter, &now, error) < 0)
        return -1;

    double window_ns = (double)(now.time_ns - meter->at_mark.time_ns);
    pb_report_value(reply, "elapsed_s", window_ns / PB_NS_PER_S);
    for (int cpu = 0; cpu < meter->possible_cpus; cpu++) {
        if (!CPU_ISSET(cpu, &meter->cpus))
            continue;
        const struct core_clocks *end = &now.cores[cpu];
        const struct core_clocks *start = &meter->at_mark.cores[cpu];
        pb_report_value(reply, PB_NAME("busy_%d", cpu),
                        (double)(end->busy - start->busy) / window_ns);
        pb_report_value(reply, PB_NAME("softirq_%d", cpu),
                        (double)(end->softirq - start->softirq) / window_ns);
    }
    return 0;
}

/* A clock starts at a task switch, which a CPU with a spinning thread might otherwise never see. */
static int visit_cpus(const struct meter *meter)
{
    for (int cpu = 0; cpu < meter->possible_cpus; cpu++) {
        if (!CPU_ISSET(cpu, &meter->cpus))
            continue;
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        if (sched_setaffinity(0, sizeof(one), &one) < 0)
            return -1;
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    }
    return sched_setaffinity(0, sizeof(meter->cpus), &meter->cpus);
}

static int name_own_namespace(struct bpf_object *object)
{
    struct stat file;
    if (stat("/proc/self/ns/uts", &file) < 0)
        return -1;
    uint32_t number = (uint32_t)file.st_ino;
    struct bpf_map *constants = bpf_object__find_map_by_name(object, ".rodata");
    return bpf_map__set_initial_value(constants, &number, sizeof(number));
}

/* The programs stay attached until this process ends, however it ends. */
static int start(struct meter *meter, struct pb_error *error)
{
    struct bpf_object *object = bpf_object__open_mem(PROGRAM, sizeof(PROGRAM), NULL);
    if (object == NULL || name_own_namespace(object) < 0 || bpf_object__load(object) < 0)
        return fail(error, "load the BPF program that times the CPUs");
    struct bpf_program *program = NULL;
    while ((program = bpf_object__next_program(object, program)) != NULL)
        if (bpf_program__attach(program) == NULL)
            return fail(error, "attach to the scheduler's and interrupts' tracepoints");

    meter->map = bpf_object__find_map_by_name(object, "clocks");
    meter->possible_cpus = libbpf_num_possible_cpus();
    if (meter->possible_cpus > CPU_SETSIZE ||
        sched_getaffinity(0, sizeof(meter->cpus), &meter->cpus) < 0 || visit_cpus(meter) < 0)
        return fail(error, "run on each CPU");
    return take_sample(meter, &meter->at_mark, error);
}

int main(int argc, char *argv[])
{
    if (pb_help_wanted(argc, argv))
        return fputs(HELP, stdout) == EOF;
    pb_control_open();

    static struct meter meter;
    struct pb_error error = {0};
    struct pb_options *options = pb_options_from_words(argc - 1, argv + 1, &error);
    if (options == NULL || pb_options_finish(options, &error) < 0 || start(&meter, &error) < 0)
        pb_control_fail(&error);
    pb_options_free(options);

    pb_control_send("ready", NULL);
    const struct pb_command commands[] = {{"mark", mark}, {"counters", counters}, {NULL, NULL}};
    pb_control_serve(commands, &meter);
    return EXIT_SUCCESS;
}
