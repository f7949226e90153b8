/* How a batch of host matrices is shared out: the GPUs take chunks from the front, and the CPU's cores the
 * rest. Each GPU has a few feeders (feeder.h). */
#pragma once

#include "tuning/source.h"

typedef struct {
    int gpus;
    int feeders, copiers; /* of a GPU, and the threads that copy for each feeder */
    int under_way;        /* chunks of a feeder */
    int cpu_threads;
    int64_t on_gpus, chunk; /* matrices */
    double seconds, copying_seconds;
} sharing;

/* The problem for so many matrices on `device`, with no memory. */
problem shape_on(const problem *p, int64_t device, int64_t count);

/* The quickest, with or without the CPU. `gpu` is the first GPU, or null for a guess that needs no CUDA. */
sharing plan_sharing(const queue *host, const queue *gpu, const problem *p, bool with_cpu);
