/* synthetic: set amounts of CPU work and of random reads per packet (Dobrescu et al.'s SYN). */
#include <stdlib.h>

#include "common/random.h"
#include "nf/function.h"

static const char declaration[] = PB_DECLARATION({
    "function": "synthetic",
    "help": "set amounts of work per packet; for one instance, synthetic:ops=10:reads=50",
    "options": {
        "synthetic_ops": {
            "unit": "count", "range": [0, 1e6], "default": 0, "setting": "ops",
            "help": "increments per packet"
        },
        "synthetic_reads": {
            "unit": "count", "range": [0, 1e6], "default": 16, "setting": "reads",
            "help": "reads per packet"
        },
        "synthetic_array_bytes": {
            "unit": "count", "range": [4096, 68719476736], "setting": "array-bytes",
            "help": "what is read at random; default: the size of the last-level cache"
        },
        "synthetic_cache_percent": {
            "unit": "count", "range": [1, 1000], "default": 100, "setting": "cache-percent",
            "internal": true,
            "help": "of the last-level cache, where no size is given"
        }
    },
    "readings": {
        "synthetic_ops": {"help": "increments made"},
        "synthetic_reads": {"help": "reads made"},
        "synthetic_array_bytes": {"help": "over all instances"}
    }
});

struct synthetic {
    const uint8_t *array;
    uint64_t lines;
    uint64_t operations_per_packet;
    uint64_t reads_per_packet;
    uint64_t operations;
    uint64_t reads;
};

/* Of CPU 0, as Linux lists it; 0 if it does not. glibc's figure is a whole package's on AMD. */
static uint64_t largest_cache_bytes(void)
{
    uint64_t largest = 0;
    for (unsigned index = 0;; index++) {
        FILE *file = fopen(PB_NAME("/sys/devices/system/cpu/cpu0/cache/index%u/size", index), "re");
        if (file == NULL)
            return largest;
        char kilobytes[32];
        if (fgets(kilobytes, sizeof(kilobytes), file) != NULL)
            largest = RTE_MAX(largest, (uint64_t)strtoull(kilobytes, NULL, 10) << 10);
        fclose(file);
    }
}

static uint64_t setting(const struct nf_setup *setup, const char *name)
{
    return pb_get_setting(setup->options, setup->settings, declaration, name);
}

static void *create(const struct nf_setup *setup)
{
    const uint64_t operations = setting(setup, "synthetic_ops");
    const uint64_t reads = setting(setup, "synthetic_reads");
    const uint64_t percent = setting(setup, "synthetic_cache_percent");
    uint64_t bytes = setting(setup, "synthetic_array_bytes");
    if (bytes == 0)
        bytes = largest_cache_bytes() * percent / 100;
    if (bytes == 0)
        pb_error_set(setup->error, PB_ERROR_LAB, "give --synthetic-array-bytes",
                     "this host does not state the size of its last-level cache");
    struct synthetic *synthetic = bytes == 0 ? NULL : nf_allocate(setup, sizeof(*synthetic));
    uint8_t *array = synthetic == NULL ? NULL : nf_allocate(setup, bytes);
    if (array == NULL)
        return NULL;
    *synthetic = (struct synthetic){
        .array = array,
        .lines = bytes / RTE_CACHE_LINE_SIZE,
        .operations_per_packet = operations,
        .reads_per_packet = reads,
    };
    /* Pages that are all alike could be merged into one by the kernel or a hypervisor. */
    for (uint64_t line = 0; line < synthetic->lines; line++)
        array[line * RTE_CACHE_LINE_SIZE] = (uint8_t)pb_random_at((uintptr_t)array, line);
    pb_report_count(setup->facts, "synthetic_array_bytes", bytes);
    if (nf_report_growth(setup, "synthetic_reads", &synthetic->reads) < 0 ||
        nf_report_growth(setup, "synthetic_ops", &synthetic->operations) < 0)
        return NULL;
    return synthetic;
}

static void increment(uint64_t times)
{
    /* The empty statement hides the counter's value, so that every increment is carried out. */
    for (uint64_t counter = 0; counter < times; counter++)
        __asm__ volatile("" : "+r"(counter));
}

/* No read depends on another, so they overlap as far as the CPU allows. */
static void read_randomly(const struct synthetic *synthetic, uint64_t first, uint64_t times)
{
    const volatile uint8_t *array = synthetic->array;
    const uint64_t lines = synthetic->lines;
    for (uint64_t read = first; read < first + times; read++)
        (void)array[((pb_random_at(0, read) >> 32) * lines >> 32) * RTE_CACHE_LINE_SIZE];
}

static uint16_t process(void *state, struct rte_mbuf **packets __rte_unused, uint16_t count,
                        struct nf_drops *drops __rte_unused)
{
    struct synthetic *synthetic = state;
    for (unsigned i = 0; i < count; i++) {
        increment(synthetic->operations_per_packet);
        read_randomly(synthetic, synthetic->reads, synthetic->reads_per_packet);
        pb_counter_add(&synthetic->reads, synthetic->reads_per_packet);
    }
    pb_counter_add(&synthetic->operations, count * synthetic->operations_per_packet);
    return count;
}

const struct nf_ops nf_synthetic = {
    .declaration = declaration,
    .create = create,
    .process = process,
};
