/* The part of the GPU platform for warps that have different jobs. tests/emulator/front_barrier.h has the
 * same name for the CPU. */
#pragma once

#include "platform.h"

/* Waits for the block's first `threads`, which are whole warps, and may come from different places in the
 * code. */
INLINE void front_barrier(int threads)
{
    asm volatile("bar.sync 1, %0;" ::"r"(threads) : "memory");
}
