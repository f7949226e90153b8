/* Steps of a composed function, with a thread for each of a few entries. Neighbours go along the smaller
 * stride. Several small steps share a launch: a block then takes whole matrices through all of them. */
#include "gpu/stages/tile.h"
#include "math/entry_rules.h"

enum { WARPS = 8, BLOCKS = 4 };

typedef struct {
    entry_list list;
    int64_t matrices; /* of a block */
    int64_t parts;    /* blocks that share a matrix */
} arguments;

INLINE void compute_own_entries(const arguments *p, const entry_job *job)
{
    const orthon_view *target = &job->target;
    const bool by_rows = rows_are_contiguous(target);
    const int64_t length = by_rows ? target->columns : target->rows;
    const int64_t lines = by_rows ? target->rows : target->columns;
    const int64_t first = block_index() / p->parts * p->matrices;
    const int64_t end = MIN(p->matrices, target->batch - first) * lines * length;
    UNROLL_BY(1)
    for (int64_t number = block_index() % p->parts * block_threads() + thread_index(); number < end;
         number += p->parts * block_threads()) {
        const int64_t of_all = number / length;
        const int64_t place = number - of_all * length;
        const int64_t matrix = p->matrices > 1 ? of_all / lines : 0;
        const int64_t line = of_all - matrix * lines;
        compute_entry(job, first + matrix, by_rows ? line : place, by_rows ? place : line);
    }
}

INLINE void compute_steps(const arguments *p)
{
    UNROLL_BY(1)
    for (int i = 0; i < p->list.count; i++) {
        compute_own_entries(p, &p->list.jobs[i]);
        block_barrier();
    }
}

KERNEL(entry_kernel, compute_steps, arguments, WARPS *WARP, BLOCKS);

orthon_status TYPED(entries_on_gpu)(const queue *q, const entry_list *list)
{
    enum { THREADS = WARPS * WARP, MOST_ENTRIES = 32 * THREADS };
    const int64_t batch = list->jobs[0].target.batch;
    const int64_t resident = (int64_t)BLOCKS * q->gpu.multiprocessors;
    int64_t entries = 1;
    for (int i = 0; i < list->count; i++)
        entries = MAX(entries, list->jobs[i].target.rows * list->jobs[i].target.columns);
    arguments p = {*list, MAX(MIN(DIVIDE_UP(batch, resident), MOST_ENTRIES / entries), 1), 1};
    if (list->count == 1 && p.matrices == 1)
        p.parts = MAX(MIN(DIVIDE_UP(entries, THREADS), resident / batch), DIVIDE_UP(entries, MOST_ENTRIES));
    return gpu_launch(q, &entry_kernel, independent_blocks(DIVIDE_UP(batch, p.matrices) * p.parts, WARPS, 0),
                      &p);
}
