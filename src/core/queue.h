/* Where a call runs. */
#pragma once

#include "core/common.h"

typedef struct {
    int multiprocessors;
    int registers;       /* of a multiprocessor */
    int cluster_blocks;  /* the most that a cluster may have: 1 on a GPU without clusters */
    size_t shared_bytes; /* the most shared memory that a block may have */
} gpu_properties;

typedef struct {
    int64_t device;
    void *stream;
    gpu_properties gpu;
    int thread_cap; /* 0 for none */
    orthon_placement placement;
    unsigned parameters; /* of the route that runs: see parameters.h */
    const int32_t *gate; /* on the GPU, or null. Where it holds 0, the queue's work is not needed, and kernels
                            return at once. cuBLAS and kernels built with IS_GATED=0 run on what they find */
} queue;
