/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR BSD-3-Clause */
/* What user space needs to call the hr_sleep module. */
#ifndef _UAPI_HR_SLEEP_H
#define _UAPI_HR_SLEEP_H

#include <linux/ioctl.h>

#define HR_SLEEP_DEVICE "/dev/hr_sleep"
#define HR_SLEEP_MAX_NS 1000000000UL
#define HR_SLEEP_SHORT_NS 1000UL

/*
 * ioctl(fd, HR_SLEEP, (unsigned long)ns): the argument is the time itself, not a pointer to it.
 * Returns 0 after at least that long. Fails with EINTR on a signal, and with EINVAL above
 * HR_SLEEP_MAX_NS.
 */
#define HR_SLEEP _IO(0xB9, 0x40)

/* The same, but returns at once below HR_SLEEP_SHORT_NS, which no timer can deliver. */
#define HR_SLEEP_SKIP_SHORT _IO(0xB9, 0x41)

#endif
