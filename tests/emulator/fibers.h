/* Runs one block of a kernel, with a fiber for each thread. */
#pragma once

#include "gpu/runtime.h"

typedef void kernel_entry(const void *arguments);

/* The fibers take turns in an order drawn from `random`, and switch only where they wait for each other.
 * Shared memory starts as NaNs. Returns false if they deadlock. One block runs at a time in a process. */
bool run_block(kernel_entry *entry, const void *arguments, launch_shape shape, int64_t block,
               uint64_t *random);

static inline uint32_t random_below(uint64_t *state, uint32_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*state >> 32) * limit >> 32);
}
