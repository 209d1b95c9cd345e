#include "pace/sleep.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"
#include "pace/hr_sleep.h"

const char pace_sleep_declaration[] = PB_DECLARATION({
    "group": "sleep",
    "help": "For the policies that sleep",
    "options": {
        "sleep": {
            "choices": ["nanosleep-precise", "nanosleep", "hr_sleep"],
            "default": "nanosleep-precise",
            "help": "the sleep service"
        }
    }
});

_Static_assert(PACE_MAX_SLEEP_NS <= HR_SLEEP_MAX_NS, "hr_sleep would refuse the longest sleep");

struct pace_sleep_service {
    const char *name;
    unsigned long slack_ns; /* 0 is the slack that the thread started with, usually 50 us */
    int (*open)(struct pb_error *error); /* returns a descriptor; NULL if none is needed */
    void (*sleep)(int fd, uint64_t sleep_ns);
};

static void sleep_by_nanosleep(int fd, uint64_t sleep_ns)
{
    (void)fd;
    struct timespec time = {(time_t)(sleep_ns / PB_NS_PER_S), (long)(sleep_ns % PB_NS_PER_S)};
    nanosleep(&time, NULL);
}

static void sleep_by_module(int fd, uint64_t sleep_ns)
{
    ioctl(fd, HR_SLEEP, (unsigned long)sleep_ns);
}

static int open_module(struct pb_error *error)
{
    int fd = open(HR_SLEEP_DEVICE, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == EACCES)
        return pb_fail_lab(error, "join the group hr_sleep, then log in again",
                           "this user may not open " HR_SLEEP_DEVICE);
    if (fd < 0)
        return pb_fail_lab(error, "run 'modprobe hr_sleep', or choose nanosleep-precise",
                           "the hr_sleep module is not loaded (" HR_SLEEP_DEVICE ": %s)",
                           strerror(errno));
    if (ioctl(fd, HR_SLEEP, 0UL) == 0)
        return fd;
    close(fd);
    return pb_fail_lab(error, "install the hr_sleep module that comes with pollbench",
                       HR_SLEEP_DEVICE " does not answer the hr_sleep call");
}

static const struct pace_sleep_service services[] = {
    {"nanosleep", 0, NULL, sleep_by_nanosleep},
    {"nanosleep-precise", 1, NULL, sleep_by_nanosleep},
    {"hr_sleep", 0, open_module, sleep_by_module},
};

int pace_sleeper_open(struct pace_sleeper *sleeper, const char *name, struct pb_error *error)
{
    *sleeper = (struct pace_sleeper){.fd = -1};
    for (size_t i = 0; i < sizeof(services) / sizeof(services[0]); i++) {
        if (strcmp(name, services[i].name) != 0)
            continue;
        if (services[i].open != NULL) {
            sleeper->fd = services[i].open(error);
            if (sleeper->fd < 0)
                return -1;
        }
        sleeper->service = &services[i];
        return 0;
    }
    return pb_fail_input(error, "give one of: nanosleep, nanosleep-precise, hr_sleep",
                         "there is no sleep service '%s'", name);
}

void pace_sleeper_enter(const struct pace_sleeper *sleeper)
{
    prctl(PR_SET_TIMERSLACK, sleeper->service->slack_ns);
}

void pace_sleep(const struct pace_sleeper *sleeper, uint64_t sleep_ns)
{
    sleeper->service->sleep(sleeper->fd, sleep_ns);
}

void pace_sleeper_close(struct pace_sleeper *sleeper)
{
    if (sleeper->service != NULL && sleeper->fd >= 0)
        close(sleeper->fd);
    *sleeper = (struct pace_sleeper){.fd = -1};
}
