/* The load stage of eigh (load.h), which reads the lower triangle and writes both. */
#include "gpu/stages/load.h"

/* Along the rows of the triangle. */
INLINE corner later_tile(corner at, int count, int)
{
    at.column += count * WARP;
    for (; at.column > at.row; at.row += WARP)
        at.column -= at.row + WARP;
    return at;
}

INLINE scalar loaded_entry(const problem *p, tile s, corner at, int i, int j)
{
    const bool is_above = at.row + i < at.column + j;
    const bool is_inside = MAX(at.row + i, at.column + j) < p->a.rows;
    const scalar x = is_inside ? *(is_above ? tile_entry(s, j, i) : tile_entry(s, i, j)) : zero();
    const real im = is_above != p->conjugated ? -imaginary_part(x) : imaginary_part(x);
    return make_scalar(real_part(x), choose_real(at.row + i == at.column + j, 0, im));
}

INLINE void write_scaled(const load_job *job, int64_t index, tile s, corner at, uint32_t magnitude)
{
    const int n = (int)job->matrix.rows;
    const int64_t pitch = job->matrix.column_stride;
    const real factor = scaling_for(magnitude).apply;
    const bool is_finite = is_finite_magnitude(magnitude);
    const int lane = lane_index();
    scalar *below = matrix_at(&job->matrix, index) + at.row + lane + at.column * pitch;
    scalar *above = matrix_at(&job->matrix, index) + at.column + lane + at.row * pitch;
    UNROLL_BY(8)
    for (int k = 0; k < WARP; k++) {
        const scalar entry = scale(factor, loaded_entry(&job->p, s, at, lane, k));
        const scalar mirror = scale(factor, loaded_entry(&job->p, s, at, k, lane));
        if (at.row + lane < pitch && at.column + k < n)
            below[k * pitch] = choose(is_finite, entry, zero());
        if (at.row != at.column && at.row + k < n)
            above[k * pitch] = choose(is_finite, conjugate(mirror), zero());
    }
}

orthon_status TYPED(load_triangle)(const queue *q, const load_job *job)
{
    const int64_t side = DIVIDE_UP(job->matrix.rows, WARP);
    return launch_load(q, job, side * (side + 1) / 2);
}
