/* target = source, for views of the same shape and any strides, with a thread for each element. Also
 * target = I. */
#include "gpu/band_launchers.h"
#include "math/scalar.h"

INLINE void copy_element(const view_pair *p)
{
    const orthon_view *target = &p->target;
    const orthon_view *source = &p->source;
    const int64_t number = block_index() * block_threads() + thread_index();
    const int64_t j = number % target->columns;
    const int64_t i = number / target->columns % target->rows;
    const int64_t index = number / target->columns / target->rows;
    const int64_t from = index * source->batch_stride + i * source->row_stride + j * source->column_stride;
    if (index < target->batch)
        matrix_at(target, index)[i * target->row_stride + j * target->column_stride] =
            source->type == target->type ? ((const scalar *)source->data)[from]
                                         : from_real(((const real *)source->data)[from]);
}

KERNEL(copy_kernel, copy_element, view_pair, 8 * WARP, 1);

orthon_status TYPED(copy_view)(const queue *q, const view_pair *p)
{
    const int64_t warps = DIVIDE_UP(p->target.batch * p->target.rows * p->target.columns, WARP);
    return gpu_launch(q, &copy_kernel, shape_for_warps(q, warps, copy_kernel.max_threads / WARP, 0), p);
}

INLINE void set_one(const orthon_view *p)
{
    const int64_t number = block_index() * block_threads() + thread_index();
    if (number < p->batch * p->rows)
        matrix_at(p, number / p->rows)[number % p->rows * (p->row_stride + p->column_stride)] = from_real(1);
}

KERNEL(ones_kernel, set_one, orthon_view, 8 * WARP, 1);

orthon_status TYPED(set_identity)(const queue *q, const orthon_view *p)
{
    const int64_t warps = DIVIDE_UP(p->batch * p->rows, WARP);
    TRY(gpu_clear(q, p->data, (size_t)(p->batch * p->batch_stride) * sizeof(scalar)));
    return gpu_launch(q, &ones_kernel, shape_for_warps(q, warps, ones_kernel.max_threads / WARP, 0), p);
}
