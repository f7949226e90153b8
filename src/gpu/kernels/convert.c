/* Between single and double precision, with a thread for each of a few elements. Threads go along whichever
 * axis of the target is contiguous. */
#include "gpu/stage_launchers.h"
#include "gpu/stages/tile.h"

enum { WARPS = 8, EACH = 4, PARTS = 1 + IS_COMPLEX };

typedef struct {
    alignas(PAIR_ALIGNMENT > 1 ? PARTS * sizeof(double) : sizeof(double)) double parts[PARTS];
} wide_scalar;

typedef struct {
    conversion_job job;
    int64_t blocks; /* of a matrix */
} arguments;

INLINE int64_t offset_in(const orthon_view *view, int64_t index, int64_t i, int64_t j)
{
    return index * view->batch_stride + i * view->row_stride + j * view->column_stride;
}

INLINE wide_scalar read_element(const conversion_job *job, int64_t at)
{
    wide_scalar x = {};
    if (job->kind == WIDEN) {
        const scalar narrow = ((const scalar *)job->source.data)[at];
        x.parts[PARTS - 1] = (double)imaginary_part(narrow);
        x.parts[0] = (double)real_part(narrow);
    } else if (job->kind == TAKE_ROOTS) {
        x.parts[0] = ((const double *)job->source.data)[at];
    } else {
        x = ((const wide_scalar *)job->source.data)[at];
    }
    return x;
}

INLINE void write_element(const conversion_job *job, int64_t at, wide_scalar x, double factor)
{
    const real im = (real)((job->kind == NARROW_CONJUGATE ? -factor : factor) * x.parts[PARTS - 1]);
    if (job->kind == WIDEN)
        ((wide_scalar *)job->target.data)[at] = x;
    else if (job->kind == TAKE_ROOTS)
        ((real *)job->target.data)[at] = (real)(x.parts[0] <= 0 ? 0 : sqrt(x.parts[0]));
    else
        ((scalar *)job->target.data)[at] = make_scalar((real)(factor * x.parts[0]), im);
}

INLINE void convert(const arguments *p)
{
    const conversion_job *job = &p->job;
    const int64_t index = block_index() / p->blocks;
    const bool by_rows = rows_are_contiguous(&job->target);
    const int64_t length = by_rows ? job->target.columns : job->target.rows;
    const int64_t first = block_index() % p->blocks * EACH * block_threads() + thread_index();
    const double square = job->kind == NARROW_SCALED
                              ? ((const double *)job->squares.data)[index * job->squares.batch_stride]
                              : 0;
    const double factor = square > 0 ? 1 / sqrt(square) : 1;

    wide_scalar x[EACH];
    int64_t targets[EACH];
    UNROLL
    for (int k = 0; k < EACH; k++) {
        const int64_t number =
            MIN(first + (int64_t)k * block_threads(), job->target.rows * job->target.columns - 1);
        const int64_t i = by_rows ? number / length : number % length;
        const int64_t j = by_rows ? number % length : number / length;
        x[k] = read_element(job, offset_in(&job->source, index, i, j));
        targets[k] = offset_in(&job->target, index, i, j);
    }
    UNROLL
    for (int k = 0; k < EACH; k++)
        if (first + (int64_t)k * block_threads() < job->target.rows * job->target.columns)
            write_element(job, targets[k], x[k], factor);
}

KERNEL(convert_kernel, convert, arguments, WARPS *WARP, 4);

orthon_status TYPED(convert_precision)(const queue *q, const conversion_job *job)
{
    const int64_t all_warps = DIVIDE_UP(job->target.rows * job->target.columns, (int64_t)EACH * WARP);
    const int warps = (int)MIN(all_warps, WARPS);
    const arguments p = {*job, DIVIDE_UP(all_warps, warps)};
    return gpu_launch(q, &convert_kernel, independent_blocks(job->target.batch * p.blocks, warps, 0), &p);
}
