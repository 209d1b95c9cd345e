#include "pace/preload/poller.h"

#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pace/preload/account.h"
#include "pace/preload/rounds.h"
#include "pace/preload/unseen.h"

#define VARIABLE_PREFIX "PACE_"
/* No waiting until a thread has had time to show all its queues. */
#define SETTLE_NS 1000000
/* A queue that a thread has left alone for this long is no longer its own. */
#define SWEEP_NS 100000000
#define POLLS_PER_SWEEP_CHECK 1024
/* The program's loop must keep turning, for its timers and its quit flag; and soon after traffic,
 * for the packets that it may be holding. */
#define BLOCK_AFTER_TRAFFIC_MS 1
#define BLOCK_WHEN_IDLE_MS 10

struct poller {
    pthread_mutex_t lock;   /* held while the waiter, and so a queue, is in use */
    struct pace_seat *seat; /* NULL while it settles, or if it cannot be paced */
    bool spins;             /* with these queues, since the policy cannot wait for them */
    unsigned generation;
    struct pace_round untold;
    struct pace_unseen unseen;
    bool had_traffic; /* since the last wait */
    unsigned polls;
    uint64_t settled_ns;
    uint64_t sweep_ns;
    struct pace_rounds rounds;
    struct pace_queue queues[PACE_MAX_POLLED_QUEUES];
};

static struct {
    struct pace_plan plan;
    atomic_uint generation;
    pthread_mutex_t lock; /* guards the rest, and the making of waiters */
    struct pb_options *options;
    struct poller *pollers[PACE_MAX_THREADS];
    unsigned poller_count;
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local struct poller *this_poller;
static _Thread_local bool left_alone;

static _Noreturn void fail(const struct pb_error *error)
{
    fprintf(stderr, "pace: %s; %s\n", error->cause, error->fix);
    if (strstr(error->cause, "--") != NULL)
        fputs("pace: an option --foo-bar comes from the variable " VARIABLE_PREFIX "FOO_BAR\n",
              stderr);
    _exit((int)error->kind);
}

static struct pb_options *options_from_environment(struct pb_error *error)
{
    struct pb_options *options = pb_options_from_string("--policy=auto", error);
    for (char **entry = environ; options != NULL && *entry != NULL; entry++) {
        const char *equals = strchr(*entry, '=');
        if (equals == NULL || strncmp(*entry, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)) != 0)
            continue;
        char key[PB_NAME_BYTES] = {0};
        const char *name = *entry + strlen(VARIABLE_PREFIX);
        for (size_t i = 0; name + i < equals && i + 1 < sizeof(key); i++)
            key[i] = (char)(name[i] == '_' ? '-' : tolower((unsigned char)name[i]));
        pb_option_set(options, key, equals + 1);
    }
    return options;
}

static struct pace_waiter *make_waiter(const struct pace_queue *queues, unsigned count,
                                       bool without_interrupts)
{
    struct pb_error error = {0};
    struct pace_waiter_config config = {&shared.plan, queues, count, 1, -1, -1, without_interrupts};
    struct pace_waiter *waiter = pace_waiter_create(&config, shared.options, &error);
    if (waiter == NULL || pb_options_finish(shared.options, &error) < 0)
        fail(&error);
    pace_waiter_mark(waiter);
    return waiter;
}

void pace_pollers_check(const struct pace_queue *queues, unsigned count)
{
    pthread_mutex_lock(&shared.lock);
    pace_waiter_free(make_waiter(queues, count, false));
    pthread_mutex_unlock(&shared.lock);
}

void pace_pollers_load(bool with_interrupts)
{
    struct pb_error error = {0};
    struct pace_traits *traits = &shared.plan.traits;
    shared.options = options_from_environment(&error);
    if (shared.options == NULL || pace_plan_read(&shared.plan, shared.options, &error) < 0)
        fail(&error);
    if (!with_interrupts && traits->interrupts == PACE_INTERRUPTS_NEEDED) {
        pb_fail_input(&error, "use a policy that sleeps, such as auto",
                      "policy %s needs Rx interrupts, which cannot be asked for in a program that "
                      "has DPDK linked in statically",
                      traits->name);
        fail(&error);
    }
    if (!with_interrupts)
        traits->interrupts = PACE_INTERRUPTS_UNUSED;
    if (pace_account_open(pb_option_string(shared.options, "report", NULL), &error) < 0)
        fail(&error);
}

void pace_pollers_start(void)
{
    pace_plan_set_clock(&shared.plan);
    pace_pollers_check(NULL, 0);
}

const struct pace_plan *pace_pollers_plan(void)
{
    return &shared.plan;
}

void pace_pollers_forget_queues(void)
{
    atomic_fetch_add(&shared.generation, 1);
    pthread_mutex_lock(&shared.lock);
    unsigned count = shared.poller_count;
    pthread_mutex_unlock(&shared.lock);
    for (unsigned i = 0; i < count; i++) {
        pthread_mutex_lock(&shared.pollers[i]->lock);
        pthread_mutex_unlock(&shared.pollers[i]->lock);
    }
}

static struct poller *enrol(void)
{
    struct pb_error error = {0};
    struct poller *poller = NULL;
    pthread_mutex_lock(&shared.lock);
    if (shared.poller_count < PACE_MAX_THREADS)
        poller = pace_allocate(1, sizeof(*poller), &error);
    if (poller != NULL) {
        pthread_mutex_init(&poller->lock, NULL);
        poller->generation = shared.generation;
        shared.pollers[shared.poller_count++] = poller;
        pace_plan_enter(&shared.plan);
    } else {
        fprintf(stderr, "pace: one more thread polls than can be paced, and will spin\n");
        left_alone = true;
    }
    pthread_mutex_unlock(&shared.lock);
    return poller;
}

static void unsettle(struct poller *poller)
{
    if (poller->seat != NULL)
        pace_account_retire(poller->seat);
    poller->seat = NULL;
    poller->spins = false;
    poller->settled_ns = pace_now_ns(&shared.plan) + SETTLE_NS;
}

static void settle(struct poller *poller)
{
    bool without_interrupts = poller->unseen.noticed;
    for (unsigned i = 0; i < poller->rounds.count; i++) {
        poller->queues[i] = *poller->rounds.polled[i].queue;
        without_interrupts |= poller->queues[i].foreign && poller->queues[i].doorbell->fd < 0;
    }
    poller->spins = without_interrupts && shared.plan.traits.interrupts == PACE_INTERRUPTS_NEEDED;
    if (poller->spins) {
        fprintf(stderr,
                "pace: a thread has work that raises no interrupt, so under policy %s it spins; "
                "policy auto can pace it\n",
                shared.plan.traits.name);
        return;
    }
    pthread_mutex_lock(&shared.lock);
    struct pace_waiter *waiter =
        make_waiter(poller->queues, poller->rounds.count, without_interrupts);
    pthread_mutex_unlock(&shared.lock);
    poller->seat = pace_account_seat(waiter, poller);
}

static void follow_policy(struct poller *poller, const struct pace_round *round)
{
    struct pace_waiter *waiter = poller->seat->waiter;
    struct pace_wait wait = pace_waiter_tell(waiter, round);
    poller->had_traffic |= round->packets > 0;
    /* A wait now would hold up the packets of this very poll. The policy can ask again. */
    if (!pace_leaves_cpu(wait) || round->unfinished) {
        pace_seat_polled(poller->seat, round->now_ns);
        return;
    }
    pace_seat_polled(poller->seat, UINT64_MAX);
    pace_waiter_leave(waiter, wait);
    if (wait.kind == PACE_SLEEP)
        pace_sleep(&shared.plan.sleeper, wait.ns);
    else
        pace_waiter_block(waiter,
                          poller->had_traffic ? BLOCK_AFTER_TRAFFIC_MS : BLOCK_WHEN_IDLE_MS);
    pace_seat_polled(poller->seat, pace_waiter_return(waiter));
    poller->had_traffic = false;
}

/* Returns whether the thread may have been at other work, and so must go round again. */
static bool was_elsewhere(struct poller *poller, const struct pace_round *round)
{
    bool noticed = poller->unseen.noticed;
    bool slow = pace_unseen_note(&poller->unseen, round->now_ns, round->empty);
    if (poller->unseen.noticed != noticed) {
        pace_account_unseen_work();
        unsettle(poller);
    }
    return slow;
}

static void end_round(struct poller *poller, bool empty)
{
    struct pace_round round = poller->untold;
    round.now_ns = pace_now_ns(&shared.plan);
    round.empty = empty;
    round.unfinished = was_elsewhere(poller, &round) || !empty;
    round.empty = !round.unfinished;
    poller->untold = (struct pace_round){0};
    pthread_mutex_lock(&poller->lock);
    if (poller->generation == shared.generation) {
        if (poller->seat != NULL)
            follow_policy(poller, &round);
        else if (round.empty && !poller->spins && round.now_ns >= poller->settled_ns)
            settle(poller);
    }
    pthread_mutex_unlock(&poller->lock);
    poller->unseen.round_start_ns = pace_now_ns(&shared.plan);
}

static void drop_stale_queues(struct poller *poller)
{
    unsigned generation = atomic_load_explicit(&shared.generation, memory_order_relaxed);
    if (poller->generation != generation) {
        poller->generation = generation;
        memset(&poller->rounds, 0, sizeof(poller->rounds));
    }
    if (++poller->polls % POLLS_PER_SWEEP_CHECK != 0)
        return;
    uint64_t now_ns = pace_now_ns(&shared.plan);
    if (now_ns >= poller->sweep_ns) {
        pace_rounds_sweep(&poller->rounds);
        poller->sweep_ns = now_ns + SWEEP_NS;
    }
}

bool pace_poller_note(const struct pace_queue *queue, uint16_t count, uint16_t asked)
{
    if (this_poller == NULL && !left_alone)
        this_poller = enrol();
    struct poller *poller = this_poller;
    if (poller == NULL || asked == 0)
        return false;

    drop_stale_queues(poller);
    bool all_empty = pace_rounds_note(&poller->rounds, queue, count == 0);
    bool changed = poller->rounds.changed;
    if (changed) {
        poller->rounds.changed = false;
        poller->unseen.fastest_ns = 0;
        unsettle(poller);
    }
    if (count == 0 && !all_empty)
        return changed;
    poller->untold.packets += count;
    poller->untold.fullest = count;
    poller->untold.burst = asked;
    if (++poller->untold.rounds == PACE_UNTOLD_ROUNDS || count < asked)
        end_round(poller, all_empty);
    return changed;
}

uint16_t pace_poller_after_poll(uint16_t port __rte_unused, uint16_t queue_id __rte_unused,
                                struct rte_mbuf *packets[] __rte_unused, uint16_t count,
                                uint16_t asked, void *queue)
{
    pace_poller_note(queue, count, asked);
    return count;
}
