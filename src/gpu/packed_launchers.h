/* What the kernels for matrices in shared memory offer. */
#pragma once

#include "gpu/stage_launchers.h"

BEGIN_C

/* Square, with more than TEAM_LIMIT rows, and with the bytes within the device's shared memory. */
launcher EACH_TYPE(packed_eigh), EACH_TYPE(packed_svd);
shared_need EACH_TYPE(packed_eigh_bytes), EACH_TYPE(packed_svd_bytes);

/* solve_leaves and solve_bidiagonal_leaves, for more than WARP rows. */
enum { LARGEST_LEAF = 80 };
level_launcher EACH_REAL_TYPE(packed_leaves), EACH_REAL_TYPE(packed_bidiagonal_leaves);

/* reflect_columns as the store stage, for a square row-major source that packed_eigh could take. */
reflect_launcher EACH_TYPE(packed_columns);

END_C
