/* The leaves of bidiagonal divide and conquer (merge_bidiagonal.c): blocks of up to WARP columns, each solved
 * within a warp. A block ends in the last lane, which is where the solver keeps a null vector. */
#define BAND_KIND BIDIAGONAL
#undef SIZE_CLASS
#define SIZE_CLASS 32

#include "gpu/bidiagonal_launchers.h"
#include "gpu/stages/divide.h"
#include "gpu/stages/spectrum.h"

INLINE void solve_leaf(const level_job *p)
{
    const int leaves = p->padded / p->size; /* of a matrix */
    const team t = join_team(N_BITS, block_warps(), p->band.batch * leaves);
    const int leaf = (int)t.index % leaves;
    const int skipped = N - p->size;
    const int k = t.lane - skipped;
    const band_entry entry = band_at(&p->band, (int)t.index / leaves, leaf * p->size + MAX(k, 0));
    const bool lacks_last_row = leaf < leaves - 1;
    const bool has_row = k >= 0 && !(lacks_last_row && t.lane == N - 1);
    reduced r = {{k > 0 ? entry.above : 0, has_row ? entry.diagonal : 0}, 1, 1, ORTHON_INFO_OK};

    real vectors[SIDES][N];
    const real value =
        divide_block(t, &r, vectors, (divide_memory *)shared_memory() + t.number, lacks_last_row);
    if (!t.stores || k < 0)
        return;
    ((real *)p->arrays)[t.index * p->size + k] = value * r.undo_band;
    real *right = (real *)p->vectors + t.index * p->size * p->size + k;
    real *left = right + p->band.batch * p->padded * p->size;
    UNROLL
    for (int i = 0; i < N; i++) {
        if (i < skipped)
            continue;
        left[(ptrdiff_t)(i - skipped) * p->size] = vectors[0][i];
        right[(ptrdiff_t)(i - skipped) * p->size] = vectors[1][i];
    }
}

KERNEL(leaf_kernel, solve_leaf, level_job, 2 * WARP, IS_DOUBLE ? 4 : 8);

orthon_status TYPED(solve_bidiagonal_leaves)(const queue *q, const level_job *job)
{
    const int64_t leaves = job->band.batch * (job->padded / job->size);
    return gpu_launch(q, &leaf_kernel, shape_for_warps(q, leaves, 2, sizeof(divide_memory)), job);
}
