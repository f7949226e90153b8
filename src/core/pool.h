/* The library's CPU threads. They start on demand, sleep between jobs, and start afresh after fork. */
#pragma once

#include "core/common.h"

/* ORTHON_NUM_THREADS as it was at the first call, or 0 if it was not set. */
orthon_status pool_default_cap(int *cap);

/* The cores in the calling thread's affinity mask, or `cap` if that is smaller and not 0. */
int pool_threads(int cap);

/* Calls work(job, 0) on this thread, and work(job, seat) with seats 1, ..., threads - 1 on as many others as
 * come before that call returns. So `work` must claim its items from `job` until there are none left. */
void pool_run(int threads, void (*work)(void *job, int seat), void *job);
