/* The leaves of divide and conquer: blocks of up to WARP rows, each solved within a warp. */
#define BAND_KIND TRIDIAGONAL
#undef SIZE_CLASS
#define SIZE_CLASS 32

#include "gpu/stages/divide.h"
#include "gpu/stages/spectrum.h"

INLINE void solve_leaf(const level_job *p)
{
    const int leaves = p->padded / p->size; /* of a matrix */
    const team t = join_team(N_BITS, block_warps(), p->band.batch * leaves);
    const int index = (int)t.index / leaves;
    const int first = (int)t.index % leaves * p->size;
    reduced r = {torn_entry(&p->band, index, first, p->size, t.lane), 1, 1, ORTHON_INFO_OK};

    real vectors[SIDES][N];
    const real value = divide_and_conquer(t, &r, vectors, (divide_memory *)shared_memory() + t.number);
    if (!t.stores || t.lane >= p->size)
        return;
    ((real *)p->arrays)[t.index * p->size + t.lane] = value * r.undo_band;
    real *column = (real *)p->vectors + t.index * p->size * p->size + t.lane;
    UNROLL
    for (int i = 0; i < N; i++)
        if (i < p->size)
            column[(ptrdiff_t)i * p->size] = vectors[0][i];
}

KERNEL(leaf_kernel, solve_leaf, level_job, 2 * WARP, IS_DOUBLE ? 6 : 8);

orthon_status TYPED(solve_leaves)(const queue *q, const level_job *job)
{
    const int64_t leaves = job->band.batch * (job->padded / job->size);
    return gpu_launch(q, &leaf_kernel, shape_for_warps(q, leaves, 2, sizeof(divide_memory)), job);
}
