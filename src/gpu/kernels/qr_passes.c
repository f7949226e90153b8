/* The load and store stages of a large QR, which scales each column by itself. Each is a pass over the tiles
 * of a view, where a warp has a tile at a time, and a lane one of its columns. */
#include "gpu/qr_launchers.h"
#include "gpu/stages/block.h"
#include "gpu/stages/tile.h"
#include "math/reflector.h"

enum { MAX_WARPS = 4, TILE_BYTES = sizeof(scalar) * WARP * (WARP + 1) };

typedef struct {
    pass_job job;
    int across; /* tiles */
    int turns;  /* warps that share a column of tiles */
} arguments;

typedef struct {
    const pass_job *job;
    tile s;
    int index, top, left;
    uint32_t *magnitudes; /* of the matrix, and then of its columns */
} position;

INLINE scalar *own_entry(const position *at, int i)
{
    return tile_entry(at->s, i, lane_index());
}

/* Returns the rows that the lane's column has. */
INLINE int read_tile(const position *at)
{
    const orthon_view *source = &at->job->source;
    if (at->top >= source->rows || at->left >= source->columns)
        return 0;
    const orthon_view part = part_of(source, at->index, at->top, at->left);
    warp_barrier();
    load_tile(whole_warp(), at->s, &part);
    return lane_index() < part.columns ? (int)part.rows : 0;
}

INLINE void write_tile(const position *at)
{
    const orthon_view part = part_of(&at->job->target, at->index, at->top, at->left);
    store_tile(whole_warp(), at->s, &part, 0, (int)part.columns);
}

INLINE scaling column_scaling(const position *at)
{
    return scaling_for(at->magnitudes[1 + MIN(at->left + lane_index(), (int)at->job->columns - 1)]);
}

/* Bit i says whether row top + i of the factored matrix has a negative diagonal entry. */
INLINE uint32_t negative_rows(const position *at, int top)
{
    const orthon_view *factored = &at->job->source;
    const int i = top + lane_index();
    const bool has_entry = i < factored->rows && i < factored->columns;
    const scalar *entry = matrix_at(factored, at->index) +
                          (has_entry ? i * (factored->row_stride + factored->column_stride) : 0);
    return warp_ballot(has_entry && diagonal_sign(real_part(*entry)) < 0);
}

INLINE uint32_t *kept_signs(const position *at)
{
    return at->magnitudes + 1 + at->job->columns + at->top / WARP;
}

INLINE uint32_t measure(const position *at, uint32_t magnitude)
{
    const int rows = read_tile(at);
    UNROLL_BY(8)
    for (int i = 0; i < rows; i++)
        magnitude = include_magnitude(magnitude, *own_entry(at, i));
    return magnitude;
}

INLINE void scale_tile(const position *at)
{
    const real factor = column_scaling(at).apply;
    const bool is_finite = is_finite_magnitude(at->magnitudes[0]);
    const int rows = read_tile(at);
    UNROLL_BY(8)
    for (int i = 0; i < WARP; i++)
        *own_entry(at, i) = i < rows && is_finite ? scale(factor, *own_entry(at, i)) : zero();
}

INLINE void finish_r(const position *at)
{
    const real poison = unless_failed(info_for_magnitude(at->magnitudes[0]), 1);
    const real factor = column_scaling(at).undo * poison;
    const bool is_below = at->top > at->left;
    const uint32_t negative = is_below ? 0 : negative_rows(at, at->top);
    if (at->top == at->left && lane_index() == 0)
        *kept_signs(at) = negative;
    const int rows = is_below ? 0 : read_tile(at);
    UNROLL_BY(8)
    for (int i = 0; i < WARP; i++) {
        const bool is_inside = i < rows && at->top + i <= at->left + lane_index();
        const scalar entry = is_inside ? *own_entry(at, i) : zero();
        *own_entry(at, i) = scale(is_inside && negative >> i & 1 ? -factor : factor, entry);
    }
}

INLINE void start_q(const position *at)
{
    const real poison = unless_failed(info_for_magnitude(at->magnitudes[0]), 1);
    const uint32_t negative = at->top < at->job->columns ? *kept_signs(at) : 0;
    const int rows = read_tile(at);
    const int column = at->job->first_column + at->left + lane_index();
    UNROLL_BY(8)
    for (int i = 0; i < WARP; i++) {
        const scalar entry = i < rows ? *own_entry(at, i) : from_real(REAL(at->top + i == column));
        *own_entry(at, i) = add(scale(negative >> i & 1 ? -poison : poison, entry), zero());
    }
}

INLINE void pass(const arguments *p)
{
    const pass_job *job = &p->job;
    const orthon_view *tiled = job->kind == MEASURE_COLUMNS ? &job->source : &job->target;
    const int64_t warp = block_index() * block_warps() + warp_index();
    const int64_t strip = warp / p->across;
    const int index = (int)(strip / p->turns);
    if (index >= tiled->batch)
        return;
    const tile s = {(scalar *)(shared_memory() + (ptrdiff_t)warp_index() * TILE_BYTES), WARP + 1, 1};
    position at = {job,
                   s,
                   index,
                   (int)(strip % p->turns) * WARP,
                   (int)(warp % p->across) * WARP,
                   job->words + index * pass_words(job->columns)};
    if (job->kind == SCALE_COLUMNS && job->info && at.top == 0 && at.left == 0 && lane_index() == 0)
        job->info[index] = info_for_magnitude(at.magnitudes[0]);

    uint32_t magnitude = 0;
    UNROLL_BY(1)
    for (; at.top < tiled->rows; at.top += p->turns * WARP) {
        if (job->kind == MEASURE_COLUMNS) {
            magnitude = measure(&at, magnitude);
            continue;
        }
        if (job->kind == SCALE_COLUMNS)
            scale_tile(&at);
        else if (job->kind == FINISH_R)
            finish_r(&at);
        else
            start_q(&at);
        write_tile(&at);
    }
    if (magnitude > 0)
        raise_to(&at.magnitudes[1 + at.left + lane_index()], magnitude);
    if (!is_finite_magnitude(magnitude))
        raise_to(&at.magnitudes[0], magnitude);
}

KERNEL(pass_kernel, pass, arguments, MAX_WARPS *WARP, 6);

orthon_status TYPED(qr_pass)(const queue *q, const pass_job *job)
{
    const orthon_view *tiled = job->kind == MEASURE_COLUMNS ? &job->source : &job->target;
    const int64_t across = DIVIDE_UP(tiled->columns, WARP);
    const int64_t filling = DIVIDE_UP((int64_t)128 * q->gpu.multiprocessors, tiled->batch * across);
    const arguments p = {*job, (int)across, (int)MIN(DIVIDE_UP(tiled->rows, WARP), filling)};
    return gpu_launch(q, &pass_kernel,
                      shape_for_warps(q, tiled->batch * across * p.turns, MAX_WARPS, TILE_BYTES), &p);
}
