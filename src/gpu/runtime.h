/* The host's side of the GPU platform. It is implemented over CUDA (cuda/runtime.c), by a library built
 * without it (absent.c), and by the tests' emulator. Work goes to the queue's stream. */
#pragma once

#include "core/queue.h"

BEGIN_C

enum { WARP = 32 };

typedef struct {
    const void *entry;
    int max_threads;
    uint64_t prepared; /* a bit for each device on which it may have all the shared memory */
} kernel;

typedef struct {
    int64_t blocks;
    int threads; /* whole warps */
    size_t shared_bytes;
    int cluster_blocks;  /* above 1, so many neighbouring blocks run at once and share their memory */
    bool is_cooperative; /* all blocks run at once */
} launch_shape;

/* Blocks that do not wait for each other. */
static inline launch_shape independent_blocks(int64_t blocks, int warps, size_t shared_bytes)
{
    const launch_shape shape = {blocks, warps * WARP, shared_bytes, 1, false};
    return shape;
}

int gpu_count(void);

/* Fails, with the reason, if the device cannot be used. */
orthon_status gpu_describe(int64_t device, gpu_properties *properties);

/* Whether kernels on `device` can use this memory. */
bool gpu_can_reach(const void *memory, int64_t device);

/* Makes `device` this thread's current one for the calls below, and afterwards restores the previous one. */
orthon_status gpu_enter(int64_t device, int64_t *previous);
void gpu_leave(int64_t device, int64_t previous);

/* In stream order. null if there is no room. */
void *gpu_allocate(const queue *q, size_t bytes);
void gpu_release(const queue *q, void *memory);

/* Copies between host and device, either way, after the work queued so far, and waits for that. */
orthon_status gpu_copy(const queue *q, void *to, const void *from, size_t bytes);

orthon_status gpu_clear(const queue *q, void *memory, size_t bytes);

/* `arguments` is the struct that the kernel takes. */
orthon_status gpu_launch(const queue *q, kernel *k, launch_shape shape, const void *arguments);

/* A second queue, whose work follows q's so far. It must be joined, which has q's later work follow all of
 * it. Not during a graph capture. */
orthon_status gpu_fork(const queue *q, queue *side);
orthon_status gpu_join(const queue *q, const queue *side);

bool gpu_is_capturing(const queue *q);

END_C
