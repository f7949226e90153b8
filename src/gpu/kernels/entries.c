/* A step of a composed function, with a thread for each entry. Neighbours go along the smaller stride. */
#include "gpu/stages/tile.h"
#include "math/entry_rules.h"

INLINE void compute_own_entry(const entry_job *job)
{
    const orthon_view *target = &job->target;
    const bool by_rows = rows_are_contiguous(target);
    const int64_t length = by_rows ? target->columns : target->rows;
    const int64_t lines = by_rows ? target->rows : target->columns;
    const int64_t number = block_index() * block_threads() + thread_index();
    const int64_t index = number / length / lines;
    const int64_t line = number / length % lines;
    if (index < target->batch)
        compute_entry(job, index, by_rows ? line : number % length, by_rows ? number % length : line);
}

KERNEL(entry_kernel, compute_own_entry, entry_job, 8 * WARP, 4);

orthon_status TYPED(entries_on_gpu)(const queue *q, const entry_job *job)
{
    const int64_t warps = DIVIDE_UP(job->target.batch * job->target.rows * job->target.columns, WARP);
    return gpu_launch(q, &entry_kernel, shape_for_warps(q, warps, entry_kernel.max_threads / WARP, 0), job);
}
