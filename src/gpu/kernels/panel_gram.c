/* The lower triangle of G = Vᴴ V for each panel of reflectors.
 *
 * A matrix with many equal entries has reflectors with equal entries too. The roundings in a long sum of their
 * products do not cancel, and T magnifies them. So this is no plain product: a block has a tile of G, its
 * warps share out the rows of V, and each adds up short sums. */
#include "gpu/stage_launchers.h"
#include "gpu/stages/block.h"

/* A lane has SIDE × SIDE entries of the tile. */
enum { SIDE = 4, TILE_ROWS = 8 * SIDE, TILE_COLUMNS = 4 * SIDE, SHORT_SUM = 8, MAX_WARPS = 8 };

typedef struct {
    scalar at[SIDE * SIDE][WARP];
} partial_tile;

INLINE void add_short_sums(scalar sums[SIDE * SIDE], const scalar *const left[SIDE], const scalar *const right[SIDE], int row)
{
    scalar part[SIDE * SIDE];
    UNROLL
    for (int at = 0; at < SHORT_SUM; at += PACK) {
        pack l[SIDE];
        pack r[SIDE];
        UNROLL
        for (int i = 0; i < SIDE; i++) {
            l[i] = *(const pack *)(left[i] + row + at);
            r[i] = *(const pack *)(right[i] + row + at);
        }
        UNROLL
        for (int e = 0; e < SIDE * SIDE; e++) {
            UNROLL
            for (int k = 0; k < PACK; k++)
                part[e] = add_inner(at + k == 0 ? zero() : part[e], l[e % SIDE].at[k], r[e / SIDE].at[k]);
        }
    }
    UNROLL
    for (int e = 0; e < SIDE * SIDE; e++)
        sums[e] = add(sums[e], part[e]);
}

INLINE void form_gram(const factors_job *p)
{
    const orthon_view *v = &p->q.vectors;
    const int width = (int)v->columns;
    const int across = DIVIDE_UP(width, TILE_COLUMNS);
    const int tiles = across * DIVIDE_UP(width, TILE_ROWS);
    const int panel = (int)block_index() / tiles;
    const int top = (int)block_index() % tiles / across * TILE_ROWS;
    const int first_column = (int)block_index() % across * TILE_COLUMNS;
    if (first_column >= top + TILE_ROWS)
        return;

    const int i = top + lane_index() % 8;
    const int j = first_column + lane_index() / 8;
    const scalar *left[SIDE];
    const scalar *right[SIDE];
    scalar sums[SIDE * SIDE];
    UNROLL
    for (int k = 0; k < SIDE; k++) {
        left[k] = matrix_at(v, panel) + MIN(i + 8 * k, width - 1) * v->column_stride;
        right[k] = matrix_at(v, panel) + MIN(j + 4 * k, width - 1) * v->column_stride;
    }
    UNROLL
    for (int e = 0; e < SIDE * SIDE; e++)
        sums[e] = zero();

    /* Above this row, the tile's later reflectors are zero. */
    const int first = panel % p->panels * width + top;
    const int each = ROUND_UP(DIVIDE_UP(MAX((int)v->rows - first, 0), block_warps()), SHORT_SUM);
    const int end = MIN(first + (warp_index() + 1) * each, (int)v->rows);
    UNROLL_BY(1)
    for (int row = first + warp_index() * each; row < end; row += SHORT_SUM)
        add_short_sums(sums, left, right, row);

    partial_tile *partials = (partial_tile *)shared_memory();
    UNROLL
    for (int e = 0; e < SIDE * SIDE; e++)
        partials[warp_index()].at[e][lane_index()] = sums[e];
    block_barrier();
    for (int e = warp_index(); e < SIDE * SIDE; e += block_warps()) {
        scalar total = zero();
        for (int w = 0; w < block_warps(); w++)
            total = add(total, partials[w].at[e][lane_index()]);
        const int row = i + 8 * (e % SIDE);
        const int column = j + 4 * (e / SIDE);
        if (row < width && column < width)
            matrix_at(&p->gram, panel)[row + column * p->gram.column_stride] = total;
    }
}

KERNEL(gram_kernel, form_gram, factors_job, MAX_WARPS *WARP, 1);

orthon_status TYPED(panel_gram)(const queue *q, const factors_job *job)
{
    const orthon_view *v = &job->q.vectors;
    const int64_t blocks = v->batch * DIVIDE_UP(v->columns, TILE_COLUMNS) * DIVIDE_UP(v->columns, TILE_ROWS);
    const int warps = (int)MIN(DIVIDE_UP(v->rows, 128), MAX_WARPS);
    return gpu_launch(q, &gram_kernel, independent_blocks(blocks, warps, (size_t)warps * sizeof(partial_tile)), job);
}
