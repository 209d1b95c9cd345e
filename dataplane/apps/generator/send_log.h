/* When each frame of a window was sent, to within a 65,000th of the window, in constant memory. */
#ifndef POLLBENCH_GENERATOR_SEND_LOG_H
#define POLLBENCH_GENERATOR_SEND_LOG_H

#include <stdbool.h>
#include <stdint.h>

#define SEND_LOG_ENTRIES 65536

struct send_log {
    double spacing_ns;
    unsigned count;
    /* Frames from this sequence number up to the next entry's left between these two times. */
    struct send_log_entry {
        uint64_t sequence;
        double first_ns;
        double last_ns;
    } entries[SEND_LOG_ENTRIES];
};

static inline void send_log_reset(struct send_log *log, double window_ns)
{
    log->spacing_ns = window_ns / (SEND_LOG_ENTRIES - 1);
    log->count = 0;
}

/* Notes a burst by its first frame. If the window overruns, the last entry takes the rest. */
static inline void send_log_add(struct send_log *log, uint64_t sequence, double t_ns)
{
    if (log->count == 0 || (log->count < SEND_LOG_ENTRIES &&
                            t_ns >= log->entries[log->count - 1].first_ns + log->spacing_ns))
        log->entries[log->count++] = (struct send_log_entry){sequence, t_ns, t_ns};
    else
        log->entries[log->count - 1].last_ns = t_ns;
}

/* sequence must be below sent, the number of frames in all. */
static inline double send_log_time_ns(const struct send_log *log, uint64_t sequence, uint64_t sent)
{
    const struct send_log_entry *entry = &log->entries[log->count - 1];
    uint64_t end = sent;
    while (entry->sequence > sequence)
        end = (entry--)->sequence;
    uint64_t gaps = end - entry->sequence - 1;
    double share = gaps > 0 ? (double)(sequence - entry->sequence) / (double)gaps : 0;
    return entry->first_ns + share * (entry->last_ns - entry->first_ns);
}

#endif
