// SPDX-License-Identifier: BSD-3-Clause
/*
 * call_hr_sleep sleep|skip-short|unknown NS COUNT [SIGNAL_AFTER_US]
 *
 * Prints as JSON the last errno, the shortest call, and how often the process gave up its CPU. The
 * timer slack is 10 s throughout, so a sleep that honoured it would stand out.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "../../../kmod/hr_sleep/hr_sleep.h"

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void ignore(int signal)
{
	(void)signal;
}

static unsigned long request_named(const char *name)
{
	if (!strcmp(name, "sleep"))
		return HR_SLEEP;
	return strcmp(name, "skip-short") ? HR_SLEEP + 0x10 : HR_SLEEP_SKIP_SHORT;
}

int main(int argc, char **argv)
{
	int fd = open(HR_SLEEP_DEVICE, O_RDONLY);
	long shortest_ns = -1;
	struct rusage before, after;
	int error = 0;

	if (fd < 0 || argc < 4 || prctl(PR_SET_TIMERSLACK, 10000000000UL))
		return 1;
	signal(SIGALRM, ignore);
	if (argc > 4)
		ualarm(atoi(argv[4]), atoi(argv[4]));

	getrusage(RUSAGE_SELF, &before);
	for (int left = atoi(argv[3]); left > 0; left--) {
		unsigned long ns = strtoul(argv[2], NULL, 0);
		long start_ns = now_ns(), took_ns;

		if (ioctl(fd, request_named(argv[1]), ns))
			error = errno;
		took_ns = now_ns() - start_ns;
		if (shortest_ns < 0 || took_ns < shortest_ns)
			shortest_ns = took_ns;
	}
	getrusage(RUSAGE_SELF, &after);
	printf("{\"errno\": %d, \"shortest_ns\": %ld, \"blocked\": %ld}\n", error, shortest_ns,
	       after.ru_nvcsw - before.ru_nvcsw);
	return 0;
}
