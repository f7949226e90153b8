/* target[:, :k] = target[:, :k] · source, in place, for a k × k source with k ≤ 32. A team has a lane for
 * each column, and takes ROWS rows of one matrix. The operands come through the cache. */
#include "gpu/stages/team.h"

enum { ROWS = 8 };

typedef struct {
    view_pair views;
    int team_bits;
    int strip_bits; /* a matrix has at most 2^strip_bits strips of ROWS rows */
} product_arguments;

INLINE void multiply_strip(const product_arguments *arguments)
{
    const orthon_view *target = &arguments->views.target;
    const orthon_view *source = &arguments->views.source;
    const int k = (int)source->rows;
    const int bits = arguments->team_bits;
    const team t = join_team(bits, block_threads() >> bits, target->batch << arguments->strip_bits);
    const int64_t index = t.index >> arguments->strip_bits;
    const int64_t top = MIN((t.index - (index << arguments->strip_bits)) * ROWS, target->rows);
    const int rows = t.stores && t.lane < k ? (int)MIN(target->rows - top, ROWS) : 0;
    scalar *strip = matrix_at(target, index) + top * target->row_stride;

    /* Rows past the end repeat the last, so that the loads need no conditions. */
    const scalar *row[ROWS];
    scalar sums[ROWS];
    UNROLL
    for (int i = 0; i < ROWS; i++) {
        row[i] = strip + MIN(i, rows - 1) * target->row_stride;
        sums[i] = zero();
    }
    const scalar *column = matrix_at(source, index) + MIN(t.lane, k - 1) * source->column_stride;
    UNROLL_BY(4)
    for (int j = 0; j < (rows > 0 ? k : 0); j++) {
        const scalar factor = column[j * source->row_stride];
        const int64_t offset = j * target->column_stride;
        UNROLL
        for (int i = 0; i < ROWS; i++)
            sums[i] = add_product(sums[i], row[i][offset], factor);
    }
    warp_barrier();
    UNROLL
    for (int i = 0; i < ROWS; i++)
        if (i < rows)
            strip[i * target->row_stride + t.lane * target->column_stride] = sums[i];
}

KERNEL(product_kernel, multiply_strip, product_arguments, 4 * WARP, IS_DOUBLE ? 4 : 6);

orthon_status TYPED(multiply_right)(const queue *q, const view_pair *p)
{
    const product_arguments arguments = {*p, bits_for(p->source.rows),
                                         bits_for(DIVIDE_UP(p->target.rows, ROWS))};
    const int64_t warps = DIVIDE_UP(p->target.batch << arguments.strip_bits, WARP >> arguments.team_bits);
    return gpu_launch(q, &product_kernel, shape_for_warps(q, warps, product_kernel.max_threads / WARP, 0),
                      &arguments);
}
