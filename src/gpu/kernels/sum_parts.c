/* The last step of a product whose sums were cut into parts, with a thread for each element. */
#include "gpu/qr_launchers.h"
#include "math/long_sum.h"

typedef struct {
    sum_job job;
    int count; /* of parts */
} arguments;

INLINE void sum_element(const arguments *p)
{
    const orthon_view *target = &p->job.target;
    const orthon_view *parts = &p->job.parts;
    const int64_t number = block_index() * block_threads() + thread_index();
    const int64_t line = number / target->rows;
    const int64_t i = number % target->rows;
    const int index = (int)line / (int)target->columns;
    const int j = (int)line % (int)target->columns;
    if (index >= target->batch)
        return;
    scalar *to = matrix_at(target, index) + i + j * target->column_stride;
    const scalar *from = matrix_at(parts, (int64_t)index * p->count) + i + j * parts->column_stride;
    scalar total = p->job.adds ? *to : zero();
    scalar rest = zero();
    UNROLL_BY(8)
    for (int part = 0; part < p->count; part++) {
        rest = add(rest, from[part * parts->batch_stride]);
        carry_over(&total, &rest);
    }
    *to = total;
}

KERNEL(sum_kernel, sum_element, arguments, 8 * WARP, 4);

orthon_status TYPED(sum_parts)(const queue *q, const sum_job *job)
{
    const arguments p = {*job, (int)(job->parts.batch / job->target.batch)};
    const int64_t warps = DIVIDE_UP(job->target.batch * job->target.rows * job->target.columns, WARP);
    return gpu_launch(q, &sum_kernel, shape_for_warps(q, warps, sum_kernel.max_threads / WARP, 0), &p);
}
