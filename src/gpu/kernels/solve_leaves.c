/* The leaves of divide and conquer: blocks of up to WARP rows, each solved within a warp. A tear takes |e|
 * from the two diagonal entries beside it. */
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
    const int row = (int)t.index % leaves * p->size + t.lane;
    const bool has_row = t.lane < p->size;
    const band_entry entry = band_at(&p->band, index, row);
    const real torn = t.lane == 0             ? entry.above
                      : t.lane == p->size - 1 ? band_at(&p->band, index, row + 1).above
                                              : 0;
    reduced r = {{has_row && t.lane > 0 ? entry.above : 0, has_row ? entry.diagonal - absolute(torn) : 0},
                 1,
                 1,
                 ORTHON_INFO_OK};

    real vectors[SIDES][N];
    const real value = divide_and_conquer(t, &r, vectors, (divide_memory *)shared_memory() + t.number);
    if (!t.stores || !has_row)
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
