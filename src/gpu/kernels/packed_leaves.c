/* Leaves of divide and conquer that are too large for a warp, solved as packed matrices (packed.h). */
#include "gpu/packed_launchers.h"
#include "gpu/stages/packed_divide.h"

typedef struct {
    level_job job;
    orthon_view vectors; /* of all leaves */
    packing packed;
} arguments;

INLINE void solve_packed_leaf(const arguments *a)
{
    const level_job *job = &a->job;
    const seat s = take_seat(&a->packed);
    if (s.t.number >= matrices_in_block(&a->packed, a->vectors.batch))
        return;
    const int leaves = job->padded / s.n; /* of a matrix */
    band_line(&s)[s.k] =
        torn_entry(&job->band, (int)s.t.index / leaves, (int)s.t.index % leaves * s.n, s.n, s.k);
    if (s.k == 0)
        s.memory->band_magnitude = 0;
    block_barrier();
    divide_packed(&s);
    ((real *)job->arrays)[s.t.index * s.n + s.k] = values_of(&s)[s.k];
    store_packed(&s, &a->vectors, s.k, 1);
}

KERNEL(leaf_kernel, solve_packed_leaf, arguments, PACKED_WARPS *WARP, 1);

orthon_status TYPED(packed_leaves)(const queue *q, const level_job *job)
{
    const int64_t leaves = job->band.batch * (job->padded / job->size);
    arguments a = {*job,
                   orthon_row_major(job->vectors, job->band.type, q->device, leaves, job->size, job->size),
                   packing_for(job->size)};
    const launch_shape shape = pack_blocks(q, &a.packed, leaves);
    return gpu_launch(q, &leaf_kernel, shape, &a);
}
