/* What the kernels for matrices in shared memory offer. */
#pragma once

#include "gpu/stage_launchers.h"

BEGIN_C

/* More than TEAM_LIMIT rows, and packed_eigh_bytes within the device's shared memory. */
launcher EACH_TYPE(packed_eigh);
shared_need EACH_TYPE(packed_eigh_bytes);

/* solve_leaves, for tridiagonal leaves of more than WARP rows. */
enum { LARGEST_LEAF = 80 };
level_launcher EACH_REAL_TYPE(packed_leaves);

END_C
