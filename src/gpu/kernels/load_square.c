/* The load stage of the SVD (load.h), which writes the transpose. */
#include "gpu/bidiagonal_launchers.h"
#include "gpu/stages/load.h"

INLINE corner later_tile(corner at, int count, int n)
{
    const int across = DIVIDE_UP(n, WARP);
    const int number = at.column / WARP + count;
    const corner later = {at.row + number / across * WARP, number % across * WARP};
    return later;
}

INLINE scalar loaded_entry(const problem *p, tile s, corner at, int i, int j)
{
    return MAX(at.row + i, at.column + j) < p->a.rows ? *tile_entry(s, i, j) : zero();
}

INLINE void write_scaled(const load_job *job, int64_t index, tile s, corner at, uint32_t magnitude)
{
    const int64_t pitch = job->matrix.column_stride;
    const real factor = scaling_for(magnitude).apply;
    scalar *column = matrix_at(&job->matrix, index) + at.column + lane_index() + at.row * pitch;
    UNROLL_BY(8)
    for (int i = 0; i < WARP; i++) {
        const scalar entry = scale(factor, loaded_entry(&job->p, s, at, i, lane_index()));
        if (at.column + lane_index() < pitch && at.row + i < job->matrix.rows)
            column[i * pitch] = choose(is_finite_magnitude(magnitude), entry, zero());
    }
}

orthon_status TYPED(load_square)(const queue *q, const load_job *job)
{
    const int64_t side = DIVIDE_UP(job->matrix.rows, WARP);
    return launch_load(q, job, side * side);
}
