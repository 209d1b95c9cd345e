/* Lets pace finish before a signal ends the program, which runs no exit handler then. */
#ifndef PACE_PRELOAD_SIGNALS_H
#define PACE_PRELOAD_SIGNALS_H

#include <pthread.h>
#include <signal.h>

/* From now on `finish` runs, on a thread of its own, before SIGTERM, SIGINT or SIGHUP takes its
 * default action. The program's own handlers are left as they are. */
void pace_signals_catch(void (*finish)(void));

/* A thread that takes none of the program's signals. Returns 0 or an errno. */
static inline int pace_start_deaf_thread(void *(*run)(void *), const char *name)
{
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure == 0)
        pthread_setname_np(thread, name);
    return failure;
}

#endif
