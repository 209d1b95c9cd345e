/* Runs a clock on each CPU during the DUT's tasks, kernel threads, handlers and softirqs. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "apps/coretime/clocks.h"

#define PF_KTHREAD 0x00200000

/* Only the fields in use: libbpf finds their real offsets in the running kernel. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct ns_common {
    unsigned inum;
};
struct uts_namespace {
    struct ns_common ns;
};
struct nsproxy {
    struct uts_namespace *uts_ns;
};
struct task_struct {
    int pid;
    unsigned flags;
    struct nsproxy *nsproxy;
};
#pragma clang attribute pop

/* Set before loading, as the whole of .rodata. */
const volatile __u32 dut_namespace;

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct core_clocks);
} clocks SEC(".maps");

static __always_inline struct core_clocks *this_core(void)
{
    __u32 key = 0;
    return bpf_map_lookup_elem(&clocks, &key);
}

static __always_inline void set_running(__s64 *clock, int running)
{
    if (running && *clock >= 0)
        *clock -= (__s64)bpf_ktime_get_ns();
    else if (!running && *clock < 0)
        *clock += (__s64)bpf_ktime_get_ns();
}

static __always_inline int interrupted(int entering, int is_softirq)
{
    struct core_clocks *core = this_core();
    if (!core)
        return 0;
    if (is_softirq)
        set_running(&core->softirq, entering);
    core->depth += entering ? 1 : -1;
    set_running(&core->busy, core->depth > 0);
    return 0;
}

SEC("tp_btf/sched_switch") int on_switch(const __u64 *arguments)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): this is how a tracepoint passes a pointer
    const struct task_struct *next = (const struct task_struct *)arguments[2];
    struct core_clocks *core = this_core();
    if (core) {
        int is_kernel = (next->flags & PF_KTHREAD) != 0;
        core->depth =
            next->pid != 0 && (is_kernel || next->nsproxy->uts_ns->ns.inum == dut_namespace);
        set_running(&core->busy, core->depth > 0);
    }
    return 0;
}

SEC("tp_btf/softirq_entry") int on_softirq_entry(void)
{
    return interrupted(1, 1);
}

SEC("tp_btf/softirq_exit") int on_softirq_exit(void)
{
    return interrupted(0, 1);
}

SEC("tp_btf/irq_handler_entry") int on_handler_entry(void)
{
    return interrupted(1, 0);
}

SEC("tp_btf/irq_handler_exit") int on_handler_exit(void)
{
    return interrupted(0, 0);
}

/* The kernel shows its own structures only to programs with a GPL-compatible licence. */
char licence[] SEC("license") = "Dual BSD/GPL";
