/* The load stage of eigh, in two passes over the lower triangle: one finds the magnitude, and one writes the
 * scaled matrix. A warp takes a tile at a time. If one block has the whole matrix, both are one launch. */
#include "gpu/stage_launchers.h"
#include "gpu/stages/block.h"
#include "gpu/stages/tile.h"

enum { MAX_WARPS = 4 };

typedef struct {
    uint32_t slots[MAX_WARPS];
    scalar tiles[MAX_WARPS][WARP * (WARP + 1)];
} block_memory;

typedef struct {
    load_job job;
    int parts; /* blocks for a matrix */
    bool measures, copies;
} arguments;

typedef struct {
    int row, column;
} corner;

/* The tile that lies `count` after this one, going along the rows of the triangle. */
INLINE corner later_tile(corner at, int count)
{
    at.column += count * WARP;
    for (; at.column > at.row; at.row += WARP)
        at.column -= at.row + WARP;
    return at;
}

/* The entry at (i, j) of a tile that has been loaded, or zero outside the matrix. */
INLINE scalar hermitian_entry(const problem *p, tile s, corner at, int i, int j)
{
    const bool is_above = at.row + i < at.column + j;
    const bool is_inside = MAX(at.row + i, at.column + j) < p->a.rows;
    const scalar x = is_inside ? *(is_above ? tile_entry(s, j, i) : tile_entry(s, i, j)) : zero();
    const real im = is_above != p->conjugated ? -imaginary_part(x) : imaginary_part(x);
    return make_scalar(real_part(x), choose_real(at.row + i == at.column + j, 0, im));
}

INLINE void load_at(const problem *p, int64_t index, tile s, corner at)
{
    const orthon_view part = part_of(&p->a, index, at.row, at.column);
    warp_barrier();
    load_tile(whole_warp(), s, &part);
}

INLINE void write_both(const load_job *job, int64_t index, tile s, corner at, uint32_t magnitude)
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
        const scalar entry = scale(factor, hermitian_entry(&job->p, s, at, lane, k));
        const scalar mirror = scale(factor, hermitian_entry(&job->p, s, at, k, lane));
        if (at.row + lane < pitch && at.column + k < n)
            below[k * pitch] = choose(is_finite, entry, zero());
        if (at.row != at.column && at.row + k < n)
            above[k * pitch] = choose(is_finite, conjugate(mirror), zero());
    }
}

INLINE void load(const arguments *p)
{
    const load_job *job = &p->job;
    block_memory *memory = (block_memory *)shared_memory();
    const tile s = {memory->tiles[warp_index()], WARP + 1, 1};
    const int index = (int)block_index() / p->parts;
    const int part = (int)block_index() % p->parts;
    const int n = (int)job->matrix.rows;
    const int stride = p->parts * block_warps();
    const corner origin = {0, 0};
    const corner first = later_tile(origin, part * block_warps() + warp_index());
    uint32_t *parts = job->parts + (ptrdiff_t)index * n;

    uint32_t magnitude = 0;
    for (corner at = first; p->measures && at.row < n; at = later_tile(at, stride)) {
        load_at(&job->p, index, s, at);
        UNROLL_BY(8)
        for (int k = 0; k < WARP; k++)
            magnitude = include_magnitude(magnitude, hermitian_entry(&job->p, s, at, lane_index(), k));
    }
    for (int i = thread_index(); !p->measures && i < p->parts; i += block_threads())
        magnitude = MAX(magnitude, parts[i]);
    magnitude = block_max(magnitude, memory->slots);
    if (thread_index() == 0 && !p->copies)
        parts[part] = magnitude;
    if (!p->copies)
        return;

    if (thread_index() == 0 && part == 0) {
        job->magnitudes[index] = magnitude;
        if (job->p.info)
            job->p.info[index] = info_for_magnitude(magnitude);
    }
    const bool has_tile_still = p->measures && later_tile(first, stride).row >= n;
    for (corner at = first; at.row < n; at = later_tile(at, stride)) {
        if (!has_tile_still)
            load_at(&job->p, index, s, at);
        write_both(job, index, s, at, magnitude);
    }
}

KERNEL(load_kernel, load, arguments, MAX_WARPS *WARP, 4);

orthon_status TYPED(load_triangle)(const queue *q, const load_job *job)
{
    const int64_t side = DIVIDE_UP(job->matrix.rows, WARP);
    const int64_t tiles = side * (side + 1) / 2;
    const int warps = (int)MIN(tiles, MAX_WARPS);
    const int64_t filling = DIVIDE_UP((int64_t)4 * q->gpu.multiprocessors, job->matrix.batch);
    const int parts = (int)MIN(MIN(DIVIDE_UP(tiles, warps), filling), job->matrix.rows);
    const size_t bytes = offsetof(block_memory, tiles) + (size_t)warps * WARP * (WARP + 1) * sizeof(scalar);
    const launch_shape shape = independent_blocks(job->matrix.batch * parts, warps, bytes);
    const arguments measuring = {*job, parts, true, parts == 1};
    const arguments copying = {*job, parts, false, true};
    TRY(gpu_launch(q, &load_kernel, shape, &measuring));
    return parts == 1 ? ORTHON_OK : gpu_launch(q, &load_kernel, shape, &copying);
}
