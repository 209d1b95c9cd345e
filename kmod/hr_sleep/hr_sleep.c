// SPDX-License-Identifier: GPL-2.0-only
/*
 * A timed sleep with nothing between the system call and the timer: no copy from user memory, no
 * allocation and no timer slack. After Faltelli et al., "Metronome: adaptive and precise
 * intermittent packet retrieval in DPDK".
 */
#include <linux/fs.h>
#include <linux/hrtimer.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/sched/signal.h>

#include "hr_sleep.h"

static long hr_sleep_for(unsigned long ns)
{
	/* The deadline is absolute, so that a stray wake-up neither shortens nor stretches it. */
	ktime_t deadline = ktime_add_ns(ktime_get(), ns);

	do {
		set_current_state(TASK_INTERRUPTIBLE);
		if (!schedule_hrtimeout_range(&deadline, 0, HRTIMER_MODE_ABS))
			return 0;
	} while (!signal_pending(current));

	return -EINTR;
}

static long hr_sleep_ioctl(struct file *file, unsigned int command, unsigned long ns)
{
	if (command != HR_SLEEP && command != HR_SLEEP_SKIP_SHORT)
		return -ENOTTY;
	if (ns > HR_SLEEP_MAX_NS)
		return -EINVAL;
	if (!ns || (command == HR_SLEEP_SKIP_SHORT && ns < HR_SLEEP_SHORT_NS))
		return 0;

	return hr_sleep_for(ns);
}

static const struct file_operations hr_sleep_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = hr_sleep_ioctl,
	/* The argument is a number, so 32-bit callers need no pointer conversion. */
	.compat_ioctl = hr_sleep_ioctl,
};

static struct miscdevice hr_sleep_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "hr_sleep",
	.fops = &hr_sleep_fops,
};
module_misc_device(hr_sleep_device);

MODULE_DESCRIPTION("Timed sleep without timer slack");
MODULE_LICENSE("GPL");
