#include "core/pool.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>

#include "core/status.h"

enum { MAX_CORES = 8192 };

/* A job that wants helpers. It lives on its caller's stack, and is listed while it has free seats. */
typedef struct invitation {
    void (*work)(void *job, int seat);
    void *job;
    int seats, next_seat, running;
    struct invitation *next;
} invitation;

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t invited, finished;
    invitation *open;
    int helpers;
} pool_state;

#define EMPTY_POOL                                                                             \
    {                                                                                          \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL, 0 \
    }

static pool_state pool = EMPTY_POOL;
static pthread_once_t prepared = PTHREAD_ONCE_INIT;
static long environment_cap; /* negative if the variable is malformed */

/* A child has none of its parent's helpers, and none of the callers that invited them. */
static void forget_helpers(void)
{
    pool = (pool_state)EMPTY_POOL;
}

static void prepare(void)
{
    pthread_atfork(NULL, NULL, forget_helpers);
    const char *text = getenv("ORTHON_NUM_THREADS");
    if (!text || !*text)
        return;
    char *end = NULL;
    environment_cap = strtol(text, &end, 10);
    if (*end || environment_cap < 1)
        environment_cap = -1;
}

orthon_status pool_default_cap(int *cap)
{
    pthread_once(&prepared, prepare);
    if (environment_cap < 0)
        return FAIL(ORTHON_BAD_ARGUMENT, "ORTHON_NUM_THREADS must be a positive whole number");
    *cap = (int)MIN(environment_cap, INT_MAX);
    return ORTHON_OK;
}

int pool_threads(int cap)
{
    cpu_set_t mask[MAX_CORES / CPU_SETSIZE];
    const int cores = sched_getaffinity(0, sizeof mask, mask) == 0 ? CPU_COUNT_S(sizeof mask, mask) : 1;
    return cap > 0 ? MIN(cap, cores) : cores;
}

static void withdraw(const invitation *withdrawn)
{
    invitation **link = &pool.open;
    while (*link && *link != withdrawn)
        link = &(*link)->next;
    if (*link)
        *link = withdrawn->next;
}

static void *help(void *unused)
{
    pthread_mutex_lock(&pool.lock);
    for (;;) {
        while (!pool.open)
            pthread_cond_wait(&pool.invited, &pool.lock);
        invitation *taken = pool.open;
        const int seat = taken->next_seat++;
        if (taken->next_seat == taken->seats)
            withdraw(taken);
        taken->running++;

        pthread_mutex_unlock(&pool.lock);
        taken->work(taken->job, seat);
        pthread_mutex_lock(&pool.lock);

        if (--taken->running == 0)
            pthread_cond_broadcast(&pool.finished);
    }
    return unused;
}

/* Helpers block every signal, so that the program's handlers run on its own threads. If one cannot be
 * started, the others do its share. */
static void start_helpers(int wanted)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    for (pthread_t thread; pool.helpers < wanted && pthread_create(&thread, NULL, help, NULL) == 0;) {
        pthread_setname_np(thread, "orthon");
        pthread_detach(thread);
        pool.helpers++;
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void pool_run(int threads, void (*work)(void *job, int seat), void *job)
{
    if (threads <= 1) {
        work(job, 0);
        return;
    }
    pthread_once(&prepared, prepare);
    pthread_mutex_lock(&pool.lock);
    if (pool.helpers < threads - 1)
        start_helpers(threads - 1);
    invitation mine = {.work = work, .job = job, .seats = threads, .next_seat = 1, .next = pool.open};
    pool.open = &mine;
    for (int seat = 1; seat < threads; seat++)
        pthread_cond_signal(&pool.invited);
    pthread_mutex_unlock(&pool.lock);

    work(job, 0);

    pthread_mutex_lock(&pool.lock);
    withdraw(&mine);
    while (mine.running > 0)
        pthread_cond_wait(&pool.finished, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
}
