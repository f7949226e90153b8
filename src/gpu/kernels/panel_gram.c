/* The lower triangle of G = Vᴴ V for each panel of reflectors.
 *
 * A matrix with many equal entries has reflectors with equal entries too. The roundings in a long sum of
 * their products do not cancel, and T magnifies them. So this is no plain product: a warp has a small tile of
 * G, and its lanes share out the rows of V, which keeps their sums short. */
#include "gpu/stage_launchers.h"
#include "gpu/stages/block.h"

/* A block has a square of SIDE. */
enum { TILE_ROWS = 8, TILE_COLUMNS = WARP / TILE_ROWS, SIDE = 16, WARPS = SIDE * SIDE / WARP };

/* A lane adds up so many packs at a time. */
enum { SHORT_SUM = 32 / PACK };

/* The lane's entry of the tile at (top, left), summed over the packs from `begin` to before `end`. */
INLINE scalar sum_packs(const pack *panel, int pitch, int top, int left, int begin, int end)
{
    scalar sums[WARP];
    UNROLL
    for (int e = 0; e < WARP; e++)
        sums[e] = zero();
    UNROLL_BY(1)
    for (int at = begin + lane_index(); at < end; at += WARP) {
        pack columns[TILE_ROWS + TILE_COLUMNS];
        UNROLL
        for (int i = 0; i < TILE_ROWS + TILE_COLUMNS; i++)
            columns[i] = panel[(i < TILE_ROWS ? top + i : left + i - TILE_ROWS) * pitch + at];
        UNROLL
        for (int e = 0; e < WARP; e++) {
            UNROLL
            for (int k = 0; k < PACK; k++)
                sums[e] = add_inner(sums[e], columns[e % TILE_ROWS].at[k],
                                    columns[TILE_ROWS + e / TILE_ROWS].at[k]);
        }
    }
    return sum_lines(whole_warp(), sums, WARP);
}

INLINE void form_gram(const factors_job *p)
{
    const orthon_view *v = &p->q.vectors;
    const int width = (int)v->columns;
    const int across = DIVIDE_UP(width, SIDE);
    const int panel = (int)block_index() / (across * across);
    const int top =
        (int)block_index() / across % across * SIDE + warp_index() % (SIDE / TILE_ROWS) * TILE_ROWS;
    const int left = (int)block_index() % across * SIDE + warp_index() / (SIDE / TILE_ROWS) * TILE_COLUMNS;
    if (top >= width || left >= top + TILE_ROWS)
        return;

    /* Above its diagonal entry, a reflector is zero. */
    const int pitch = (int)v->column_stride / PACK;
    scalar total = zero();
    UNROLL_BY(1)
    for (int at = (panel % p->panels * width + top) / PACK; at < pitch; at += SHORT_SUM * WARP)
        total = add(total, sum_packs((const pack *)matrix_at(v, panel), pitch, top, left, at,
                                     MIN(at + SHORT_SUM * WARP, pitch)));
    const int64_t column = left + lane_index() / TILE_ROWS;
    matrix_at(&p->gram, panel)[top + lane_index() % TILE_ROWS + column * p->gram.column_stride] = total;
}

KERNEL(gram_kernel, form_gram, factors_job, WARPS *WARP, sizeof(scalar) < 16 ? 2 : 1);

orthon_status TYPED(panel_gram)(const queue *q, const factors_job *job)
{
    const int64_t across = DIVIDE_UP(job->gram.columns, SIDE);
    return gpu_launch(q, &gram_kernel, independent_blocks(job->gram.batch * across * across, WARPS, 0), job);
}
