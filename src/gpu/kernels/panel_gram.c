/* The lower triangle of G = Vᴴ V for each panel of reflectors, with a block for each square of it. If `gram`
 * has several matrices for a panel, each gets the sums over a group of rows.
 *
 * A matrix with many equal entries has reflectors with equal entries too. The roundings in a long sum of
 * their products do not cancel, and T magnifies them. So this is no plain product. */
#include "gpu/qr_launchers.h"
#include "gpu/stages/tile_products.h"

INLINE void form_gram(const factors_job *p)
{
    const orthon_view *v = &p->q.vectors;
    const int width = (int)p->gram.rows;
    const int across = DIVIDE_UP(width, WARP);
    const int groups = (int)p->gram.batch / ((int)v->batch * p->panels);
    const int part = (int)block_index() / (across * (across + 1) / 2);
    const int index = part / groups / p->panels;
    const int origin = part / groups % p->panels * width;
    int top = 0;
    int left = (int)block_index() % (across * (across + 1) / 2) * WARP;
    for (; left > top; top += WARP)
        left -= top + WARP;

    /* Above its diagonal entry, a reflector is zero. */
    const int end = ROUND_UP((int)v->rows, PACK);
    const int first = MIN((origin + top) & -WARP, end);
    const int rows = ROUND_UP(DIVIDE_UP(end - first, groups), WARP);
    const int begin = first + part % groups * rows;
    const square_share products =
        inner_products(strip_of(v, index, origin + left, origin, origin + width),
                       strip_of(v, index, origin + top, origin, origin + width), begin,
                       MIN(begin + rows, end), (slice_memory *)shared_memory());
    UNROLL
    for (int i = 0; i < SHARE; i++)
        if (top + lane_index() < width && left + row_of_share(i) < width)
            matrix_at(&p->gram, part)[top + lane_index() + (left + row_of_share(i)) * p->gram.column_stride] =
                conjugate(products.at[i]);
}

KERNEL(gram_kernel, form_gram, factors_job, SQUARE_WARPS *WARP, 1);

orthon_status TYPED(panel_gram)(const queue *q, const factors_job *job)
{
    const int64_t across = DIVIDE_UP(job->gram.columns, WARP);
    const int64_t blocks = job->gram.batch * (across * (across + 1) / 2);
    return gpu_launch(q, &gram_kernel, independent_blocks(blocks, SQUARE_WARPS, sizeof(slice_memory)), job);
}
