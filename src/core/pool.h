/* The library's CPU threads. They start on demand, sleep soon after a job, and start afresh after fork. */
#pragma once

#include "core/common.h"

/* ORTHON_NUM_THREADS as it was at the first call, or else the CPU quota, or 0. Threads beyond a quota would
 * spend it on spinning. */
orthon_status pool_default_cap(int *cap);

/* The cores in the calling thread's affinity mask, or `cap` if that is smaller and not 0. */
int pool_threads(int cap);

/* How many threads `count` items of so many nanoseconds each are worth: of `threads`, or within the cap. */
int pool_worth(int threads, int64_t count, double nanoseconds);
int pool_workers(int cap, int64_t count, double nanoseconds);

typedef struct {
    /* `seat` is below `workers`, and no two threads have the same at once. */
    void (*work)(const void *job, int seat, int64_t item);
    const void *job;
    int64_t count;
    double nanoseconds; /* of an item, roughly */
    int workers;
} pool_loop;

/* As `nanoseconds`, it makes a thread take its next item only when it has finished the last. */
#define ONE_AT_A_TIME 1e9

/* Does every item, on this thread and on as many helpers as come in time. Items are taken in order. */
void pool_run(const pool_loop *loop);

/* One turn of a loop that waits for another thread. */
static inline void spin_once(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}
