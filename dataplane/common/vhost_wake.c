#include "common/vhost_wake.h"

#include <glob.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TASKS "/proc/self/task/"

static void do_nothing(int number)
{
    (void)number;
}

/* "vhost-events" in DPDK 22.11, "dpdk-vhost-evt" later. */
static bool names_the_thread(const char *comm_path)
{
    FILE *file = fopen(comm_path, "re");
    if (file == NULL)
        return false;
    char name[32];
    bool found = fgets(name, sizeof(name), file) != NULL && strstr(name, "vhost-ev") != NULL;
    fclose(file);
    return found;
}

void pb_vhost_wake(void)
{
    glob_t threads;
    if (glob(TASKS "*/comm", GLOB_NOSORT, NULL, &threads) != 0)
        return;
    signal(SIGURG, do_nothing);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        const char *path = threads.gl_pathv[i];
        if (names_the_thread(path))
            tgkill(getpid(), (pid_t)strtol(path + strlen(TASKS), NULL, 10), SIGURG);
    }
    globfree(&threads);
}
