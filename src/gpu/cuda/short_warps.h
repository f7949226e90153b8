/* For kernels whose last warp has lanes to spare. */
#pragma once

#include "platform.h"

/* By a thread that returns at once. Its warp's functions then go on without it. */
INLINE void leave_warp(void)
{
}
