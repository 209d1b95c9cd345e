/* Many programs catch these signals, tidy up, ask for the default action again and raise them. So
 * a stand-in takes the default's place whenever it is asked for, and the program never sees it. */
#include "pace/preload/signals.h"

#include <dlfcn.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>

#include "pace/pace.h"

/* The signal may have stopped a thread that holds a lock which the report needs. */
#define LONGEST_FINISH_MS 2000

static const int fatal[] = {SIGTERM, SIGINT, SIGHUP};
static __typeof__(sigaction) *next_sigaction;
static __typeof__(signal) *next_signal;
static void (*finisher)(void);
static _Atomic pid_t catching_process;
static sem_t ending;
static atomic_bool finished;

/* Another library's constructor may need them first, and a handler must not have to look. */
__attribute__((constructor)) static void find_next(void)
{
    if (next_signal != NULL)
        return;
    next_sigaction = dlsym(RTLD_NEXT, "sigaction");
    next_signal = dlsym(RTLD_NEXT, "signal");
}

static void *finish_when_told(void *unused)
{
    while (sem_wait(&ending) != 0)
        continue;
    finisher();
    finished = true;
    return unused;
}

static void stand_in(int number)
{
    /* A forked child has the handler, but not the thread. */
    if (getpid() == catching_process) {
        sem_post(&ending);
        for (int ms = 0; ms < LONGEST_FINISH_MS && !finished; ms++)
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    next_signal(number, SIG_DFL);
    raise(number);
}

static sighandler_t in_place_of(int number, sighandler_t handler)
{
    for (size_t i = 0; i < sizeof(fatal) / sizeof(fatal[0]); i++) {
        if (number == fatal[i] && handler == SIG_DFL && catching_process != 0)
            return stand_in;
    }
    return handler;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
PACE_API sighandler_t signal(int number, sighandler_t handler)
{
    find_next();
    sighandler_t before = next_signal(number, in_place_of(number, handler));
    return before == stand_in ? SIG_DFL : before;
}

PACE_API int sigaction(int number, const struct sigaction *action, struct sigaction *before)
{
    find_next();
    struct sigaction given = action == NULL ? (struct sigaction){0} : *action;
    given.sa_handler = in_place_of(number, given.sa_handler);
    int status = next_sigaction(number, action == NULL ? NULL : &given, before);
    if (status == 0 && before != NULL && before->sa_handler == stand_in)
        before->sa_handler = SIG_DFL;
    return status;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

void pace_signals_catch(void (*finish)(void))
{
    finisher = finish;
    if (sem_init(&ending, 0, 0) != 0 ||
        pace_start_deaf_thread(finish_when_told, "pace-finish") != 0)
        return;
    catching_process = getpid();
    for (size_t i = 0; i < sizeof(fatal) / sizeof(fatal[0]); i++) {
        struct sigaction present;
        if (sigaction(fatal[i], NULL, &present) == 0 && present.sa_handler == SIG_DFL)
            sigaction(fatal[i], &present, NULL);
    }
}
