#include "footprint.h"

#include <rte_errno.h>
#include <rte_mbuf_dyn.h>

#include "common/counter.h"
#include "common/report.h"

/* It lives in the mbuf's header, which is in the cache anyway, and outlasts free and alloc. A table
 * on the side would add to the very footprint that is being measured. */
struct visit {
    uint32_t window;
    uint32_t bytes;
};

int footprint_init(struct footprint *footprint, struct pb_error *error)
{
    static const struct rte_mbuf_dynfield field = {
        .name = "pollbench_footprint_visit",
        .size = sizeof(struct visit),
        .align = _Alignof(struct visit),
    };
    /* A new mbuf's record says window 0. */
    *footprint =
        (struct footprint){.visit_offset = rte_mbuf_dynfield_register(&field), .window = 1};
    if (footprint->visit_offset < 0)
        return pb_fail_lab(error, "leave out --footprint", "no room for a field in the mbuf: %s",
                           rte_strerror(rte_errno));
    return 0;
}

void footprint_record(struct footprint *footprint, struct rte_mbuf *const *packets, uint16_t count)
{
    uint64_t window = pb_counter_read(&footprint->window);
    bool same_window = window == footprint->counted_window;
    uint64_t buffers = same_window ? footprint->buffers : 0;
    uint64_t bytes = same_window ? footprint->bytes : 0;
    for (uint16_t i = 0; i < count; i++) {
        struct visit *visit =
            RTE_MBUF_DYNFIELD(packets[i], footprint->visit_offset, struct visit *);
        if (visit->window != (uint32_t)window) {
            *visit = (struct visit){.window = (uint32_t)window};
            buffers++;
        }
        uint32_t filled = sizeof(struct rte_mbuf) + RTE_CACHE_LINE_ROUNDUP(packets[i]->data_len);
        if (filled > visit->bytes) {
            bytes += filled - visit->bytes;
            visit->bytes = filled;
        }
    }
    pb_counter_set(&footprint->buffers, buffers);
    pb_counter_set(&footprint->bytes, bytes);
    /* Pairs with the acquire in footprint_report, which must not see the last window's counts. */
    __atomic_store_n(&footprint->counted_window, window, __ATOMIC_RELEASE);
}

void footprint_mark(struct footprint *footprint)
{
    pb_counter_add(&footprint->window, 1);
}

void footprint_report(const struct footprint *footprint, json_t *report)
{
    bool any = __atomic_load_n(&footprint->counted_window, __ATOMIC_ACQUIRE) == footprint->window;
    pb_report_count(report, "footprint_buffers", any ? pb_counter_read(&footprint->buffers) : 0);
    pb_report_count(report, "footprint_bytes", any ? pb_counter_read(&footprint->bytes) : 0);
}
