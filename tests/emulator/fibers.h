/* Runs the blocks of a kernel that must run at once, with a fiber for each thread. */
#pragma once

#include "gpu/runtime.h"

typedef void kernel_entry(const void *arguments);

enum { MAX_THREADS = 1024, MAX_BLOCKS = 64 };

/* Runs `count` blocks from `first` on. The fibers take turns in an order drawn from `random`, and switch only
 * where they wait for each other. Shared memory starts as NaNs. Returns false if they deadlock. There is one
 * such call at a time in a process. */
bool run_blocks(kernel_entry *entry, const void *arguments, launch_shape shape, int64_t first, int count,
                uint64_t *random);

typedef struct {
    uint32_t at[12];
} lane_bytes;

/* For a fiber: what each lane of its warp has passed to this call. */
const lane_bytes *exchange_bytes(const void *mine, size_t bytes);

/* For a fiber: says that it has written something that others may be awaiting. */
void spread_news(void);

/* For a fiber: the place in the shared memory of the cluster's block `rank` that `mine` has in its own. */
void *at_rank(void *mine, int rank);

static inline uint32_t random_below(uint64_t *state, uint32_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*state >> 32) * limit >> 32);
}
