/* target[:, :k] = target[:, :k] · source, in place, for a k × k source with k ≤ 32. A team has a lane for
 * each column, and takes ROWS rows of one matrix. The teams of a matrix take rows in turn, so that a warp's
 * accesses are near each other. The operands come through the cache. */
#include "gpu/stages/team.h"

enum { ROWS = 4 };

typedef struct {
    view_pair views;
    int team_bits;
    int turn_bits; /* a matrix has 2^turn_bits teams */
} product_arguments;

INLINE void multiply_rows(const product_arguments *arguments)
{
    const orthon_view *target = &arguments->views.target;
    const orthon_view *source = &arguments->views.source;
    const int k = (int)source->rows;
    const int m = (int)target->rows;
    const int bits = arguments->team_bits;
    const team t = join_team(bits, block_threads() >> bits, target->batch << arguments->turn_bits);
    const int64_t index = t.index >> arguments->turn_bits;
    const int turns = 1 << arguments->turn_bits;
    const int top = (int)t.index & (turns - 1);
    const bool works = t.stores && t.lane < k;

    /* Rows past the end repeat the first, so that the loads need no conditions. */
    scalar *row[ROWS];
    scalar sums[ROWS];
    UNROLL
    for (int i = 0; i < ROWS; i++) {
        row[i] =
            matrix_at(target, index) + (top + i * turns < m ? top + i * turns : top) * target->row_stride;
        sums[i] = zero();
    }
    const scalar *column = matrix_at(source, index) + MIN(t.lane, k - 1) * source->column_stride;
    UNROLL_BY(4)
    for (int j = 0; j < (works ? k : 0); j++) {
        const scalar factor = column[j * source->row_stride];
        const int64_t offset = j * target->column_stride;
        UNROLL
        for (int i = 0; i < ROWS; i++)
            sums[i] = add_product(sums[i], row[i][offset], factor);
    }
    warp_barrier();
    UNROLL
    for (int i = 0; i < ROWS; i++)
        if (works && top + i * turns < m)
            row[i][t.lane * target->column_stride] = sums[i];
}

KERNEL(product_kernel, multiply_rows, product_arguments, 8 * WARP, IS_DOUBLE ? 3 : 5);

orthon_status TYPED(multiply_right)(const queue *q, const view_pair *p)
{
    const product_arguments arguments = {*p, bits_for(p->source.rows),
                                         bits_for(DIVIDE_UP(p->target.rows, ROWS))};
    const int64_t warps = DIVIDE_UP(p->target.batch << arguments.turn_bits, WARP >> arguments.team_bits);
    return gpu_launch(q, &product_kernel, shape_for_warps(q, warps, product_kernel.max_threads / WARP, 0),
                      &arguments);
}
