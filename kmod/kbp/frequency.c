// SPDX-License-Identifier: GPL-2.0-only
/*
 * EE-KBP's frequency control: the highest frequency while any thread of a cpufreq policy is awake,
 * the lowest while all sleep.
 *
 * It calls the cpufreq driver directly, which is safe under the userspace governor alone. A
 * frequency QoS request would work under any governor, but a work item applies it later, after the
 * packets that woke the thread have been polled.
 */
#include <linux/cpufreq.h>

#include "kbp.h"

/* The state of one cpufreq policy, kept in the slot of its first CPU. */
struct kbp_clock {
	struct mutex lock; /* guards the rest, and orders the changes of frequency */
	unsigned int cpu;
	unsigned int threads;
	unsigned int awake_threads;
	unsigned int original_khz;
};

static DEFINE_PER_CPU(struct kbp_clock, kbp_clocks);

void kbp_clocks_init(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		mutex_init(&per_cpu(kbp_clocks, cpu).lock);
		per_cpu(kbp_clocks, cpu).cpu = cpu;
	}
}

static void kbp_policy_unlock(struct cpufreq_policy *policy)
{
	up_write(&policy->rwsem);
	cpufreq_cpu_put(policy);
}

/* No reference is kept between changes, as it would block unloading the cpufreq driver. */
static struct cpufreq_policy *kbp_policy_lock(unsigned int cpu)
{
	struct cpufreq_policy *policy = cpufreq_cpu_get(cpu);

	if (!policy)
		return NULL;

	down_write(&policy->rwsem);
	if (policy->governor && !strcmp(policy->governor->name, "userspace") &&
	    !policy_is_inactive(policy))
		return policy;

	kbp_policy_unlock(policy);
	return NULL;
}

/* cpufreq clamps khz to the policy's limits. Returns 1 if the frequency changed, 0 or an error. */
static int kbp_clock_set(struct kbp_clock *clock, unsigned int khz)
{
	struct cpufreq_policy *policy = kbp_policy_lock(clock->cpu);
	unsigned int before_khz;
	int result;

	if (!policy)
		return -EOPNOTSUPP;

	before_khz = policy->cur;
	result = __cpufreq_driver_target(policy, khz, CPUFREQ_RELATION_L);
	if (!result)
		result = policy->cur != before_khz;
	kbp_policy_unlock(policy);
	return result;
}

struct kbp_clock *kbp_clock_join(unsigned int cpu)
{
	struct cpufreq_policy *policy = kbp_policy_lock(cpu);
	struct kbp_clock *clock;
	unsigned int khz;

	if (!policy)
		return NULL;
	clock = per_cpu_ptr(&kbp_clocks, cpumask_first(policy->related_cpus));
	khz = policy->cur;
	kbp_policy_unlock(policy);

	mutex_lock(&clock->lock);
	if (!clock->threads++)
		clock->original_khz = khz;
	mutex_unlock(&clock->lock);
	return clock;
}

void kbp_clock_leave(struct kbp_clock *clock)
{
	mutex_lock(&clock->lock);
	if (!--clock->threads)
		kbp_clock_set(clock, clock->original_khz);
	mutex_unlock(&clock->lock);
}

static void kbp_clock_add_awake(struct kbp_thread *thread, int change)
{
	struct kbp_clock *clock = thread->clock;
	int result;

	if (!clock)
		return;

	mutex_lock(&clock->lock);
	clock->awake_threads += change;
	result = kbp_clock_set(clock, clock->awake_threads ? UINT_MAX : 0);
	mutex_unlock(&clock->lock);

	if (result)
		kbp_count(thread->device, result > 0 ? KBP_FREQUENCY_CHANGES : KBP_FREQUENCY_ERRORS,
			  1);
}

void kbp_clock_raise(struct kbp_thread *thread)
{
	kbp_clock_add_awake(thread, 1);
}

void kbp_clock_lower(struct kbp_thread *thread)
{
	kbp_clock_add_awake(thread, -1);
}
