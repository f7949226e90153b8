#include "core/pool.h"

#include <fenv.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/quota.h"
#include "core/status.h"

enum { MAX_CORES = 8192 };

/* In nanoseconds: the work that pays for waking a thread, and for a visit to the shared counter. */
constexpr double WORTH_A_THREAD = 5e4;
constexpr double WORTH_A_CLAIM = 1e4;

/* How long a thread spins before it sleeps. Waking it again takes about as long in a virtual machine. */
constexpr double LINGERING = 1e5;

typedef struct {
    cpu_set_t sets[MAX_CORES / CPU_SETSIZE];
} affinity;

/* A loop that wants helpers. It lives on its caller's stack, and is listed while it has free seats. */
typedef struct invitation {
    const pool_loop *loop;
    affinity cores;  /* helpers work where the caller may, */
    fenv_t rounding; /* and round and flush as it does */
    atomic_int_least64_t next_item;
    int next_seat;
    atomic_int running;
    struct invitation *next;
} invitation;

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t invited, finished;
    invitation *open;
    int helpers, lingering;
    atomic_int free_seats; /* of all open invitations */
} pool_state;

#define EMPTY_POOL \
    {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER, nullptr, 0, 0, 0}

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
    pthread_atfork(nullptr, nullptr, forget_helpers);
    const char *text = getenv("ORTHON_NUM_THREADS");
    if (!text || !*text) {
        environment_cap = quota_in_cores("");
        return;
    }
    char *end = nullptr;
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
    affinity mask;
    const int cores =
        sched_getaffinity(0, sizeof mask, mask.sets) == 0 ? CPU_COUNT_S(sizeof mask, mask.sets) : 1;
    return cap > 0 ? MIN(cap, cores) : cores;
}

int pool_worth(int threads, int64_t count, double nanoseconds)
{
    const double worth = MIN(nanoseconds * (double)count / WORTH_A_THREAD, (double)count);
    return (int)MAX(MIN(worth, threads), 1);
}

int pool_workers(int cap, int64_t count, double nanoseconds)
{
    return pool_worth(2, count, nanoseconds) == 1 ? 1 : pool_worth(pool_threads(cap), count, nanoseconds);
}

/* Early claims are long, so that a thread goes through memory in runs, and fetches ahead only for itself. */
static void take_part(invitation *in, int seat)
{
    enum { CLAIMS_A_SHARE = 4 };
    const pool_loop *loop = in->loop;
    const int64_t least = 1 + (int64_t)(WORTH_A_CLAIM / loop->nanoseconds);
    for (;;) {
        const int64_t left = loop->count - atomic_load_explicit(&in->next_item, memory_order_relaxed);
        const int64_t claim =
            MAX(least, loop->nanoseconds < ONE_AT_A_TIME ? left / loop->workers / CLAIMS_A_SHARE : 0);
        const int64_t first = atomic_fetch_add_explicit(&in->next_item, claim, memory_order_relaxed);
        if (first >= loop->count)
            return;
        for (int64_t item = first; item < MIN(first + claim, loop->count); item++)
            loop->work(loop->job, seat, item);
    }
}

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return 1e9 * (double)t.tv_sec + (double)t.tv_nsec;
}

/* Spins while `count` is zero, or while it is not, but not past the deadline. */
static void linger(const atomic_int *count, bool is_zero, double deadline)
{
    while ((atomic_load_explicit(count, memory_order_relaxed) == 0) == is_zero && now() < deadline)
        spin_once();
}

/* Lingering helpers all come at once, and none holds the lock for long. */
static void lock_pool(void)
{
    enum { TRIES = 256 };
    for (int i = 0; i < TRIES; i++, spin_once())
        if (pthread_mutex_trylock(&pool.lock) == 0)
            return;
    pthread_mutex_lock(&pool.lock);
}

static void withdraw(const invitation *withdrawn)
{
    invitation **link = &pool.open;
    while (*link && *link != withdrawn)
        link = &(*link)->next;
    if (!*link)
        return;
    *link = withdrawn->next;
    pool.free_seats -= withdrawn->loop->workers - withdrawn->next_seat;
}

/* With the lock held before and after. */
static invitation *await_invitation(void)
{
    for (const double deadline = now() + LINGERING; !pool.open && now() < deadline;) {
        pool.lingering++;
        pthread_mutex_unlock(&pool.lock);
        linger(&pool.free_seats, true, deadline);
        lock_pool();
        pool.lingering--;
    }
    while (!pool.open)
        pthread_cond_wait(&pool.invited, &pool.lock);
    return pool.open;
}

static void *help(void *unused)
{
    affinity cores = {};
    lock_pool();
    for (;;) {
        invitation *taken = await_invitation();
        const int seat = taken->next_seat++;
        pool.free_seats--;
        if (taken->next_seat == taken->loop->workers)
            withdraw(taken);
        taken->running++;

        pthread_mutex_unlock(&pool.lock);
        if (memcmp(&cores, &taken->cores, sizeof cores) != 0) {
            cores = taken->cores;
            sched_setaffinity(0, sizeof cores, cores.sets);
        }
        fesetenv(&taken->rounding);
        take_part(taken, seat);
        lock_pool();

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
    for (pthread_t thread; pool.helpers < wanted && pthread_create(&thread, nullptr, help, nullptr) == 0;) {
        pthread_setname_np(thread, "orthon");
        pthread_detach(thread);
        pool.helpers++;
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

void pool_run(const pool_loop *loop)
{
    const int threads = loop->workers;
    if (threads <= 1) {
        for (int64_t item = 0; item < loop->count; item++)
            loop->work(loop->job, 0, item);
        return;
    }
    invitation mine = {.loop = loop, .next_seat = 1};
    sched_getaffinity(0, sizeof mine.cores, mine.cores.sets);
    fegetenv(&mine.rounding);
    pthread_once(&prepared, prepare);
    lock_pool();
    if (pool.helpers < threads - 1)
        start_helpers(threads - 1);
    mine.next = pool.open;
    pool.open = &mine;
    const int unfilled = (pool.free_seats += threads - 1) - pool.lingering;
    pthread_mutex_unlock(&pool.lock);
    for (int i = 0; i < MIN(unfilled, threads - 1); i++)
        pthread_cond_signal(&pool.invited);

    take_part(&mine, 0);

    linger(&mine.running, false, now() + LINGERING);
    lock_pool();
    withdraw(&mine);
    while (mine.running > 0)
        pthread_cond_wait(&pool.finished, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
}
